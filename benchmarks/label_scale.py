"""Time `score_labels` on drawn vectors, and report the recall of its neighbour search against exact search.

    python benchmarks/label_scale.py 100000 --classes 10

Each class is a mixture of 20 clusters in 384 dimensions, and 15 % of the labels are flipped at random.
"""

import argparse
import time
import tracemalloc

import numpy as np
from sklearn.metrics import average_precision_score

from noisylab.audit.api import score_labels
from noisylab.audit.scores.label_noise import neighbour_votes
from noisylab.features.embedding import spread_sample
from noisylab.features.neighbours import Neighbours, chunks, nearest

WIDTH, CLUSTERS, RATE, QUERIES = 384, 20, 0.15, 300


def draw(count: int, classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The vectors, their true classes and their labels."""
    rng = np.random.default_rng(0)
    centres, shared = 0.3 * rng.normal(size=(classes * CLUSTERS, WIDTH)), rng.normal(size=(24, WIDTH)) / 5
    cluster, vectors = rng.integers(len(centres), size=count), rng.standard_normal((count, WIDTH), np.float32)
    for some in chunks(np.arange(count), WIDTH):
        vectors[some] += centres[cluster[some]] + rng.normal(size=(len(some), len(shared))) @ shared
    true = cluster % classes
    return vectors, true, np.where(rng.random(count) < RATE, (true + rng.integers(1, classes, count)) % classes, true)


def measured_search(vectors: np.ndarray, count: int) -> Neighbours:
    """Stands in for `nearest`, so that the recall is that of the very search which the scores rest on."""
    start = time.process_time()
    found = nearest(vectors, count)
    seconds, shares = time.process_time() - start, []
    for some in chunks(spread_sample(len(vectors), QUERIES), len(vectors) // 4):
        products = vectors[some] @ vectors.T
        products[np.arange(len(some)), some] = -np.inf
        exact = np.argpartition(-products, count, axis=1)[:, :count]
        shares += [np.isin(best, rows).mean() for best, rows in zip(exact, found.rows[some], strict=True)]
    print(f"Neighbours: {seconds:.0f} CPU seconds, recall at {count} of {np.mean(shares):.3f}", flush=True)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("count", type=int)
    parser.add_argument("--classes", type=int, default=10)
    args = parser.parse_args()
    neighbour_votes.nearest = measured_search
    tracemalloc.start()
    vectors, true, labels = draw(args.count, args.classes)
    cpu, wall = time.process_time(), time.perf_counter()
    table = score_labels(labels, embeddings=vectors)
    print(f"In all: {time.process_time() - cpu:.0f} CPU seconds, {time.perf_counter() - wall:.0f} s on the clock")
    print(f"Peak memory of the arrays, with the input: {tracemalloc.get_traced_memory()[1] / 1e9:.2f} GB")
    wrong = labels != true
    print(f"Average precision {average_precision_score(wrong, -table['label_score']):.3f}")
    print(f"Noise rate {table.attrs['noise_rate']:.1%}, with {wrong.mean():.1%} planted")


if __name__ == "__main__":
    main()
