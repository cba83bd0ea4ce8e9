"""`noisylab train` from start to finish: the samples, the model, its results and its files."""

import json
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from noisylab import __version__
from noisylab.audit.inputs import METHOD, Inputs
from noisylab.audit.output_folder import CHECKPOINTS, keep_out_of_git, lock_output_dir, remove_checkpoints
from noisylab.audit.photos import list_labelled
from noisylab.audit.scan.scanner import open_scanner
from noisylab.audit.train.fine_tuning import FineTuning
from noisylab.audit.train.fitted import Fitted
from noisylab.audit.train.head_training import HeadTraining
from noisylab.audit.train.learners import HeadLearner, NetworkLearner
from noisylab.audit.train.method_training import MethodTraining
from noisylab.audit.train.patch_learners import patch_learner
from noisylab.audit.train.photo_run import code_changes
from noisylab.audit.train.samples import Samples, Splits, split_samples
from noisylab.audit.train.suspects import Screening
from noisylab.audit.truth import left_out_by_truth
from noisylab.classifier.metrics import compute_metrics, paired_difference
from noisylab.classifier.model import CARD, WEIGHTS, Classifier, read_card
from noisylab.classifier.model import FORMAT as CARD_FORMAT
from noisylab.classifier.trained_on import TRAINED_ON, TrainedOn, WeightsFile
from noisylab.errors import DamagedError, NoisylabError
from noisylab.migrations.model_reference import upgraded_files
from noisylab.outputs import refuse_class_folder
from noisylab.pipeline.keys.corrections import PREFIX
from noisylab.pipeline.store.workspace import Workspace
from noisylab.plugins.by_name import methods_with
from noisylab.training.device import describe, find_device
from noisylab.utils import notebook
from noisylab.utils.files import json_text, read_json, read_versioned
from noisylab.utils.progress import Reporter
from noisylab.utils.spreadsheets import csv_text, path_cell, rejected_csv, text_cell

FORMAT = 1
SUMMARY, SPLIT, REJECTED = "training.json", "split.csv", "rejected.csv"
PRIVATE = SPLIT, REJECTED, TRAINED_ON, SUMMARY
"""The files that can name the photos."""
WRITTEN = WEIGHTS, CARD, *PRIVATE
FINE_TUNING_METHOD = "ce"
Plan = HeadTraining | FineTuning | MethodTraining
Files = dict[str, str | bytes]


@dataclass(frozen=True)
class TrainOptions:
    method: str | None
    head_only: bool | None
    use_suspects: bool | None
    compare: bool
    epochs: int | None
    seed: int
    plugins: list[str]


@dataclass(frozen=True)
class Training:
    """The results of `train`. Accuracies and recalls are in percent."""

    method: str
    """The name of the method that trained the model."""
    head_only: bool
    """Whether the model is only a head on frozen features."""
    classes: list[str]
    """The names of the model's classes."""
    images: dict[str, int]
    """The number of images under each of the keys `train`, `suspect` (left out), `validation` and `test`."""
    accuracy: dict[str, float]
    """The model's accuracy under the keys `validation` and `test`, where there are such images."""
    cross_entropy: dict[str, float]
    """The same for the `baseline`, which learns from all training images. It is empty if no baseline was trained."""
    warnings: list[str]
    """The warnings of this call, also under `quiet`."""
    difference: dict[str, dict[str, float]]
    """For each split, `accuracy` minus `cross_entropy` in `points`, and the `low` and `high` end of a 95 % interval."""
    baseline: str = "plain cross-entropy"
    """The name of the plain baseline that the model is compared with."""
    balanced_accuracy: dict[str, float] = field(default_factory=dict)
    """The mean of the classes' recalls for each split, and for `cross-validation` if that chose the model."""
    recall: dict[str, dict[str, float]] = field(default_factory=dict)
    """The recall of each class, under the same keys as `balanced_accuracy`."""
    parts: dict[str, dict[str, float]] = field(default_factory=dict)
    """After fine-tuning: the balanced accuracies of the `frozen head` alone, and of the `patch head` or `fine-tuned
    network` alone."""
    heads: list[dict[str, float]] = field(default_factory=list)
    """The heads that were tried, best first. Each has its settings `c`, `noise_rate`, `ridge` and `ridge_weight`, and
    its `loss` on held-out labels."""
    refitted: bool = False
    """Whether the stored model has also learnt the validation images, after they were scored."""

    def _repr_html_(self) -> str:
        rows = [("Trained on", self.images["train"]), ("Suspects left out", self.images["suspect"])]
        scores = [(f"{split.capitalize()} accuracy", f"{own:.1f} %") for split, own in self.accuracy.items()]
        for split, gain in self.difference.items():
            text = "{points:+.1f} points ({low:+.1f} to {high:+.1f})".format(**gain)
            scores.append((f"Difference from {self.baseline}, {split}", text))
        scores += [(f"Balanced accuracy, {split}", f"{own:.1f} %") for split, own in self.balanced_accuracy.items()]
        columns = self.recall.values()
        names = sorted(set().union(*columns), key=lambda name: (min(own.get(name, 100) for own in columns), name))
        recalls = ([name, *(f"{own[name]:.1f} %" if name in own else "" for own in columns)] for name in names)
        return notebook.section(
            notebook.facts(f"Training by {self.method}", [*rows, *scores]),
            notebook.table("Recall, lowest first", ("Class", *self.recall), recalls, len(names)),
            notebook.paragraphs(self.warnings),
        )


