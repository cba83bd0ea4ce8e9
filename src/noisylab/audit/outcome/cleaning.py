"""`noisylab clean`: writing the photos that an audit and its decisions keep, as a list, a folder or shards."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from noisylab.audit.outcome.cleaned_folder import can_link, fill_folder, is_filled, places_in_folder
from noisylab.audit.outcome.cleaned_shards import write_shards
from noisylab.audit.outcome.own_list import OwnList
from noisylab.audit.outcome.rules import Outcome, outcomes
from noisylab.audit.outcome.staleness import Audited
from noisylab.audit.outcome.wording import explain, require_training_photos, surprises
from noisylab.audit.record import NAME, Photo
from noisylab.datasets.user.decisions import DROPPED, Decisions
from noisylab.errors import NoisylabError, abbreviate
from noisylab.outputs import Output, refuse_class_folder
from noisylab.utils import notebook
from noisylab.utils.file_names import lies_in
from noisylab.utils.progress import Reporter
from noisylab.utils.spreadsheets import csv_text, path_cell, rejected_csv, text_cell

_KINDS = {
    "dropped": "dropped",
    "label": "suspect labels",
    "image": "suspect images",
    "duplicate": "copies",
    "held_out_duplicate": "copies",
    "held_out_group": "groups across splits",
}
"""The keys of `Cleaned.counts`, by the outcome's reason."""
_LIST_SUFFIXES = ".csv", ".txt", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx"


@dataclass(frozen=True)
class CleanOptions:
    decisions: Path | None
    keep_suspects: bool
    copy: bool
    images: Path | None
    encoding: str | None
    shards: bool = False
    keep_columns: bool = False


@dataclass(frozen=True)
class Cleaned:
    """What `clean` kept, and what it left out."""

    labels: dict[str, str]
    """The label of each image that is kept, by its path in the audited folder."""
    relabelled: int
    """The number of kept images whose label has changed."""
    left_out: list[tuple[str, str]]
    """The path of each other file, with the reason why it is left out."""
    counts: dict[str, int]
    """The number of files that are left out for each reason that occurs: `dropped`, `suspect labels`, `suspect images`,
    `copies` (the duplicates), `groups across splits` and `not usable`."""
    report: Path
    """The path of the CSV file that lists `left_out`."""
    warnings: list[str]
    """The warnings of this call, also under `quiet`."""

    def __repr__(self) -> str:
        return f"<Cleaned set of {len(self.labels):,} images, with {len(self.left_out):,} left out>"

    def _repr_html_(self) -> str:
        totals = [("Kept", len(self.labels)), ("Relabelled", self.relabelled), ("Left out", len(self.left_out))]
        kinds = [(f"Left out: {kind}", count) for kind, count in self.counts.items()]
        return notebook.section(
            notebook.facts("Cleaned set", totals + kinds),
            notebook.table("Left out", ("Path", "Reason"), self.left_out, len(self.left_out)),
            notebook.paragraphs(self.warnings),
        )


def run_cleaning(folder: Path, out: Path, options: CleanOptions, reporter: Reporter) -> Cleaned:
    audited = Audited(folder, options.images)
    with audited.inputs.photos.in_messages():
        return _clean(audited, out, options, reporter)


def _clean(audited: Audited, out: Path, options: CleanOptions, reporter: Reporter) -> Cleaned:
    record, copy = audited.record, options.copy or audited.is_packed  # A link into the cache would not last.
    out = Path(os.path.normpath(out.absolute())) if out.name in ("", "..") else out
    as_list = _is_list(out, audited.root, options)
    stem, given = out.stem if as_list else out.name, {photo.path: photo.label for photo in record.photos}
    report = out.with_name(f"{stem}.left_out.csv")
    refuse_class_folder(out, audited.root, given, record.classes)
    output = Output(
        "clean", out.parent, [out.name] * as_list + [report.name], _inputs(audited, options), reporter, stem
    )

    decisions = audited.decisions(options.decisions, options.encoding, reporter.warn)
    if options.decisions is None and (saved := audited.unused_decisions()):
        reporter.warn(f"{saved} is not used. To apply its decisions, give it as --decisions.")
    results = outcomes(record.photos, decisions.photos, decisions.renames, options.keep_suspects)
    kept = _kept(record.photos, results, decisions)
    labels = {photo.path: photo.label for photo in kept}
    places = {} if as_list or options.shards else places_in_folder(kept)
    output.require_writable()
    if places and not copy and not can_link(out.resolve().parent):
        copy = True
        reporter.say(f"This system or disk does not let you make links, so {out} gets copies of the photos.")
    is_there = bool(places) and is_filled(out, audited.root, places, copy)
    _require_unchanged(audited, kept, decisions, reporter)
    _warn(audited, results, decisions, reporter)

    left_out = sorted([*record.rejected, *explain(record.photos, results, decisions.photos).items()])
    files: dict[str, str | bytes] = {report.name: rejected_csv(left_out)}
    if options.keep_columns:
        changes = {path: (given[path], label) for path, label in labels.items()}
        files[out.name] = _own_list(audited, out).corrected(changes, decisions.renames)
    elif as_list:
        files[out.name] = _list_text(kept)
    elif options.shards:
        write_shards(out, audited.root, kept)
    elif not is_there:
        fill_folder(out, audited.root, places, copy)
        if any(photo.group or photo.true_label for photo in kept):
            reporter.warn("A folder cannot hold your groups and true labels. A list keeps them.")
    output.write(files)
    counts = Counter("dropped" if why == DROPPED else "not usable" for _, why in record.rejected)
    counts.update(_KINDS[one.reason] for one in results if not one.kept)
    relabelled = sum(label != given[path] for path, label in labels.items())
    return Cleaned(labels, relabelled, left_out, dict(counts), report, reporter.warnings)


