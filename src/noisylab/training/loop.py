"""The one training loop. Everything random derives from (seed, member, epoch), so a resumed run equals a whole one."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from noisylab.errors import DamagedError, NoisylabError, abbreviate
from noisylab.methods.contract import Epoch, Method, Stage, Task
from noisylab.recipe import Recipe
from noisylab.settings import Settings
from noisylab.training import device as devices
from noisylab.training.averaging import WeightAverage
from noisylab.training.checkpoint import read_checkpoint, write_checkpoint
from noisylab.training.data.feeds import Feed
from noisylab.training.diagnostics import Terms, Truth, detection, diagnose_epoch, score_samples
from noisylab.training.evaluation import (
    KeptPredictions,
    NotFinite,
    accuracy,
    predict_each,
    selected_epoch,
    summarise_tests,
)
from noisylab.training.passes import Passes
from noisylab.training.pools import balanced_pool, noise_of_pool, trusted_subset
from noisylab.training.run_settings import RunSettings
from noisylab.training.stage_optimizer import StageOptimizer
from noisylab.training.step_memory import StepMemory
from noisylab.utils.streams import Stream, generator, single_seed

log = logging.getLogger(__name__)

FEW_KEPT = 0.05
SELECTED, PREDICTED = "selected.", "predicted."
CHECKPOINT_SHARE = 0.05
"""Checkpoints follow every epoch, unless they would take more than this share of the time."""
OnStep = Callable[[int, int], object]
"""Is told the steps of a pass that are done, and their count."""


@dataclass(frozen=True)
class Data:
    classes: int
    train: Feed
    tests: Mapping[str, Feed] = field(default_factory=dict)
    validation: Feed | None = None
    noisy_validation: bool = True
    truth: Truth = field(default_factory=Truth)
    told: Truth | None = None
    """What a privileged method gets, where the diagnostics know more."""


@dataclass
class Progress:
    history: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    devices: list[str] = field(default_factory=list)
    step_modes: list[str] = field(default_factory=list)
    compile_error: str | None = None
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    diverged: bool = False
    steps: list[int] = field(default_factory=list)
    """Of each instance."""


class Trainer:
    """Trains `members` networks by a method: as one instance if the method is joint, else as independent ones."""

    def __init__(
        self,
        method: type[Method],
        settings: Settings,
        recipe: Recipe,
        data: Data,
        new_network: Callable[[], nn.Module],
        *,
        members: int = 1,
        seed: int = 0,
        compiler: str | None = None,
    ) -> None:
        self.recipe, self.data, self.seed, self.device = recipe, data, seed, data.train.device
        bfloat16 = devices.uses_bfloat16(recipe.precision, self.device)
        told = (data.told or data.truth) if method.privileged(settings) else Truth()
        rate, matrix = noise_of_pool(told, data.train.labels.numpy(), data.classes, recipe.epoch_samples)
        task = Task(
            classes=data.classes,
            labels=data.train.labels,
            recipe=recipe,
            members=members if method.joint else 1,
            new_network=lambda: devices.Network(new_network(), bfloat16),
            noise_rate=rate,
            true_matrix=None if matrix is None else torch.tensor(matrix, dtype=torch.float32),
            input_shape=data.train.shape,
            trusted=partial(trusted_subset, method.privileged(settings), told.flipped, seed),
        )
        self._steps = [torch.zeros((), dtype=torch.int64, device=self.device) for _ in range(members)]
        self.methods: list[Method] = []
        for member in range(1 if method.joint else members):
            self._seed(Stream.WEIGHTS, member, 0)
            self.methods.append(method(settings, replace(task, step=self._steps[member])).to(self.device))
        self.schedule = [(stage, index) for stage in self.methods[0].stages() for index in range(stage.epochs)]
        if not any(stage.scored for stage, _ in self.schedule):
            raise NoisylabError(f"{method.__name__}.stages must return at least one scored stage with an epoch")
        self.progress = Progress()
        self.keeps_selected = False
        self.selected: dict[str, Tensor] = {}
        """If it `keeps_selected`, the weights of the epoch that validation selects so far."""
        self._predicted = KeptPredictions()
        self._optimizers: list[StageOptimizer] = []
        self._averages: list[WeightAverage] = []
        self._has_after_step = method.after_step is not Method.after_step
        self._gradient_step = devices.GradientStep(compiler, self.device)
        self._memory = StepMemory(self.device)

    @classmethod
    def of(
        cls,
        method: type[Method],
        run: RunSettings,
        data: Data,
        new_network: Callable[[], nn.Module],
        compiler: str | None = None,
    ) -> "Trainer":
        """From the values in a key, so that nothing outside the key can reach the training."""
        settings, recipe = method.Settings.from_keyed(run.method.settings), Recipe.from_keyed(run.recipe)
        return cls(method, settings, recipe, data, new_network, members=run.members, seed=run.seed, compiler=compiler)

    @property
    def finished(self) -> bool:
        return self.progress.diverged or len(self.progress.history) == len(self.schedule)

    def run(
        self,
        checkpoint: Path | None = None,
        after_epoch: Callable[[dict[str, Any]], object] = lambda record: None,
        stop: Callable[[], bool] = lambda: False,
        start: Callable[[], object] = lambda: None,
        after_step: OnStep = lambda step, steps: None,
    ) -> bool:
        """Train on from the checkpoint until the end, or until `stop()` after an epoch. Says whether it is finished.

        `start` is called once the checkpoint is read.
        """
        if checkpoint is not None and checkpoint.exists():
            self._resume(checkpoint)
        start()
        next_save = 0.0
        while not self.finished:
            self.train_epoch(after_step)
            stopping = not self.finished and stop()
            if checkpoint is not None and (stopping or self.finished or time.monotonic() >= next_save):
                started = time.monotonic()
                selected = {SELECTED + name: tensor for name, tensor in self.selected.items()}
                predicted = {PREDICTED + name: tensor for name, tensor in self._predicted.tensors.items()}
                write_checkpoint(checkpoint, self._tensors() | selected | predicted, asdict(self.progress))
                next_save = started + (time.monotonic() - started) / CHECKPOINT_SHARE
            if not self.progress.diverged:
                after_epoch(self.progress.history[-1])
            if stopping:
                break
        for average in self._averages if self.finished else ():
            average.adopt()
        return self.finished

    def train_epoch(self, after_step: OnStep = lambda step, steps: None) -> None:
        started, started_cpu, number = time.monotonic(), time.process_time(), len(self.progress.history)
        stage, index = self.schedule[number]
        if index == 0:
            self._start_stage(stage)
        epochs = [self._epoch(member, number) for member in range(len(self.methods))]
        terms = Terms()
        losses = [self._train_member(member, number, epoch, terms, after_step) for member, epoch in enumerate(epochs)]
        loss, self.progress.steps = float(np.mean(losses)), [int(steps) for steps in self._steps]
        weights = [parameter for method in self.methods for parameter in method.parameters()]
        if math.isfinite(loss) and torch.stack([weight.isfinite().all() for weight in weights]).all():
            record = {"epoch": number, "stage": stage.name, "scored": stage.scored, "loss": loss}
            try:
                self._end_epoch(record, epochs, terms)
            except NotFinite:
                self._diverge(number, "the predictions")
        else:
            self._diverge(number, "the loss or the weights")
        if (name := devices.describe(self.device)) not in self.progress.devices:
            self.progress.devices.append(name)
        self.progress.step_modes = sorted({*self.progress.step_modes, *self._gradient_step.modes})
        self.progress.compile_error = self.progress.compile_error or self._gradient_step.failure
        self.progress.seconds += time.monotonic() - started
        self.progress.cpu_seconds += time.process_time() - started_cpu

    def results(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The summary and the per-sample scores of a finished run."""
        history, scores = self.progress.history, {}
        self.seed_evaluation(len(history))
        if not self.progress.diverged:
            try:
                scores = score_samples(self.methods, self.data.train, self.data.truth)
            except NotFinite:
                self._diverge(len(history) - 1, "the predictions")
        diverged = self.progress.diverged
        tests, selected = ({}, None) if diverged else summarise_tests(history)
        if not diverged and (lost := (history[-1]["kept_by_class"] or []).count(0)):
            self.warn(f"the method kept no label of {lost} of the {self.data.classes} classes in the last epoch")
        final = ("matrix_error", "kept", "flipped_kept", "corrupted_kept")
        summary = {
            "status": "diverged" if diverged else "done",
            "epochs": len(history),
            "selected_epoch": selected,
            "test": tests,
            **detection(scores),
            **{name: None if diverged else history[-1][name] for name in final},
            "warnings": self.progress.warnings,
        }
        return summary, scores

    def predictions(self) -> dict[str, Tensor]:
        """What `KeptPredictions` holds of a finished run's last epoch. Empty if the run diverged."""
        if self.progress.diverged:
            return {}
        if not self._predicted.tensors:  # The weights were loaded, and not trained here.
            self.seed_evaluation(len(self.schedule) - 1)
            self._test(is_last=True)
        return self._predicted.tensors

    def weights(self) -> dict[str, Tensor]:
        """Everything that the methods hold, named `<instance>.<name in its state_dict>`."""
        return nn.ModuleList(self.methods).state_dict()

    def load(self, weights: Mapping[str, Tensor], number: int, *, start_epoch: bool) -> None:
        """Take the `weights` that the epoch `number` ended with. `start_epoch` also sets its plain attributes."""
        methods = nn.ModuleList(self.methods)
        methods.load_state_dict(weights)
        if start_epoch:
            for member, method in enumerate(self.methods):
                self._seed(Stream.ORDER, member, number)
                method.train().start_epoch(self._epoch(member, number))
            methods.load_state_dict(weights)
        methods.eval()

    def seed_evaluation(self, number: int) -> None:
        self._seed(Stream.EVALUATION, 0, number)

    def warn(self, message: str) -> None:
        if message not in self.progress.warnings:
            self.progress.warnings.append(message)
            log.warning(message)

    def _diverge(self, number: int, what: str) -> None:
        self.progress.diverged = True
        self.warn(f"diverged in epoch {number + 1}: {what} are not finite")

    def _seed(self, stream: Stream, member: int, number: int) -> None:
        seed = single_seed(self.seed, stream, member, number)
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def _start_stage(self, stage: Stage) -> None:
        staged = any(other != stage for other, _ in self.schedule)
        self._optimizers = [StageOptimizer(method, stage.name, staged=staged) for method in self.methods]
        if self.recipe.ema:
            self._averages = [WeightAverage(method.networks, self.recipe.ema) for method in self.methods]

    def _epoch(self, member: int, number: int) -> Epoch:
        stage, index = self.schedule[number]
        rng, train = generator(self.seed, Stream.ORDER, member, number), self.data.train
        size = self.recipe.epoch_samples
        pool = np.arange(len(train)) if size is None else balanced_pool(train.labels.numpy(), size, rng)
        validation, batch_size = self.data.validation, self.recipe.batch_size
        passes = Passes(train, validation, batch_size, (self.seed, Stream.SCORING, member, number))
        return Epoch(
            stage.name, index, stage.epochs, pool, batch_size, rng, passes.logits, self.warn,
            validation_labels=None if validation is None else validation.labels.to(self.device, copy=True),
            validation_logits=passes.validation_logits, features=passes.features,
            refit_batch_norm=passes.refit_batch_norm,
        )  # fmt: skip

    def _train_member(self, member: int, number: int, epoch: Epoch, terms: Terms, after_step: OnStep) -> float:
        method, optimizer, train = self.methods[member], self._optimizers[member], self.data.train
        self._seed(Stream.ORDER, member, number)
        method.train()
        method.kept.fill_(torch.nan)
        method.start_epoch(epoch)
        optimizer.start_epoch(epoch.index, epoch.count)
        decay, total, count = method.decay(epoch), torch.zeros((), device=self.device), 0
        for position, steps in enumerate(method.passes(epoch)):
            terms.collect(method)
            batches: Any = train.strong_batches if getattr(method, "strong_view", None) is True else train.batches
            for step, batch in enumerate(batches(steps, (self.seed, Stream.AUGMENTATION, member, number, position)), 1):
                usual = len(batch.index) == len(steps[0])
                with self._memory.fitting(method, batch, epoch.stage) as roomy:
                    total += self._gradient_step(method, batch, usual_shape=usual, roomy=roomy, first=step == 1)
                optimizer.step(decay * self.recipe.ramp((epoch.index + step / len(steps)) / epoch.count))
                self._steps[member] += 1
                if self._has_after_step:
                    with torch.no_grad():
                        method.after_step(batch)
                if self._averages:
                    self._averages[member].update()
                terms.collect(method)
                after_step(step, len(steps))
            count += len(steps)
        return float(total) / max(count, 1)

    @contextmanager
    def _as_scored(self) -> Iterator[None]:
        with ExitStack() as stack:
            for average in self._averages:
                stack.enter_context(average.standing_in())
            yield

    def _validate(self, epochs: list[Epoch]) -> float | None:
        """Gives the run's accuracy, and tells each of `epochs` its instance's."""
        if (feed := self.data.validation) is None:
            return None
        each = predict_each(self.methods, feed, noisy=self.data.noisy_validation)
        for epoch, own in zip(epochs, each, strict=False):
            epoch.validation, epoch.validation_probabilities = accuracy(own, feed.labels), own.mean(0).to(self.device)
        return accuracy(each.mean(0), feed.labels)

    def _end_epoch(self, record: dict[str, Any], epochs: list[Epoch], terms: Terms) -> None:
        history = self.progress.history
        self.seed_evaluation(record["epoch"])
        validation = self._validate(epochs)
        for method, epoch in zip(self.methods, epochs, strict=True):
            method.end_epoch(epoch)
            terms.collect(method)
        for optimizer in self._optimizers:
            optimizer.check_epoch()
        with self._as_scored():
            record |= self._evaluate(self._validate([]) if self._averages else validation)
            history.append(record | ({"terms": means} if (means := terms.means()) else {}))
            if self.keeps_selected and selected_epoch(history) is history[-1]:
                self.selected = {name: tensor.to("cpu", copy=True) for name, tensor in self.weights().items()}

    def _evaluate(self, validation: float | None) -> dict[str, Any]:
        data = self.data
        figures = diagnose_epoch(self.methods, data.train, data.classes, data.truth)
        if figures["kept"] is not None and figures["kept"] < FEW_KEPT:
            self.warn(f"the method kept only {figures['kept']:.0%} of the labels in an epoch")
        is_last = len(self.progress.history) == len(self.schedule) - 1
        return figures | {"validation": validation} | self._test(is_last)

    def _test(self, is_last: bool) -> dict[str, dict[str, float]]:
        top1, top5 = {}, {}
        for name, feed in self.data.tests.items():
            probabilities = predict_each(self.methods, feed).mean(0)
            top1[name], top5[name] = accuracy(probabilities, feed.labels), accuracy(probabilities, feed.labels, top=5)
            if is_last:
                self._predicted.add(name, probabilities, feed.labels)
        return {"test": top1, "test_top5": top5}

    def _tensors(self) -> dict[str, Tensor]:
        tensors = self.weights()
        for member, optimizer in enumerate(self._optimizers):
            tensors |= {f"optimizer.{member}.{name}": tensor for name, tensor in optimizer.tensors().items()}
        for member, average in enumerate(self._averages):
            tensors |= {f"average.{member}.{name}": tensor for name, tensor in average.tensors().items()}
        return tensors

    def _resume(self, checkpoint: Path) -> None:
        try:
            stored, values = read_checkpoint(checkpoint)
            progress = Progress(**values)
            selected, predicted = (
                {name.removeprefix(prefix): stored.pop(name) for name in [*stored] if name.startswith(prefix)}
                for prefix in (SELECTED, PREDICTED)
            )
            if not progress.diverged:
                self._restore(checkpoint, stored, len(progress.history))
        except DamagedError as error:
            log.warning("%s. Training starts again from the first epoch.", error)
            return
        progress.warnings += [warning for warning in self.progress.warnings if warning not in progress.warnings]
        self.progress, self.selected = progress, selected if self.keeps_selected else {}
        self._predicted = KeptPredictions(predicted)
        for counter, steps in zip(self._steps, progress.steps, strict=False):
            counter.fill_(steps)
        log.info("resumed after epoch %d of %d", len(self.progress.history), len(self.schedule))

    def _restore(self, checkpoint: Path, stored: dict[str, Tensor], epochs: int) -> None:
        """Copy all tensors or none."""
        if epochs > len(self.schedule):
            raise DamagedError(checkpoint, f"it does not fit this code, which trains fewer than its {epochs} epochs")
        self._start_stage(self.schedule[epochs - 1][0])
        live = self._tensors()
        expected, found = ({(name, tensor.shape) for name, tensor in one.items()} for one in (live, stored))
        if unfit := sorted({name for name, _ in expected ^ found}):
            raise DamagedError(checkpoint, f"its tensors do not fit this code in name or shape: {abbreviate(unfit)}")
        for name, tensor in live.items():
            tensor.copy_(stored[name])