def run_training(inputs: Inputs, choices: TrainOptions, out: Path, reporter: Reporter) -> Training:
    if choices.plugins and choices.method is None:
        raise NoisylabError("--plugin only loads a method. Give its name as --method.")
    device = find_device(warn=reporter.warn)
    methods, code = methods_with(choices.method or METHOD, choices.plugins, Workspace.here())
    use_suspects = choices.method is not None if choices.use_suspects is None else choices.use_suspects
    labelled = list_labelled(inputs, out, reporter)
    refuse_class_folder(out, inputs.images, labelled.listing.paths, labelled.classes)
    _refuse_later_formats(out)
    read = *inputs.files, Path(inputs.backbone_name, WEIGHTS)  # The backbone may be a folder.
    with lock_output_dir("train", out, WRITTEN, read, reporter) as output, ExitStack() as stack:
        scanner = stack.enter_context(open_scanner(inputs, reporter))
        keep_out_of_git(out, (*PRIVATE, CHECKPOINTS), reporter)
        head_only = choices.head_only is not False
        edited, corrections = code_changes(code)
        screening = Screening(use_suspects, out / CHECKPOINTS, (*edited, *corrections))
        with inputs.photos.in_messages():
            splits = split_samples(labelled, scanner, choices.seed, inputs.mirror, screening)
        if not use_suspects:
            screened = splits.train + splits.suspects
            suspect = np.arange(len(screened)) >= len(splits.train)
            if line := left_out_by_truth(screened.paths, suspect, labelled):
                reporter.say(line)
        plan: Plan
        if choices.method is None and (choices.epochs is None or not head_only):
            plan = head = HeadTraining(scanner, splits, device, code, choices.seed, choices.compare)
            if not head_only:
                patches = patch_learner(scanner, splits, device, inputs.mirror)
                plan = FineTuning(methods[FINE_TUNING_METHOD], code, patches, choices.epochs, choices.seed, head)
        else:
            learner = (HeadLearner if head_only else NetworkLearner)(scanner, splits, device, inputs.mirror)
            name = choices.method or METHOD
            plan = MethodTraining(name, methods, code, learner, choices.epochs, choices.seed, choices.compare)
        files: Files = {SPLIT: _split_csv(splits), REJECTED: rejected_csv(splits.rejected)}

        def with_model(model: Files) -> Files:
            checksum = json.loads(model[CARD])["sha256"] if model else read_card(out).sha256
            weights = WeightsFile(path=str(scanner.backbone.weights.absolute()), sha256=scanner.backbone.digest)
            root = str(scanner.root.absolute())
            labels = {
                path: splits.classes[one] for path, one in zip(plan.learnt.paths, plan.learnt.labels, strict=True)
            }
            seen = TrainedOn(
                model_sha256=checksum,
                root=root,
                digests=plan.learnt.files,
                backbone=weights,
                labels=labels,
                mirror=inputs.mirror,
            )
            return files | model | {TRAINED_ON: seen.text()}

        def save_early(classifier: Classifier) -> None:
            """With no earlier model to lose, this one need not wait for the comparison."""
            if not any((out / name).exists() for name in WRITTEN):
                output.write(with_model(classifier.to_files()))

        if result := _finished(out, plan.keys):
            reporter.say(f"{out} already holds this model.")  # Its lists are renewed: the photos may have new names.
            if model := upgraded_files(out, scanner.reader.value_range):
                reporter.say(
                    "The model held the features of single training photos. It now holds only the means of groups of"
                    " them."
                )
                files[SUMMARY] = json_text(read_json(out / SUMMARY) | {"sha256": json.loads(model[CARD])["sha256"]})
        else:
            fitted = plan.fit(out / CHECKPOINTS, save_early)
            model, result = fitted.classifier.to_files(), _results(plan, fitted, splits, reporter)
            about = {"format": FORMAT, "keys": plan.keys, "sha256": json.loads(model[CARD])["sha256"]}
            about |= {"version": __version__, "device": describe(device), "seed": choices.seed, "epochs": plan.epochs}
            about["identity"] = {PREFIX + correction: True for correction in plan.corrections}
            files[SUMMARY] = json_text(asdict(result) | about)
        output.write(with_model(model))
        remove_checkpoints(out)
    return result


