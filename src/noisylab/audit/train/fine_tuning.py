"""`--fine-tune`: a network that scores patches joins the default head, unless held-out labels speak against it."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from noisylab.audit.train.fitted import Fitted, likeliest
from noisylab.audit.train.head_training import FittedHead, HeadTraining
from noisylab.audit.train.learners import build_classifier
from noisylab.audit.train.patch_learners import PatchLearner, StoredFeed, fit_patch_head, probabilities
from noisylab.audit.train.photo_run import PhotoRun
from noisylab.audit.train.samples import Samples
from noisylab.classifier.calibration import fit_temperature, tempered
from noisylab.classifier.model import Classifier
from noisylab.classifier.patch_network import PatchNetwork
from noisylab.methods.contract import Method
from noisylab.pipeline.keys.fingerprints import Code
from noisylab.utils.text import duration

HEAD, PROBED, TUNED = "frozen head", "patch head", "fine-tuned network"
_STRAY = 0.02
"""The chance that any label has, so that one wrong label cannot decide a comparison."""
_SHIFTS = (0, 0.25, 0.5, 0.75, 1)
_FEWEST_CLASSES = 0.9
"""The share of the classes that validation must have. It cannot show harm to the others, which are the rare ones."""


class HeldOut(NamedTuple):
    """Labels, with the probabilities that the frozen head gave their images before it had seen them."""

    labels: np.ndarray
    head: np.ndarray

    def balanced_accuracy(self, chances: np.ndarray) -> float:
        return float(self._weights() @ (chances.argmax(1) == self.labels))

    def with_head(self, network: np.ndarray) -> np.ndarray:
        return (self.head + network) / 2

    def is_harmed_by(self, network: np.ndarray) -> bool:
        return self.balanced_accuracy(self.with_head(network)) < self.balanced_accuracy(self.head) - 1e-9

    def prefers(self, network: np.ndarray, other: np.ndarray) -> bool:
        """Whether the labels are likelier with `network` than with `other`, by more than a standard error."""
        gains, weights = self._log_likelihoods(network) - self._log_likelihoods(other), self._weights()
        return bool(weights @ gains > np.linalg.norm(weights * (gains - weights @ gains)))

    def class_factors(self, network: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The power of the classes' `counts` that best evens out a network's probabilities, at no cost in accuracy.

        A network learns the few images of a rare class by heart, and then finds too few new ones, however its batches
        were balanced. This is logit adjustment (Menon et al., ICLR 2021).
        """

        def rank(factors: np.ndarray) -> tuple[bool, float]:
            own = reweighted(network, factors)
            hits = [(one.argmax(1) == self.labels).sum() for one in (self.with_head(own), self.head)]
            return hits[0] >= hits[1] or (factors == 1).all(), float(self._weights() @ self._log_likelihoods(own))

        options = [(counts / counts.mean()) ** -shift for shift in _SHIFTS]
        return max(options, key=rank) if len(network) else options[0]

    def _log_likelihoods(self, network: np.ndarray) -> np.ndarray:
        chances = tempered(both := self.with_head(network), fit_temperature(both, self.labels, 1))
        return np.log(chances[np.arange(len(chances)), self.labels] + _STRAY)

    def _weights(self) -> np.ndarray:
        """They sum to 1, and each class has the same part of that."""
        counts = np.bincount(self.labels)
        return 1 / (counts[self.labels] * np.count_nonzero(counts))


