"""Predictions of trained methods on a feed, and the results made from them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from noisylab.errors import NoisylabError
from noisylab.methods.contract import Method
from noisylab.models.resnet import LARGEST_SMALL_SIDE
from noisylab.training.data.feeds import Feed, ImageFeed, Seed

CPU_BATCH_PIXELS = 2**18  # Larger batches fall out of the cache and run slower.
GPU_BATCH_PIXELS = 2**21
"""Of a ResNet's first feature map, which then takes half a gigabyte in float32."""
SUM_TOLERANCE = 0.02
"""Wide enough for a softmax in bfloat16."""

MAX_PROBABILITIES = 2_500_000
"""Further test sets keep every class's probability only while the run holds no more of them than this, or 5 MB."""
EVERY_CLASS = "log_probabilities"


class NotFinite(Exception):
    """Some predictions are NaN or infinite."""


def batch_rows(feed: Feed, copies: int = 1) -> int:
    """How many samples are evaluated at once, where a network sees `copies` of each."""
    side = feed.transform.size if isinstance(feed, ImageFeed) else 8
    if feed.device.type != "cuda":
        return max(16, CPU_BATCH_PIXELS // side**2)  # Results depend on this: dropout draws for a whole batch.
    first_map = side if side <= LARGEST_SMALL_SIDE else side // 2
    return max(1, GPU_BATCH_PIXELS // (copies * first_map**2))


@torch.no_grad()
def apply(
    function: Callable[[Tensor], Tensor],
    feed: Feed,
    samples: np.ndarray | None = None,
    seed: Seed | None = None,
    copies: int = 1,
) -> Tensor:
    """The results of `function` on all batches, joined along the last axis but one."""
    samples = np.arange(len(feed)) if samples is None else samples
    size = batch_rows(feed, copies)
    steps = np.split(samples, range(size, len(samples), size))
    return torch.cat([function(batch.images) for batch in feed.batches(steps, seed)], dim=-2)


def predict_each(
    methods: Sequence[Method], feed: Feed, samples: np.ndarray | None = None, *, noisy: bool = False
) -> Tensor:
    """Probabilities on the CPU, of shape (instances, classifiers, N, C). Raises NotFinite, or a user's error."""
    hook, classes = f"{type(methods[0]).__name__}.predict{'_noisy' if noisy else ''}", methods[0].task.classes

    def predict(images: Tensor) -> Tensor:
        stacked = torch.stack([method.predict_noisy(images) if noisy else method.predict(images) for method in methods])
        if stacked.ndim not in (3, 4) or stacked.shape[-2:] != (len(images), classes):
            raise NoisylabError(
                f"{hook} gives the shape {tuple(stacked.shape[1:])} for {len(images)} images of {classes} classes."
                " It must give (B, C) or (K, B, C)."
            )
        return stacked if stacked.ndim == 4 else stacked[:, None]

    for method in methods:
        method.eval()
    # Members that share a network go through it side by side.
    copies = max(1, methods[0].task.members // max(1, len(methods[0].networks)))
    probabilities = apply(predict, feed, samples, copies=copies).cpu()
    if not probabilities.isfinite().all():
        raise NotFinite
    if not noisy:  # Noisy ones are only ranked, and an estimated matrix may have an empty row.
        _check_rows(probabilities, hook)
    return probabilities


def _check_rows(probabilities: Tensor, hook: str) -> None:
    sums = probabilities.sum(-1, dtype=torch.float32).flatten()
    least, worst = float(probabilities.min()), float(sums[(sums - 1).abs().argmax()])
    if least < 0 or abs(worst - 1) > SUM_TOLERANCE:
        problem = f"the value {least:.3g}" if least < 0 else f"a row that sums to {worst:.3g}"
        raise NoisylabError(f"{hook} must give probabilities, and gives {problem}. Apply softmax to logits.")


def accuracy(probabilities: Tensor, labels: Tensor, top: int = 1) -> float:
    """The percentage of labels among the `top` classes, averaged over the classifiers of (classifiers, N, C)."""
    ranked = probabilities.topk(min(top, probabilities.shape[-1])).indices
    hits = (ranked == labels[:, None]).any(-1)
    return 100 * int(hits.sum()) / hits.numel()


def auroc(scores: np.ndarray, positive: np.ndarray) -> float | None:
    """The chance that a positive scores above a negative, with ties as half. None without both kinds."""
    if positive.all() or not positive.any():
        return None
    negatives = np.sort(scores[~positive])
    below = sum(np.searchsorted(negatives, scores[positive], side).sum() for side in ("left", "right"))
    return float(below / 2 / len(negatives) / positive.sum())


def selected_epoch(history: Sequence[dict[str, Any]]) -> dict[str, Any] | None:
    """The one that validation selects: of equally good ones, the last."""
    validated = [epoch for epoch in reversed(history) if epoch["scored"] and epoch["validation"] is not None]
    return max(validated, key=lambda epoch: epoch["validation"], default=None)


def summarise_tests(history: Sequence[dict[str, Any]]) -> tuple[dict[str, dict[str, float | None]], int | None]:
    """The accuracies on each test set, and the number of the selected epoch."""
    scored, selected = [epoch for epoch in history if epoch["scored"]], selected_epoch(history)
    figures = {
        name: {
            "last": history[-1]["test"][name],
            "best": max(epoch["test"][name] for epoch in scored),
            "selected": selected and selected["test"][name],
            "last_top5": history[-1]["test_top5"][name],
            "best_top5": max(epoch["test_top5"][name] for epoch in scored),
        }
        for name in history[-1]["test"]
    }
    return figures, None if selected is None else selected["epoch"]


class KeptPredictions:
    """What a run keeps of its last epoch's predictions on the test sets, so that a table can add a metric later.

    `tensors` are named `FIELD.TEST_SET`. All but `labels` have a first axis for the method's classifiers.
    """

    def __init__(self, tensors: dict[str, Tensor] | None = None) -> None:
        self.tensors = tensors or {}

    def add(self, test_set: str, probabilities: Tensor, labels: Tensor) -> None:
        """`probabilities` has the shape (classifiers, N, C)."""
        top = probabilities.topk(1)  # Ties go the same way as in `accuracy`.
        own = probabilities.gather(-1, labels.long().expand(len(probabilities), -1)[..., None])
        fields = {
            "labels": labels.to(torch.int32),
            "predictions": top.indices[..., 0].to(torch.int32),
            "confidences": top.values[..., 0].float(),
            "label_probabilities": own[..., 0].float(),
        }
        held = sum(tensor.numel() for name, tensor in self.tensors.items() if name.startswith(EVERY_CLASS))
        if not self.tensors or held + probabilities.numel() <= MAX_PROBABILITIES:
            # As logarithms, since float16 would round a small probability to zero.
            fields[EVERY_CLASS] = probabilities.float().log().half()
        self.tensors |= {f"{field}.{test_set}": tensor for field, tensor in fields.items()}