def _is_list(out: Path, root: Path, options: CleanOptions) -> bool:
    """Whether `out` names a list, and not a folder. It raises if that does not fit the options."""
    suffix = out.suffix.lower()
    if sum(map(bool, (options.copy, options.shards, options.keep_columns))) > 1:
        raise NoisylabError("give only one of --copy, --shards and --keep-columns.")
    if options.keep_columns or suffix in _LIST_SUFFIXES:
        if not options.keep_columns and suffix != ".csv":
            raise NoisylabError(f"a cleaned list is written as CSV. Give --out {out.with_suffix('.csv')}.")
        if options.copy or options.shards or out.is_dir():
            raise NoisylabError(f"{out} names a list. For a folder, give --out a name that does not end in .csv.")
        return True
    if suffix == ".tar":
        raise NoisylabError(f"shards are written into a folder. Give --shards --out {out.with_suffix('')}.")
    if lies_in(out, root):
        raise NoisylabError(f"{out} lies among the photos, where it would be read as a class. Choose another --out.")
    return False


def _inputs(audited: Audited, options: CleanOptions) -> list[Path | None]:
    """The files that the audit read or wrote, and the decisions."""
    own: list[str | Path] = [
        NAME,
        "issues.csv",
        "rejected.csv",
        *(one for places in audited.record.inputs.values() for one in places),
    ]
    found = audited.find("labels"), audited.find("test_labels"), audited.find("decisions"), *audited.inputs.photos.files
    return [options.decisions, *found, *map(audited.folder.joinpath, own)]


def _kept(photos: Sequence[Photo], results: Sequence[Outcome], decisions: Decisions) -> list[Photo]:
    """Under their final labels, in the order of their paths."""
    require_training_photos(photos, results)
    kept = [
        photo._replace(label=one.label, true_label=decisions.renamed(photo.true_label))
        for photo, one in zip(photos, results, strict=True)
        if one.kept
    ]
    if not kept:
        raise NoisylabError("no photo is left, since the decisions drop them all.")
    return sorted(kept)


def _require_unchanged(audited: Audited, kept: list[Photo], decisions: Decisions, reporter: Reporter) -> None:
    audited.require_same_photos({photo.path for photo in kept}, decisions.dropped)
    audited.require_same_listing(reporter.warn)


def _warn(audited: Audited, results: Sequence[Outcome], decisions: Decisions, reporter: Reporter) -> None:
    record = audited.record
    if record.format == 1:
        reporter.warn(
            "An earlier release made this audit, so every flagged photo that you have not decided on is left out. "
            "After a new audit, only the nearly certain findings are."
        )
    reporter.warn(*surprises(record.photos, results, decisions.photos))
    if gone := sorted(
        {decisions.renamed(one.label) for one in record.photos} - {one.label for one in results if one.kept}
    ):
        reporter.warn(f"Classes with no photo left: {abbreviate(gone, 20)}.")


def _own_list(audited: Audited, out: Path) -> OwnList:
    if (file := audited.find("labels")) is None:
        raise NoisylabError(
            "--keep-columns copies the list that the audit was given as --labels, but the audit had no such list,"
            " or it cannot be found."
        )
    return OwnList(file, out, audited.root, audited.reading)


def _list_text(photos: list[Photo]) -> str:
    columns = [name for name in ("label", "split", "group", "true_label") if any(getattr(one, name) for one in photos)]
    rows = ([path_cell(photo.path), *(text_cell(getattr(photo, name)) for name in columns)] for photo in photos)
    return csv_text(["path", *columns], rows)