def _results(plan: Plan, fitted: Fitted, splits: Splits, reporter: Reporter) -> Training:
    def accuracies(predicted: dict[str, np.ndarray]) -> dict[str, float]:
        return {role: 100 * int(hits(role, one).sum()) / len(one) for role, one in predicted.items()}

    def hits(role: str, predicted: np.ndarray) -> np.ndarray:
        return predicted == splits.held[role].labels

    def recalls(samples: Samples, predicted: np.ndarray) -> dict[str, float]:
        found = compute_metrics(splits.classes, samples.labels, predicted, samples.groups).recall
        return {name: 100 * share for name, share in found.items()}

    def balanced(recall: dict[str, float]) -> float:
        return float(np.mean(list(recall.values())))

    recall = {} if fitted.cross_validated is None else {"cross-validation": recalls(*fitted.cross_validated)}
    recall |= {role: recalls(splits.held[role], predicted) for role, predicted in fitted.predicted.items()}
    is_own_baseline = fitted.baseline is fitted.predicted
    return Training(
        method=plan.name,
        head_only=fitted.classifier.card.head_only,
        classes=splits.classes,
        images={role: len(samples) for role, samples in _parts(splits).items()},
        accuracy=accuracies(fitted.predicted),
        cross_entropy=accuracies(fitted.baseline),
        warnings=reporter.warnings,
        difference={
            role: paired_difference(hits(role, fitted.predicted[role]), hits(role, plain), splits.held[role].groups)
            for role, plain in ({} if is_own_baseline else fitted.baseline).items()
        },
        baseline=plan.baseline,
        balanced_accuracy={role: balanced(own) for role, own in recall.items()},
        recall=recall,
        parts={
            part: {role: balanced(recalls(splits.held[role], one)) for role, one in predicted.items()}
            for part, predicted in fitted.parts.items()
        },
        heads=fitted.heads,
        refitted=len(plan.learnt) > len(splits.train),
    )


def _refuse_later_formats(out: Path) -> None:
    for name, newest in ((CARD, CARD_FORMAT), (SUMMARY, FORMAT)):
        with suppress(DamagedError, OSError):
            read_versioned(out / name, newest)


def _finished(out: Path, keys: list[str]) -> Training | None:
    with suppress(NoisylabError, KeyError, TypeError):
        stored = read_json(out / SUMMARY)
        if (stored["format"], stored["keys"], stored["sha256"]) == (FORMAT, keys, read_card(out).sha256):
            return Training(**{name: stored[name] for name in Training.__annotations__ if name in stored})
    return None


def _parts(splits: Splits) -> dict[str, Samples]:
    return {"train": splits.train, "suspect": splits.suspects, **splits.held}


def _split_csv(splits: Splits) -> str:
    rows = sorted(
        (name, splits.classes[label], role)
        for role, samples in _parts(splits).items()
        for name, label in zip(samples.paths, samples.labels, strict=True)
    )
    cells = ((path_cell(name), text_cell(label), role) for name, label, role in rows)
    return csv_text(("path", "label", "split"), cells)
