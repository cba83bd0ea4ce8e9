"""A finished run's trainer, built again by the code that built it for training."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load
from torch import Tensor

from noisylab.errors import NoisylabError
from noisylab.methods.contract import Method
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.jobs.training.train import prepare
from noisylab.pipeline.keys.units import in_library
from noisylab.pipeline.store.specs import TrainJob
from noisylab.pipeline.store.weights import read_facts
from noisylab.training.data.feeds import Feed
from noisylab.training.diagnostics import SCORING_CHUNK, diagnose_epoch
from noisylab.training.evaluation import predict_each

TRAIN, VALIDATION = "train", "validation"


@contextmanager
def _own_generator(on_gpu: bool) -> Iterator[None]:
    """The loop seeds torch's generator, and the caller's own random numbers must go on as they were."""
    with torch.random.fork_rng([torch.cuda.current_device()] if on_gpu else []):
        yield


class Restored:
    """It takes weights once, since a method's plain attributes would carry over from one epoch's to another's."""

    def __init__(self, context: Context[TrainJob]) -> None:
        with _own_generator(context.job.options.device == "cuda" and torch.cuda.is_available()):
            self.trainer, self.inputs = prepare(context)
        self._on_gpu = self.trainer.device.type == "cuda"
        self.epoch = -1
        """That of its weights, once it has any."""

    def load(self, file: Path, content: bytes, epoch: int) -> None:
        """`content` is that of the weights' `file`."""
        read_facts(file)  # It refuses a later release's weights.
        # No method of the library predicts by what `start_epoch` sets, and for some it is a pass over the data.
        own = [base for base in type(self.trainer.methods[0]).__mro__ if base not in Method.__mro__]
        foreign = not all(in_library(base.__module__) for base in own)
        with _own_generator(self._on_gpu):
            try:
                self.trainer.load(load(content), epoch, start_epoch=foreign)
            except RuntimeError as error:
                raise NoisylabError(f"the weights in {file.parent} cannot be loaded: {error}") from error
        self.epoch = epoch

    def probabilities(self, split: str, *, noisy: bool = False) -> Tensor:
        """(classifiers, N, C). A method that predicts by chance, as with dropout, draws what it drew in the run."""
        trainer, data = self.trainer, self.trainer.data
        feed = {TRAIN: data.train, VALIDATION: data.validation, **data.tests}[split]
        assert feed is not None
        with _own_generator(self._on_gpu):
            chunks = [np.arange(len(feed))]
            if split == TRAIN:
                chunks = np.array_split(chunks[0], -(-len(feed) // SCORING_CHUNK))
                trainer.seed_evaluation(self.epoch + 1)
            elif self._draws():
                self._evaluate_up_to(split)
            return torch.cat([predict_each(trainer.methods, feed, rows, noisy=noisy).mean(0) for rows in chunks], 1)

    def probabilities_of(self, feed: Feed) -> Tensor:
        """For data that the run never saw. They do not depend on what was predicted before."""
        with _own_generator(self._on_gpu):
            self.trainer.seed_evaluation(self.epoch)
            return predict_each(self.trainer.methods, feed).mean(0)

    def _draws(self) -> bool:
        state = torch.cuda.get_rng_state if self._on_gpu else torch.get_rng_state
        before = state()
        predict_each(self.trainer.methods, self.trainer.data.train, np.arange(2))
        return not torch.equal(before, state())

    def _evaluate_up_to(self, split: str) -> None:
        """Use up the random numbers that the loop had used when it came to this split."""
        trainer, methods, data = self.trainer, self.trainer.methods, self.trainer.data
        trainer.seed_evaluation(self.epoch)
        if data.validation is not None:
            for _ in range(bool(trainer.recipe.ema) + (split != VALIDATION)):
                predict_each(methods, data.validation, noisy=data.noisy_validation)
        if split != VALIDATION:
            diagnose_epoch(methods, data.train, data.classes, data.truth)
            for earlier in list(data.tests)[: list(data.tests).index(split)]:
                predict_each(methods, data.tests[earlier])
