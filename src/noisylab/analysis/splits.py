"""A run's data again: each split's feed, with all that is known about its samples."""

import io
from dataclasses import dataclass

import numpy as np

from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.jobs.training.restored import TRAIN, VALIDATION
from noisylab.pipeline.jobs.training.train_data import RunData
from noisylab.pipeline.store.specs import TrainJob
from noisylab.shards.layout import fact_name
from noisylab.shards.read import ShardedSplit
from noisylab.training.data.feeds import Feed

NO_CLASS = -1
"""The true label of an outlier."""


@dataclass(frozen=True)
class Split:
    feed: Feed
    samples: np.ndarray
    true_labels: np.ndarray | None
    corrupted: np.ndarray


def find_splits(context: Context[TrainJob], inputs: RunData) -> dict[str, Split]:
    clean, data, roles = ShardedSplit(folder := context.input("clean")), inputs.data, context.job.inputs
    facts = clean.manifest.facts["splits"]
    images = ShardedSplit(context.input("images")) if "images" in roles else None
    corrupted = np.isin(clean.samples, [] if images is None else images.samples)
    true = None if data.truth.flipped is None else clean.labels
    if facts[TRAIN].get("true_labels"):
        true = np.load(io.BytesIO(clean.manifest.read(fact_name(TRAIN, "true_labels"))), allow_pickle=False)
    if true is not None and images is not None and images.manifest.facts.get("open_set"):
        true = np.where(corrupted, NO_CLASS, true.astype(np.int64))

    def part(feed: Feed, rows: np.ndarray) -> Split:
        return Split(feed, clean.samples[rows], None if true is None else true[rows].astype(np.int64), corrupted[rows])

    def whole(feed: Feed, name: str) -> Split:
        own = ShardedSplit(folder, name)
        return Split(feed, own.samples, own.labels, np.zeros(len(own), bool))

    learnt = np.isin(clean.samples, inputs.samples)
    splits = {TRAIN: part(data.train, learnt)}
    if data.validation is not None:
        own = next((name for name, split in facts.items() if split["role"] == VALIDATION), None)
        splits[VALIDATION] = whole(data.validation, own) if own else part(data.validation, ~learnt)
    return splits | {name: whole(feed, name) for name, feed in data.tests.items()}
