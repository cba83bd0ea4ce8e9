"""Label scores from a user's own embeddings or predicted probabilities, as a data frame."""

import hashlib
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.optimize import linear_sum_assignment

from noisylab.audit.scores.labels import FEWEST_EXAMPLES, SUSPECT_BELOW, score_labels, score_predictions
from noisylab.datasets.user.class_names import in_order
from noisylab.errors import NoisylabError, abbreviate
from noisylab.features.embedding import Embedding, spread_sample
from noisylab.features.neighbours import chunks
from noisylab.utils.streams import Stream, generator

FAR_BETTER = 3
"""How many times as often another order of the columns must agree with the labels, among the classes that it moves."""
STANDARD_ERRORS = 3.5


def score_table(
    labels: Any, embeddings: Any, probabilities: Any, classes: Sequence[Any] | None, votes: Any = None
) -> pd.DataFrame:
    if (embeddings is None) == (probabilities is None):
        raise NoisylabError("give either embeddings or probabilities")
    labels = labels.tolist() if isinstance(labels, torch.Tensor) else labels
    if np.ndim(labels) != 1 or not len(labels):
        raise NoisylabError(f"labels must hold one label for each image, but has the shape {np.shape(labels)}")
    if (given := pd.Series(labels)).isna().any():
        raise NoisylabError(f"the label in row {given.isna().argmax()} is missing")
    if embeddings is not None:
        numbers, names = pd.factorize(given)
        scores = score_labels(
            *_vectors(_matrix("embeddings", embeddings, len(given))), numbers, votes=_votes(votes, names, len(given))
        )
    else:
        chances = _matrix("probabilities", probabilities, len(given))
        if (bad := (chances < 0).any(1) | (np.abs(chances.sum(1) - 1) > 0.02)).any():
            raise NoisylabError(
                f"row {bad.argmax()} of probabilities is negative or does not sum to 1. Are these logits?"
            )
        names = _column_names(given, getattr(probabilities, "columns", None) if classes is None else classes, chances)
        column = {name: at for at, name in enumerate(names)}  # Unlike an index, it takes True for 1.
        numbers = np.array([column[label] for label in given])
        _require_order(names, numbers, chances.argmax(1))
        scores = score_predictions(chances, numbers, _votes(votes, names, len(given)))
    if not scores.judged.any():
        need = f"two classes with at least {FEWEST_EXAMPLES} different images each"
        cause = (
            f"that takes {need}"
            if scores.skill is None
            else "the given values hardly predict the labels. Check that their rows are in the same order."
        )
        raise NoisylabError(f"the labels cannot be judged: {cause}")
    issue = scores.score < SUSPECT_BELOW
    suggested = np.where(issue, np.asarray(names)[scores.alternative], given.to_numpy())
    columns = {"suggested_label": suggested, "label_score": scores.score, "label_issue": issue, "judged": scores.judged}
    table = given.to_frame("label").assign(**columns, label_certain=scores.certain)
    table.attrs["confused_classes"] = [tuple(names[list(pair)]) for pair in scores.confusions]
    if rate := scores.noise_rate(scores.judged):
        table.attrs |= {"noise_rate": rate.estimate, "noise_interval": (rate.low, rate.high)}
    return table


def _matrix(name: str, values: Any, rows: int) -> np.ndarray:
    try:
        matrix = np.asarray(values.detach().float().cpu() if isinstance(values, torch.Tensor) else values, np.float32)
    except (TypeError, ValueError) as error:
        raise NoisylabError(f"{name} must be a table of numbers: {error}") from error
    if matrix.ndim != 2 or len(matrix) != rows or not matrix.size:
        raise NoisylabError(f"{name} needs a row for each of the {rows:,} labels, but has the shape {matrix.shape}")
    if not (finite := np.isfinite(matrix).all(1)).all():
        raise NoisylabError(f"row {finite.argmin()} of {name} has a value that is not finite")
    return matrix


