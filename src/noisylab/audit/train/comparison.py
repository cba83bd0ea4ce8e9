"""Two models' accuracies on the same images."""

import numpy as np


def paired_difference(hits: np.ndarray, other_hits: np.ndarray, groups: np.ndarray) -> dict[str, float]:
    """In points, with Agresti and Min's 95 % interval, which stays sound when the models seldom disagree.

    Copies, which share a number in `groups`, are no further evidence: the counts shrink to Kish's effective size.
    """
    worth = len(hits) / float(np.square(np.bincount(groups)).sum())
    wins, losses = worth * int((hits & ~other_hits).sum()), worth * int((~hits & other_hits).sum())
    count = worth * len(hits) + 2
    centre = (wins - losses) / count
    margin = 1.96 * (wins + losses + 1 - count * centre**2) ** 0.5 / count
    figures = {
        "points": (wins - losses) / (count - 2),
        "low": max(-1, centre - margin),
        "high": min(1, centre + margin),
    }
    return {name: 100 * share for name, share in figures.items()}
