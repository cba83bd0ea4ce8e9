"""Several annotators' labels for one image: the label that wins, and how often each annotator agrees with it."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

_ANNOTATORS_SHOWN = 10


class Vote(NamedTuple):
    annotator: str
    """Empty if the list does not say who voted."""
    label: str


class Agreement(NamedTuple):
    annotator: str
    images: int
    """The number of images that both this annotator and another one voted on."""
    agreed: int
    """On how many of those the annotator's label had more votes than any other label."""

    @property
    def share(self) -> float:
        return self.agreed / self.images


Votes = Mapping[str, Sequence[Vote]]
"""The votes for each image, by its path."""


def leaders(labels: Iterable[str]) -> list[str]:
    """The labels that occur most often. There are several in a tie."""
    counts = Counter(labels)
    most = max(counts.values(), default=0)
    return [label for label, count in counts.items() if count == most]


def one_per_annotator(votes: Sequence[Vote]) -> list[Vote]:
    """An annotator who labelled the image again votes for the label that they gave most often, or else abstains."""
    given: dict[str, list[str]] = {}
    for vote in votes:
        given.setdefault(vote.annotator, []).append(vote.label)
    given.pop("", None)
    return [vote for vote in votes if not vote.annotator] + [
        Vote(name, own[0]) for name, labels in given.items() if len(own := leaders(labels)) == 1
    ]


def agreements(votes: Votes) -> list[Agreement]:
    """One for each named annotator who shares an image with another, with the lowest agreement first."""
    images, agreed = Counter[str](), Counter[str]()
    for cast in (cast for cast in votes.values() if len(cast) > 1):
        ahead = leaders(vote.label for vote in cast)
        images.update(vote.annotator for vote in cast)
        agreed.update(vote.annotator for vote in cast if ahead == [vote.label])
    found = (Agreement(name, count, agreed[name]) for name, count in images.items() if name)
    return sorted(found, key=lambda one: (one.share, one.annotator))


def elect(votes: Votes) -> tuple[dict[str, str], set[str]]:
    """Each image's label, and the images whose vote was tied.

    A tie goes to the side whose annotators agree more often with the majority. If that is equal too, a hash of the
    path draws lots, so that neither the order of the rows nor the alphabet favours a class.
    """
    trust = {one.annotator: (one.agreed + 1) / (one.images + 2) for one in agreements(votes)}
    labels, tied = {}, set()
    for path, cast in votes.items():
        if len(ahead := leaders(vote.label for vote in cast)) > 1:
            tied.add(path)
            ahead = [max((_backing(cast, label, trust), _lot(path, label), label) for label in ahead)[-1]]
        labels[path] = ahead[0]
    return labels, tied


def _backing(cast: Sequence[Vote], label: str, trust: Mapping[str, float]) -> float:
    return sum(sorted(trust.get(vote.annotator, 0.5) for vote in cast if vote.label == label))


def _lot(path: str, label: str) -> bytes:
    return hashlib.sha256(ascii((path, label)).encode()).digest()


def describe(votes: Votes) -> list[str]:
    """Sentences that say how many votes there are and how well the annotators agree."""
    disputed = sum(len({vote.label for vote in cast}) > 1 for cast in votes.values())
    total, found = sum(map(len, votes.values())), agreements(votes)
    sentences = [f"There are {total:,} votes for {len(votes):,} images, and they disagree on {disputed:,}."]
    if found:
        shown = ", ".join(f"{one.annotator!r} {one.share:.0%} of {one.images:,}" for one in found[:_ANNOTATORS_SHOWN])
        rest = f" and {len(found) - _ANNOTATORS_SHOWN:,} more" if len(found) > _ANNOTATORS_SHOWN else ""
        sentences.append(f"Each annotator's agreement with the majority, lowest first: {shown}{rest}.")
    return sentences