def _vectors(embeddings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct embeddings, as the scorer takes them, and each row's number among those.

    They are ordered by a hash, which shuffles them and needs no sorted copy of the whole table.
    """
    width = embeddings.shape[1]
    hashes = [hashlib.blake2b((row + 0).tobytes(), digest_size=16).digest() for row in embeddings]  # -0.0 + 0 is 0.0.
    _, distinct, images = np.unique(np.array(hashes), return_index=True, return_inverse=True)
    embed = Embedding.fit(embeddings[distinct[spread_sample(len(distinct))]], [width])
    vectors = np.empty((len(distinct), embed.axes.shape[1]), np.float32)
    for some in chunks(np.arange(len(distinct)), width):
        vectors[some] = embed(embeddings[distinct[some]])
    return vectors, images


def _votes(votes: Any, names: pd.Index, rows: int) -> list[list[int]] | None:
    """Each row's votes as class numbers. Missing values are skipped, and so are classes that no row is labelled."""
    if votes is None:
        return None
    if isinstance(votes, pd.DataFrame):
        votes = votes.to_numpy(object)
    listed = votes.tolist() if hasattr(votes, "tolist") else list(votes)
    if len(listed) != rows or not all(pd.api.types.is_list_like(row) for row in listed):
        raise NoisylabError(f"votes needs a list of labels, one from each annotator, for each of the {rows:,} images")
    number = {name: at for at, name in enumerate(names)}
    cast = [[vote for vote in row if not pd.isna(vote)] for row in listed]
    if (first := next(chain.from_iterable(cast), None)) is not None and number.keys().isdisjoint(chain(*cast)):
        raise NoisylabError(
            f"no vote names a class of the labels: the first is {first!r}, the first class {names[0]!r}"
        )
    return [[number[vote] for vote in row if vote in number] for row in cast]


def _column_names(given: pd.Series, classes: Any, chances: np.ndarray) -> pd.Index:
    count = chances.shape[1]
    if classes is None:
        classes = _default_order(set(given), count)
    if len(names := pd.Index(list(classes))) != count or not names.is_unique:
        raise NoisylabError(
            f"probabilities has {count} columns, for {names.nunique()} classes. Give each column's class in `classes`."
        )
    if unknown := sorted(map(str, set(given) - set(names))):
        raise NoisylabError(f"probabilities has no column for the labels {abbreviate(unknown)}. Give `classes`.")
    return names


def _default_order(labels: set[Any], count: int) -> Sequence[Any]:
    """As training numbers its classes. Labels from 0 to below `count` are the columns' numbers, even as text."""
    for numbers in (range(count), [str(number) for number in range(count)]):
        if labels <= set(numbers) and (len(labels) < count or numbers[0] == "0"):
            return numbers
    if not any(isinstance(label, str) for label in labels):
        return sorted(labels)
    by_text = {str(label): label for label in labels}
    return [by_text[text] for text in in_order(by_text)]


def _require_order(names: pd.Index, labels: np.ndarray, predicted: np.ndarray) -> None:
    """Stops if the labels agree far better with another order of the columns.

    That order is fitted on half of the rows and scored on the others, since among many classes some order always
    fits by chance. Every class has the same weight, so that a large class cannot claim the column of a small one.
    """
    weights, columns = 1 / np.bincount(labels)[labels], np.empty_like(labels)
    half = generator(0, Stream.AUDIT).permutation(len(labels)) % 2 == 0
    for fitted in (half, ~half):
        columns[~fitted] = _best_columns(labels[fitted], predicted[fitted], len(names))[labels[~fitted]]
    gained, lost = ((columns != labels) & (predicted == one) for one in (columns, labels))
    is_clear = gained.sum() - lost.sum() > STANDARD_ERRORS * np.sqrt(gained.sum() + lost.sum())
    if not is_clear or weights[gained].sum() < FAR_BETTER * weights[lost].sum():
        return
    best = _best_columns(labels, predicted, len(names))
    moved = pd.Series(labels[(best[labels] != labels) & (predicted == best[labels])]).value_counts().index[:3]
    examples = ", ".join(f"{str(names[one])!r} fits column {best[one]} and not {one}" for one in sorted(moved))
    raise NoisylabError(
        f"the columns of probabilities were taken for {abbreviate(map(str, names))}, but another order fits far "
        f"better: {np.mean(predicted == best[labels]):.0%} of the labels would agree, against "
        f"{np.mean(predicted == labels):.0%}. Counting from 0, {examples}. Give each column's class in `classes`, "
        "such as `classes=model.classes_` in scikit-learn. If the order is right, these classes' labels are swapped."
    )


def _best_columns(labels: np.ndarray, predicted: np.ndarray, count: int) -> np.ndarray:
    """For each class, its column in the order with the highest balanced accuracy. Ties keep the given order."""
    shares = np.zeros((count, count))
    np.add.at(shares, (labels, predicted), 1 / np.bincount(labels)[labels])
    shares[np.diag_indices(count)] += 1e-9
    return linear_sum_assignment(shares, maximize=True)[1]
