"""`noisylab clean`: which photos are left after an audit and its decisions, and writing them as a list or a folder."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from noisylab.audit.auditing import WRITTEN
from noisylab.audit.outcome.cleaned_folder import fill_folder, is_filled, places_in_folder
from noisylab.audit.record import Photo, Record, read_record
from noisylab.datasets.user.decisions import DROPPED, Decision, applied, decide
from noisylab.datasets.user.leakage import RANKS, find_leaks
from noisylab.errors import NoisylabError, abbreviate
from noisylab.outputs import Output, refuse_class_folder
from noisylab.utils.files import digest_file
from noisylab.utils.progress import Reporter
from noisylab.utils.spreadsheets import csv_text, path_cell, rejected_csv, text_cell

_HELD_OUT = ("test", "validation")
"""The audit flags the photos that a model gets wrong, so a score without them would be too high."""


@dataclass(frozen=True)
class CleanOptions:
    decisions: Path | None
    keep_suspects: bool
    copy: bool
    images: Path | None
    encoding: str | None


@dataclass(frozen=True)
class Cleaned:
    labels: dict[str, str]
    """Of the photos that are left, by their paths in the audited folder."""
    relabelled: int
    left_out: list[tuple[str, str]]
    """(path, reason)."""
    counts: dict[str, int]
    """Of `left_out`, by the kind of reason."""
    report: Path


def run_cleaning(audited: Path, out: Path, wishes: CleanOptions, reporter: Reporter) -> Cleaned:
    record, as_list = read_record(audited), out.suffix.lower() == ".csv"
    root, out = (
        wishes.images or record.images,
        Path(os.path.normpath(out.absolute())) if out.name in ("", "..") else out,
    )
    stem, given = out.stem if as_list else out.name, {photo.path: photo.label for photo in record.photos}
    report = out.with_name(f"{stem}.left_out.csv")
    _check_out(out, as_list, root, wishes.copy)
    refuse_class_folder(out, root, given, record.classes)
    inputs = [wishes.decisions, *map(audited.joinpath, WRITTEN), *map(audited.joinpath, record.inputs)]
    output = Output("clean", out.parent, [out.name] * as_list + [report.name], inputs, reporter, stem)
    decided = {path: decision for path, decision in record.decisions.items() if path in given}
    if wishes.decisions:
        earlier = dict.fromkeys(record.decisions, "") | given  # The page's file repeats what was dropped before.
        decided |= decide(wishes.decisions, root, record.classes, earlier, wishes.encoding, reporter.warn)
    if lost := [path for path, decision in decided.items() if path not in given and decision.action != "drop"]:
        reporter.warn(f"These were not audited, so they stay out until you audit again: {abbreviate(lost)}.")
    labels = applied(given, decided)[0]
    kept, left_out = _choose(record, decided, wishes.keep_suspects)
    if not kept:
        raise NoisylabError("no photo is left. Keep some in the decisions, or say --keep-suspects.")
    places = {} if as_list else places_in_folder(kept, labels)
    is_there = not as_list and is_filled(out, root, places, wishes.copy)
    output.require_writable()
    _require_unchanged(root, kept)
    if gone := sorted(set(labels.values()) - {labels[photo.path] for photo in kept}):
        reporter.warn(f"Classes with no photo left: {abbreviate(gone, 20)}.")
    reasons = [(path, reason) for path, _, reason in left_out]
    files = {report.name: rejected_csv(reasons)}
    if as_list:
        files[out.name] = _list_text(kept, labels)
    elif not is_there:
        fill_folder(out, root, places, wishes.copy)
        if any(photo.group or photo.true_label for photo in kept):
            reporter.warn("A folder cannot hold your groups and true labels. A list keeps them.")
    output.write(files)
    labels = {photo.path: labels[photo.path] for photo in kept}
    counts = dict(Counter(kind for _, kind, _ in left_out))
    return Cleaned(labels, sum(label != given[path] for path, label in labels.items()), sorted(reasons), counts, report)


def _check_out(out: Path, as_list: bool, root: Path, copy: bool) -> None:
    if not root.is_dir():
        raise NoisylabError(f"the audited photos are no longer in {root}. Give their folder as --images.")
    if as_list and (copy or out.is_dir()):
        raise NoisylabError(f"{out} names a list. For a folder, give --out a name that does not end in .csv.")
    if not as_list and out.suffix.lower() in (".txt", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx"):
        raise NoisylabError(f"a cleaned list is written as CSV. Give --out {out.with_suffix('.csv')}.")
    if not as_list and out.resolve().is_relative_to(root.resolve()):
        raise NoisylabError(f"{out} lies among the photos, where it would pass for a class. Choose another --out.")


def _choose(
    record: Record, decided: dict[str, Decision], keep_suspects: bool
) -> tuple[list[Photo], list[tuple[str, str, str]]]:
    """The photos that stay, and (path, kind of reason, reason) for the others."""
    left_out = [(path, "dropped" if why == DROPPED else "not usable", why) for path, why in record.rejected]
    sound = []
    for photo in record.photos:
        decision = decided.get(photo.path)
        excused = keep_suspects or (decision is not None and (decision.keeps_image or photo.problem == "off topic"))
        if decision and decision.action == "drop":
            left_out.append((photo.path, "dropped", DROPPED))
        elif photo.split in _HELD_OUT:
            sound.append(photo)
        elif photo.looks_like and not (decision or keep_suspects):
            left_out.append((photo.path, "suspect labels", f"it looks like {photo.looks_like!r}, and is undecided"))
        elif photo.problem and not excused:
            left_out.append((photo.path, "suspect images", f"it is {photo.problem}, and is undecided"))
        else:
            sound.append(photo)

    def rank(photo: Photo) -> tuple[int | bool, ...]:
        held = RANKS[photo.split or "train"]  # A test set stays whole.
        return (
            held,
            photo.path not in decided,
            bool(photo.looks_like or photo.problem),
            bool(photo.duplicate_of),
            -photo.size,
        )

    best: dict[str, Photo] = {}
    kept: dict[str, Photo] = {}
    for photo in sorted(sound, key=rank):
        first = best.setdefault(photo.duplicate_of or photo.path, photo)
        if first is photo or (photo.split in _HELD_OUT and photo.split == first.split):
            kept[photo.path] = photo
        else:
            left_out.append((photo.path, "copies", f"it is a copy of {first.path!r}"))
    roles = {path: role for path, photo in kept.items() for role in RANKS if role == photo.split}
    groups = {path: photo.group for path, photo in kept.items() if photo.group}
    for leak in find_leaks(roles, applied({path: kept[path].label for path in roles}, decided)[0], (), groups):
        left_out.append((kept.pop(leak.path).path, "groups across splits", leak.reason))
    return sorted(kept.values()), left_out


def _require_unchanged(root: Path, photos: list[Photo]) -> None:
    files = ((photo, root / photo.path) for photo in photos)
    if changed := [photo.path for photo, file in files if not file.is_file() or digest_file(file) != photo.digest]:
        raise NoisylabError(
            f"photos in {root} have changed or gone since the audit ({len(changed):,}): {abbreviate(changed)}. "
            "Run `noisylab audit` again."
        )


def _list_text(photos: list[Photo], labels: dict[str, str]) -> str:
    photos = [photo._replace(label=labels[photo.path]) for photo in photos]
    columns = [name for name in ("label", "split", "group", "true_label") if any(getattr(one, name) for one in photos)]
    rows = ([path_cell(photo.path), *(text_cell(getattr(photo, name)) for name in columns)] for photo in photos)
    return csv_text(["path", *columns], rows)
