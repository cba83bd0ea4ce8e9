"""Time the audit's three steps on drawn vectors: label scores, the search for duplicates, and off-topic scores.

    python benchmarks/photos/label_scale.py 1000000 --classes 10

Each class is a mixture of 20 clusters in 384 dimensions, and 15 % of the labels are flipped at random. 1 % of the
vectors are near duplicates of others, and 1 % belong to no class. Vectors have no pixels, so the search for duplicates
ends with the pairs that an audit would go on to compare. audit_scale.py measures a whole audit.
"""

import argparse
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from sklearn.metrics import average_precision_score

from noisylab.api import score_labels
from noisylab.audit.scores.duplicates import CANDIDATES
from noisylab.audit.scores.off_topic import score_off_topic
from noisylab.features.embedding import Embedding, spread_sample, unit
from noisylab.features.neighbours import chunks, nearest

WIDTH, CLUSTERS, RATE, QUERIES, NEIGHBOURS = 384, 20, 0.15, 300, 32


class Drawn(NamedTuple):
    vectors: np.ndarray
    true: np.ndarray
    labels: np.ndarray
    duplicates: np.ndarray
    """(P, 2) the rows of each duplicate and of its original."""
    outliers: np.ndarray


def draw(count: int, classes: int) -> Drawn:
    rng = np.random.default_rng(0)
    centres, shared = 0.3 * rng.normal(size=(classes * CLUSTERS, WIDTH)), rng.normal(size=(24, WIDTH)) / 5
    cluster, vectors = rng.integers(len(centres), size=count), rng.standard_normal((count, WIDTH), np.float32)
    for some in chunks(np.arange(count), WIDTH):
        vectors[some] += centres[cluster[some]] + rng.normal(size=(len(some), len(shared))) @ shared
    duplicates, originals, outliers = rng.permutation(count)[: count // 100 * 3].reshape(3, -1)
    vectors[duplicates] = vectors[originals] + 0.3 * rng.normal(size=(len(originals), WIDTH))
    vectors[outliers] = rng.normal(size=(len(outliers), WIDTH))
    cluster[duplicates] = cluster[originals]
    true = cluster % classes
    labels = np.where(rng.random(count) < RATE, (true + rng.integers(1, classes, count)) % classes, true)
    return Drawn(vectors, true, labels, np.c_[duplicates, originals], np.isin(np.arange(count), outliers))


def recall(vectors: np.ndarray, found: np.ndarray) -> float:
    """The share of the exact nearest neighbours that are among those `found`, for a sample of the vectors."""
    shares = []
    for some in chunks(spread_sample(len(vectors), QUERIES), len(vectors) // 4):
        products = vectors[some] @ vectors.T
        products[np.arange(len(some)), some] = -np.inf
        exact = np.argpartition(-products, found.shape[1], axis=1)[:, : found.shape[1]]
        shares += [np.isin(best, rows).mean() for best, rows in zip(exact, found[some], strict=True)]
    return float(np.mean(shares))


@contextmanager
def timed(title: str) -> Iterator[None]:
    cpu, wall = time.process_time(), time.perf_counter()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    print(f"{title}: {cpu:.0f} CPU seconds, {wall:.0f} s on the clock, {peak:.2f} GB at most so far", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("count", type=int)
    parser.add_argument("--classes", type=int, default=10)
    args = parser.parse_args()
    vectors, true, labels, duplicates, outliers = draw(args.count, args.classes)

    with timed("Labels"):
        table = score_labels(labels, embeddings=vectors)
    wrong = (labels != true)[~outliers]
    print(f"  average precision {average_precision_score(wrong, -table['label_score'][~outliers]):.3f}")
    print(f"  noise rate {table.attrs['noise_rate']:.1%}, with {wrong.mean():.1%} planted")

    with timed("Off topic"):
        topic = score_off_topic(lambda rows: unit(vectors[rows]), labels, table["suggested_label"].to_numpy())
    print(f"  average precision {average_precision_score(outliers, topic.doubt):.3f}")

    with timed("Duplicates"):
        embed = Embedding.fit(vectors[spread_sample(args.count)], [WIDTH])
        embedded = np.vstack([embed(vectors[some]) for some in chunks(np.arange(args.count), WIDTH)])
        found = nearest(embedded, NEIGHBOURS).rows
    proposed = (found[duplicates, :CANDIDATES] == duplicates[:, ::-1, None]).any((1, 2))
    print(f"  {proposed.mean():.2%} of the planted pairs are proposed")
    print(f"  recall at {NEIGHBOURS} of the neighbour search: {recall(embedded, found):.3f}")


if __name__ == "__main__":
    main()