def reweighted(chances: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return chances * factors / (chances @ factors)[:, None]


def choose_part(pooled: HeldOut, probed: np.ndarray, validation: HeldOut, tuned: np.ndarray | None, own: bool) -> str:
    """What joins the frozen head, or `HEAD` for nothing.

    `pooled` has the labels of cross-validation and then those of `validation`, and `probed` has the patch head's
    probabilities for them. `tuned` has those of the fine-tuned network, which was trained once, for `validation`.
    A validation set that is the user's `own` may differ from the training images, so it has a veto of its own.
    """
    on_validation = probed[len(probed) - len(validation.labels) :]
    is_sound = not pooled.is_harmed_by(probed) and not (own and validation.is_harmed_by(on_validation))
    rival = on_validation if is_sound else validation.head
    if tuned is not None and not validation.is_harmed_by(tuned) and validation.prefers(tuned, rival):
        return TUNED
    return PROBED if is_sound else HEAD


class FineTuning:
    def __init__(
        self, method: type[Method], code: Code, learner: PatchLearner, epochs: int | None, seed: int, head: HeadTraining
    ) -> None:
        recipe = learner.recipe(len(learner.splits.train), epochs)
        self.name, self.baseline, self.learnt, self.epochs = method.name, head.baseline, head.learnt, recipe.epochs
        self._learner, self._head, self._seed, self._reporter = learner, head, seed, learner.scanner.reporter
        self._run = PhotoRun("fine-tuning", method, code, learner, learner.splits.train, recipe, seed)
        self.keys, self.corrections = [self._run.key, *head.keys], self._run.corrections + head.corrections

    def fit(self, checkpoints: Path, save_early: Callable[[Classifier], None]) -> Fitted:
        learner, splits, head = self._learner, self._learner.splits, self._head.fit_head()
        self._reporter.say(f"Fine-tuning {learner.backbone.name} on {len(splits.train):,} images.")
        samples, validation = splits.train + splits.suspects + splits.held["validation"], splits.held["validation"]
        last = np.arange(len(samples) - len(validation), len(samples))
        rows = np.concatenate([head.choice.rows[~np.isin(head.choice.rows, last)], last])
        crossed = len(rows) - len(last)
        held = HeldOut(validation.labels, head.probabilities.get("validation", head.choice.chances[:0]))
        pooled = HeldOut(samples.labels[rows], np.vstack([head.choice.chances[:crossed], held.head]))
        with ExitStack() as stack:
            patches = learner.patches(samples, checkpoints, stack)

            def feed(some: np.ndarray) -> StoredFeed:
                return StoredFeed(patches, some, samples.labels[some], learner.device)

            train = np.arange(len(splits.train))
            probed = self._cross_validate(head, feed, rows[:crossed])
            learner.start.head = fit_patch_head(feed(train), len(splits.classes), self._seed)
            if len(validation):
                probed = np.vstack([probed, probabilities(learner.start.head, feed(last))])
            factors = pooled.class_factors(probed, np.bincount(splits.train.labels))
            probed, (network, tuned) = reweighted(probed, factors), self._tune(checkpoints, validation)
            tuned = None if tuned is None else reweighted(tuned, factors)
            part = choose_part(pooled, probed, held, tuned, not splits.drawn)
            self._report(part, pooled, probed, held, tuned)
            if part == PROBED and len(self.learnt) > len(train):
                learner.start.head = fit_patch_head(
                    feed(np.concatenate([train, last])), len(splits.classes), self._seed
                )
        if part == HEAD:
            self.name = self._head.name
            return self._head.alone(head)
        chosen = network if part == TUNED and network is not None else learner.start
        chosen.head.bias.data += torch.tensor(np.log(factors), dtype=torch.float32).to(chosen.head.bias.device)
        if part == TUNED and tuned is not None:
            return self._fitted(part, chosen, tuned, head, _temperature(held, tuned))
        fitted = self._fitted(part, chosen, probed[crossed:], head, _temperature(pooled, probed))
        predicted = pooled.with_head(probed)[:crossed].argmax(1)
        return replace(fitted, cross_validated=(samples[rows[:crossed]], predicted) if crossed else None)

    def _cross_validate(
        self, head: FittedHead, feed: Callable[[np.ndarray], StoredFeed], rows: np.ndarray
    ) -> np.ndarray:
        """A patch head's probabilities for these rows of the head's folds."""
        classes, folds = len(self._learner.classes), [fold for fold in head.folds if fold.scored[rows].any()]
        chances = np.zeros((len(rows), classes))
        with self._reporter.bar("Trying a patch head", len(folds)) as update:
            for done, fold in enumerate(folds, 1):
                layer = fit_patch_head(feed(np.flatnonzero(fold.learnt)), classes, self._seed)
                chances[fold.scored[rows]] = probabilities(layer, feed(rows[fold.scored[rows]]))
                update(done)
        return chances

    def _tune(self, checkpoints: Path, validation: Samples) -> tuple[PatchNetwork, np.ndarray] | tuple[None, None]:
        """The network and its probabilities for the validation images, unless they cannot judge it or it diverges."""
        if len(set(validation.labels)) < _FEWEST_CLASSES * len(self._learner.classes):
            self._reporter.say(
                "The backbone stays frozen, since the validation images lack too many classes to show whether changing "
                "it does harm. To fine-tune it, add images to the rare classes, or give a validation set of your own."
            )
            return None, None
        learner, trainer = self._learner, self._run.trainer(None)
        seconds = self._run.passes(trainer) * learner.seconds_per_sample(learner.splits.train, trainer.recipe)
        self._reporter.say(f"The epochs take about {duration(seconds)} on this {learner.device.type.upper()}.")
        voters = self._run.train(trainer, checkpoints)
        self._reporter.warnings += trainer.progress.warnings  # The loop has logged these.
        if voters is None:
            return None, None
        return learner.whole(voters.networks[0]), probabilities(voters.networks[0], learner.feed(validation))

    def _report(self, part: str, pooled: HeldOut, probed: np.ndarray, held: HeldOut, tuned: np.ndarray | None) -> None:
        for name, some, chances in ((PROBED, pooled, probed), (TUNED, held, tuned)):
            if chances is not None and len(chances):
                self._reporter.say(
                    f"On {len(chances):,} held-out images, the {HEAD} has a balanced accuracy of "
                    f"{some.balanced_accuracy(some.head):.1%} alone, and "
                    f"{some.balanced_accuracy(some.with_head(chances)):.1%} with the {name}."
                )
        if part == HEAD:
            self._reporter.warn(f"Fine-tuning did not help on held-out images, so the model is the {HEAD} alone.")
        else:
            self._reporter.say(f"The model averages the {HEAD} and the {part}.")

    def _fitted(
        self, part: str, network: nn.Module, validation: np.ndarray, head: FittedHead, temperature: float
    ) -> Fitted:
        learner, own = self._learner, {"validation": validation} if len(validation) else {}
        if len(test := learner.splits.held["test"]):
            own["test"] = probabilities(network, learner.image_feed(test))
        classifier = build_classifier(
            learner.scanner,
            learner.classes,
            self.learnt,
            [network],
            head_only=False,
            temperature=temperature,
            frozen_head=head.layer,
        )
        both = likeliest({role: own[role] + head.probabilities[role] for role in own})
        parts = {part: likeliest(own), HEAD: likeliest(head.probabilities)}
        return Fitted(classifier, both, head.baseline, parts=parts, heads=head.heads)


def _temperature(held: HeldOut, network: np.ndarray) -> float:
    return fit_temperature(held.with_head(network), held.labels, 1) if len(network) else 1
