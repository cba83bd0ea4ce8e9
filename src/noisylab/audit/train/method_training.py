"""Training by a method in the training loop, and then by plain cross-entropy to compare it with."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from noisylab.audit.train.fitted import BySplit, Fitted, likeliest
from noisylab.audit.train.learners import Learner, build_classifier
from noisylab.audit.train.photo_run import PhotoRun
from noisylab.audit.train.voting import Voters
from noisylab.classifier.calibration import fit_temperature
from noisylab.classifier.model import Classifier
from noisylab.errors import NoisylabError, abbreviate
from noisylab.methods.contract import Method
from noisylab.pipeline.keys.fingerprints import Code
from noisylab.training.loop import Trainer
from noisylab.utils.text import duration

BASELINE = "ce"
FEW_KEPT = 0.2


class MethodTraining:
    baseline = "plain cross-entropy"

    def __init__(
        self,
        name: str,
        methods: Mapping[str, type[Method]],
        code: Code,
        learner: Learner,
        epochs: int | None,
        seed: int,
        compare: bool,
    ) -> None:
        splits, recipe = learner.splits, learner.recipe(len(learner.splits.train), epochs)
        self.name, self.learnt, self.epochs = name, splits.train, recipe.epochs
        self._learner, self._compare, self._reporter = learner, compare, learner.scanner.reporter
        self._runs = [PhotoRun(name, methods[name], code, learner, splits.train, recipe, seed)]
        if compare and (name != BASELINE or len(splits.suspects)):
            self._runs.append(
                PhotoRun(self.baseline, methods[BASELINE], code, learner, splits.unscreened, recipe, seed)
            )
        self.keys = [run.key for run in self._runs]
        self.corrections = [correction for run in self._runs for correction in run.corrections]

    def fit(self, checkpoints: Path, save_early: Callable[[Classifier], None]) -> Fitted:
        """`save_early` gets the model before the comparison is trained."""
        learner, runs, reporter = self._learner, self._runs, self._reporter
        what = "Training the head of" if learner.head_only else "Fine-tuning"
        reporter.say(f"{what} {learner.backbone.name} by {self.name} on {len(self.learnt):,} images.")
        feeds = {role: learner.feed(samples) for role, samples in learner.splits.held.items() if len(samples)}
        trainers = [run.trainer(feeds.get("validation")) for run in runs]
        reporter.say(
            f"That takes about {duration(self._seconds(trainers))} in all on this {learner.device.type.upper()}."
        )
        if (voters := runs[0].train(trainers[0], checkpoints)) is None:
            raise NoisylabError(f"{self.name} diverged, so no model was saved. Try another --method.")
        self._warn(trainers[0])
        chances = {role: voters.probabilities(feed) for role, feed in feeds.items()}
        classifier, predicted = self._classifier(voters, chances), likeliest(chances)
        if len(runs) == 1:
            return Fitted(classifier, predicted, predicted if self._compare else {})
        save_early(classifier)
        if (plain := runs[1].train(trainers[1], checkpoints)) is None:
            reporter.warn(f"{runs[1].title} diverged, so there is no comparison.")
            return Fitted(classifier, predicted, {})
        return Fitted(classifier, predicted, {role: plain.probabilities(one).argmax(1) for role, one in feeds.items()})

    def _classifier(self, voters: Voters, chances: BySplit) -> Classifier:
        learner, temperature = self._learner, self._learner.temperature
        if "validation" in chances:
            validation = learner.splits.held["validation"]
            rows = np.unique(validation.groups, return_index=True)[1]
            temperature = fit_temperature(chances["validation"][rows], validation.labels[rows], temperature)
        return build_classifier(
            learner.scanner,
            learner.classes,
            self.learnt,
            voters.networks,
            head_only=learner.head_only,
            temperature=temperature,
            combine=voters.combine,
            embedding=learner.embedding,
        )

    def _seconds(self, trainers: list[Trainer]) -> float:
        passes = sum(run.passes(trainer) for run, trainer in zip(self._runs, trainers, strict=True))
        # Evaluation and the methods' own passes add about a quarter.
        return 1.25 * passes * self._learner.seconds_per_sample(self.learnt, trainers[0].recipe)

    def _warn(self, trainer: Trainer) -> None:
        self._reporter.warnings += trainer.progress.warnings  # The loop has logged these.
        shares = zip(self._learner.classes, trainer.progress.history[-1]["kept_by_class"] or (), strict=False)
        if few := [name for name, kept in shares if kept is not None and kept < FEW_KEPT]:
            self._reporter.warn(
                f"The method trusted few labels of {abbreviate(few)}. Review them, or try another --method."
            )
