"""The default model: the logistic regression on the frozen features that does best on held-out labels."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.special import softmax

from noisylab.audit.scan.scanner import Scanner
from noisylab.audit.train.fitted import BySplit, Fitted, likeliest
from noisylab.audit.train.head_choice import MOST_HEADS, Choice, Fold, choose_head, cross_validation
from noisylab.audit.train.learners import build_classifier
from noisylab.audit.train.logistic import PLAIN, Regression
from noisylab.audit.train.photo_run import code_changes
from noisylab.audit.train.samples import Samples, Splits
from noisylab.classifier.model import Classifier
from noisylab.pipeline.keys.corrections import matching
from noisylab.pipeline.keys.fingerprints import Code
from noisylab.pipeline.keys.units import make_key
from noisylab.utils.streams import Stream, generator

ENOUGH_VALIDATION = 500
"""A user's validation set of this size chooses the head. On a smaller one, chance would decide."""
WEAK_BELOW = 0.85
"""The balanced accuracy under which fine-tuning is suggested."""


@dataclass(frozen=True)
class FittedHead:
    layer: torch.nn.Linear
    """From the backbone's features to calibrated logits."""
    probabilities: BySplit
    baseline: BySplit
    choice: Choice
    folds: list[Fold]
    """Their masks, and the `rows` of `choice`, are over the training samples, suspects, validation and test samples."""
    cross_validated: tuple[Samples, np.ndarray] | None

    @property
    def heads(self) -> list[dict[str, float]]:
        ranked = sorted(self.choice.losses.items(), key=lambda one: (one[0] != self.choice.head, one[1]))
        return [head._asdict() | {"loss": loss} for head, loss in ranked]


class HeadTraining:
    name, baseline, epochs = "logistic_regression", "plain logistic regression", None

    def __init__(
        self, scanner: Scanner, splits: Splits, device: torch.device, code: Code, seed: int, compare: bool
    ) -> None:
        self._scanner, self._splits, self._device, self._seed, self._compare = scanner, splits, device, seed, compare
        self._refits = splits.drawn
        self.learnt = splits.train + splits.held["validation"] if self._refits else splits.train
        self._samples = splits.train + splits.suspects + splits.held["validation"] + splits.held["test"]
        edited, candidates = code_changes(code)
        identity = {"photos.head_only": True, "photos.chosen_head": True, "photos.backbone": scanner.backbone.name}
        self.corrections = matching(candidates, identity)
        parts = splits.train, splits.suspects, *splits.held.values()
        data = [[part.content for part in parts], self._samples.scenes.tolist(), splits.mislabelled.tolist()]
        setting = [edited, self.corrections, scanner.reader.changes(), scanner.backbone.kind, seed, self._refits]
        self.keys = [make_key([self.name, setting, compare, splits.classes, data])]

    def fit(self, checkpoints: Path, save_early: Callable[[Classifier], None]) -> Fitted:
        """It is so quick beside computing the features that it keeps no checkpoint."""
        scanner = self._scanner
        scanner.reporter.say(f"Training a head for {scanner.backbone.name} on {len(self.learnt):,} images.")
        head = self.fit_head()
        if (estimate := head.choice.balanced_accuracy) is not None and estimate < WEAK_BELOW:
            scanner.reporter.warn(
                f"The frozen features separate these classes poorly: the balanced accuracy is about {estimate:.0%}, "
                "allowing for wrong labels. Try --fine-tune, which looks at small details. If that does worse on "
                "held-out images, this head is kept."
            )
        return self.alone(head)

    def alone(self, head: FittedHead) -> Fitted:
        scanner, splits = self._scanner, self._splits
        classifier = build_classifier(scanner, splits.classes, self.learnt, [head.layer], head_only=True, temperature=1)
        return Fitted(classifier, likeliest(head.probabilities), head.baseline, head.cross_validated, heads=head.heads)

    def fit_head(self) -> FittedHead:
        splits, samples = self._splits, self._samples

        def mask(some: Samples) -> np.ndarray:
            paths = set(some.paths)
            return np.array([path in paths for path in samples.paths])

        train, unscreened, learnt = mask(splits.train), mask(splits.unscreened), mask(self.learnt)
        held = {role: mask(part) for role, part in splits.held.items() if len(part)}
        features = self._scanner.features(samples.digests)
        regression = Regression(features, samples.labels, len(splits.classes), unscreened, self._device)
        if by_validation := not splits.drawn and len(splits.held["validation"]) >= ENOUGH_VALIDATION:
            folds = [Fold(train, held["validation"])]
        else:
            # The suspect labels are scored too. Without the labels that it contradicts, any head would seem too good.
            folds = self._folds(train, train | mask(splits.suspects[splits.mislabelled]))
        with self._scanner.reporter.bar("Trying heads", MOST_HEADS) as update:
            choice = choose_head(regression, features.shape[1], train, folds, update)
            update(MOST_HEADS)
        weights = stored = choice.adjusted(regression.fit(choice.head, train))
        if (learnt != train).any():
            stored = choice.adjusted(regression.fit(choice.head, learnt))
        probabilities = {
            role: softmax(regression.logits(weights if role == "validation" else stored, rows), axis=1)
            for role, rows in held.items()
        }
        baseline = {}
        if self._compare:
            for role, rows in held.items():
                everything = learnt | mask(splits.suspects) if role == "test" else unscreened
                baseline[role] = regression.logits(regression.fit(PLAIN, everything), rows).argmax(1)
        scored = None if by_validation or not folds else (samples[choice.rows], choice.chances.argmax(1))
        return FittedHead(regression.layer(stored), probabilities, baseline, choice, folds, scored)

    def _folds(self, learnt: np.ndarray, scored: np.ndarray) -> list[Fold]:
        """By scenes, or by pictures if most images are in scenes that a class cannot spare."""
        samples = self._samples
        rows = np.flatnonzero(scored)
        rows = rows[np.argsort([samples.digests[row] for row in rows.tolist()], kind="stable")]
        order = generator(self._seed, Stream.AUDIT).permutation(rows)
        by_scenes, by_pictures = (
            cross_validation(samples.labels, groups, order, learnt, scored)
            for groups in (samples.scenes, samples.groups)
        )
        counts = [sum(int(fold.scored.sum()) for fold in folds) for folds in (by_scenes, by_pictures)]
        return by_scenes if 2 * counts[0] >= counts[1] else by_pictures
