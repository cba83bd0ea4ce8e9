"""`noisylab train` from start to finish: the chosen method, then plain cross-entropy to compare it with."""

import json
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from noisylab import __version__
from noisylab.audit.inputs import METHOD, Inputs
from noisylab.audit.output_folder import CHECKPOINTS, keep_out_of_git, lock_output_dir, remove_checkpoints
from noisylab.audit.scan.scanner import open_scanner
from noisylab.audit.train.learners import HeadLearner, NetworkLearner
from noisylab.audit.train.photo_run import PhotoRun
from noisylab.audit.train.samples import Samples, find_suspects, read_lists, split_samples
from noisylab.audit.train.voting import find_voters
from noisylab.audit.truth import left_out_by_truth
from noisylab.classifier.calibration import fit_temperature
from noisylab.classifier.model import CARD, WEIGHTS, read_card
from noisylab.classifier.model import FORMAT as CARD_FORMAT
from noisylab.errors import DamagedError, NoisylabError, abbreviate
from noisylab.migrations.model_reference import upgraded_files
from noisylab.outputs import Output, refuse_class_folder
from noisylab.pipeline.keys.corrections import PREFIX
from noisylab.pipeline.store.workspace import Workspace
from noisylab.plugins.by_name import methods_with
from noisylab.training.device import describe, find_device
from noisylab.training.loop import Trainer
from noisylab.utils.files import json_text, read_json, read_versioned
from noisylab.utils.progress import Reporter
from noisylab.utils.spreadsheets import csv_text, path_cell, rejected_csv, text_cell
from noisylab.utils.text import duration

FORMAT = 1
SUMMARY, SPLIT, REJECTED = "training.json", "split.csv", "rejected.csv"
WRITTEN = WEIGHTS, CARD, SPLIT, REJECTED, SUMMARY
BASELINE = "ce"
FEW_KEPT = 0.2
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
    """Accuracies are percentages, by `validation` and `test` where there are such images."""

    method: str
    head_only: bool
    classes: list[str]
    images: dict[str, int]
    """How many went to `train`, `suspect` (left out), `validation` and `test`."""
    accuracy: dict[str, float]
    cross_entropy: dict[str, float]
    """The same for plain cross-entropy on all training images. Empty if it was not run."""
    warnings: list[str]
    difference: dict[str, dict[str, float]]
    """`accuracy` less `cross_entropy`: its `points`, and the `low` and `high` ends of its 95 % interval."""


def run_training(
    inputs: Inputs, test_labels: Path | None, choices: TrainOptions, out: Path, reporter: Reporter
) -> Training:
    if choices.plugins and choices.method is None:
        raise NoisylabError("--plugin only loads a method. Give its name as --method.")
    name, device = choices.method or METHOD, find_device(warn=reporter.warn)
    methods, code = methods_with(name, choices.plugins, Workspace.here())
    use_suspects = choices.method is not None if choices.use_suspects is None else choices.use_suspects
    labelled, test = read_lists(inputs, test_labels, out, reporter)
    refuse_class_folder(out, inputs.images, [*labelled.listing.paths, *test], labelled.classes)
    _refuse_later_formats(out)
    read = *inputs.files, test_labels, Path(inputs.backbone_name, WEIGHTS)  # The backbone may be a folder.
    with lock_output_dir("train", out, WRITTEN, read, reporter) as output, ExitStack() as stack:
        scanner = stack.enter_context(open_scanner(inputs, reporter))
        keep_out_of_git(out, (SPLIT, REJECTED, SUMMARY, CHECKPOINTS), reporter)
        head_only = choices.head_only
        if head_only is None:
            head_only = device.type == "cpu" or scanner.backbone.is_transformer
        splits = split_samples(labelled, test, scanner, choices.seed, inputs.mirror)
        learner = (HeadLearner if head_only else NetworkLearner)(scanner, splits, device, inputs.mirror)
        train, recipe = splits.train, learner.recipe(len(splits.train), choices.epochs)
        runs = [PhotoRun(name, methods[name], code, learner, train, recipe, choices.seed)]
        suspect = np.zeros(len(train), bool)
        if not use_suspects:
            suspect = find_suspects(train, labelled, scanner, out / CHECKPOINTS, runs[0].changes)
            runs[0].samples = train[~suspect]
        if not use_suspects and (line := left_out_by_truth(train.paths, suspect, labelled)):
            reporter.say(line)
        if choices.compare and (name != BASELINE or suspect.any()):
            runs.append(PhotoRun("plain cross-entropy", methods[BASELINE], code, learner, train, recipe, choices.seed))
        keys = [run.key for run in runs]
        parts = {"train": runs[0].samples, "suspect": train[suspect], **splits.held}
        files: Files = {SPLIT: _split_csv(parts, splits.classes), REJECTED: rejected_csv(splits.rejected)}
        if result := _finished(out, keys):
            reporter.say(f"{out} already holds this model.")  # Its lists are renewed: the photos may have new names.
            if upgraded := upgraded_files(out, scanner.reader.value_range):
                reporter.say("Its training photos' features are replaced by the means of groups of them.")
                summary = read_json(out / SUMMARY) | {"sha256": json.loads(upgraded[CARD])["sha256"]}
                files |= upgraded | {SUMMARY: json_text(summary)}
        else:
            what = "the head" if head_only else "all"
            reporter.say(f"Training {what} of {scanner.backbone.name} by {name} on {len(runs[0].samples):,} images.")
            hits = _train_all(runs, out, output, files, reporter)
            counts = {role: len(samples) for role, samples in parts.items()}
            own, plain = ({role: 100 * int(one.sum()) / len(one) for role, one in hits[at].items()} for at in (0, -1))
            gains = {
                role: paired_difference(hits[0][role], hits[1][role], splits.held[role].groups)
                for role in (plain if len(runs) > 1 else ())
            }
            plain = plain if choices.compare else {}
            result = Training(name, head_only, splits.classes, counts, own, plain, reporter.warnings, gains)
            about = {"format": FORMAT, "keys": keys, "sha256": json.loads(files[CARD])["sha256"]}
            about |= {"version": __version__, "device": describe(device), "seed": choices.seed, "epochs": recipe.epochs}
            about["identity"] = {PREFIX + correction: True for run in runs for correction in run.corrections}
            files[SUMMARY] = json_text(asdict(result) | about)
        output.write(files)
        remove_checkpoints(out)
    return result


def _refuse_later_formats(out: Path) -> None:
    for name, newest in ((CARD, CARD_FORMAT), (SUMMARY, FORMAT)):
        with suppress(DamagedError, OSError):
            read_versioned(out / name, newest)


def _finished(out: Path, keys: list[str]) -> Training | None:
    with suppress(NoisylabError, KeyError, TypeError):
        stored = read_json(out / SUMMARY)
        if (stored["format"], stored["keys"], stored["sha256"]) == (FORMAT, keys, read_card(out).sha256):
            return Training(**{name: stored[name] for name in Training.__annotations__})
    return None


def _train_all(
    runs: list[PhotoRun], out: Path, output: Output, files: Files, reporter: Reporter
) -> list[dict[str, np.ndarray]]:
    """Adds the first run's model to `files`. Gives for each run and held-out set which labels it predicts."""
    first, learner = runs[0], runs[0].learner
    feeds = {role: learner.feed(samples) for role, samples in learner.splits.held.items() if len(samples)}
    trainers = [run.trainer(feeds.get("validation")) for run in runs]
    networks = [len(find_voters(trainer, run.title).networks) for run, trainer in zip(runs, trainers, strict=True)]
    work = sum(len(one.schedule) * len(one.data.train) * count for one, count in zip(trainers, networks, strict=True))
    # Evaluation and the methods' own passes add about a quarter.
    seconds = 1.25 * work * learner.seconds_per_sample(first.samples, trainers[0].recipe)
    reporter.say(f"That takes about {duration(seconds)} in all on this {learner.device.type.upper()}.")
    labels, hits = {role: learner.splits.held[role].labels for role in feeds}, list[dict[str, np.ndarray]]()
    for run, trainer in zip(runs, trainers, strict=True):
        _train(trainer, run.title, out / CHECKPOINTS / run.key, reporter)
        if trainer.progress.diverged:
            if run is first:
                raise NoisylabError(f"{run.title} diverged, so no model was saved. Try another --method.")
            reporter.warn(f"{run.title} diverged, so there is no comparison.")
            return [*hits, {}]
        voters = find_voters(trainer, run.title)
        chances = {role: voters.probabilities(feed) for role, feed in feeds.items()}
        hits.append({role: chances[role].argmax(1) == labels[role] for role in feeds})
        if run is first:
            _warn(trainer, learner.classes, reporter)
            temperature = learner.temperature
            if "validation" in feeds:
                rows = np.unique(learner.splits.held["validation"].groups, return_index=True)[1]
                temperature = fit_temperature(chances["validation"][rows], labels["validation"][rows], temperature)
            files |= learner.classifier(*voters, temperature, run.samples).to_files()
            if len(runs) > 1 and not any((out / name).exists() for name in WRITTEN):
                output.write(files)  # With no earlier model to lose, this one need not wait for the comparison.
    return hits


def _train(trainer: Trainer, title: str, checkpoint: Path, reporter: Reporter) -> None:
    if checkpoint.exists():
        reporter.say(f"Resuming {title} from its checkpoint.")
    with reporter.bar(f"Epochs of {title}", len(trainer.schedule)) as update:
        trainer.run(checkpoint, lambda record: update(record["epoch"] + 1))


def _warn(trainer: Trainer, classes: list[str], reporter: Reporter) -> None:
    reporter.warnings += trainer.progress.warnings  # The loop has logged these.
    shares = trainer.progress.history[-1]["kept_by_class"] or ()
    if few := [name for name, kept in zip(classes, shares, strict=False) if kept is not None and kept < FEW_KEPT]:
        reporter.warn(f"The method trusted few labels of {abbreviate(few)}. Review them, or try another --method.")


def _split_csv(parts: dict[str, Samples], classes: list[str]) -> str:
    rows = sorted(
        (name, classes[label], role)
        for role, samples in parts.items()
        for name, label in zip(samples.paths, samples.labels, strict=True)
    )
    cells = ((path_cell(name), text_cell(label), role) for name, label, role in rows)
    return csv_text(("path", "label", "split"), cells)


def paired_difference(hits: np.ndarray, other_hits: np.ndarray, groups: np.ndarray) -> dict[str, float]:
    """Between two models' accuracies on the same images, in points.

    The 95 % interval is Agresti and Min's, which stays sound when the models seldom disagree.
    Copies, which share a number in `groups`, are no further evidence: the counts shrink to Kish's effective size.
    """
    worth = len(hits) / float(np.square(np.bincount(groups)).sum())
    wins, losses = worth * int((hits & ~other_hits).sum()), worth * int((~hits & other_hits).sum())
    count = worth * len(hits) + 2
    centre = (wins - losses) / count
    margin = 1.96 * (wins + losses + 1 - count * centre**2) ** 0.5 / count
    figures = {
        "points": (wins - losses) / (count - 2),
        "low": max(-1, centre - margin),
        "high": min(1, centre + margin),
    }
    return {name: 100 * share for name, share in figures.items()}
