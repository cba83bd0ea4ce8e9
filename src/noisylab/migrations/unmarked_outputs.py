"""Recognising a photo command's files by their content, where they have no receipt.

Releases 0.1.0 and 0.2.0 wrote no receipts, and a copy made with `cp DIR/*` leaves them behind. The names and columns
here are those of the stored files, so they must stay when a command's output changes.
"""

import csv
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from safetensors import SafetensorError, safe_open

from noisylab.utils.files import digest_file

Command = Literal["audit", "train", "predict", "evaluate", "clean", "export"]
_SCORE, _FLAG = r"[01]\.[0-9]{6}", "true|false"
_CELLS = {
    **dict.fromkeys(("label_score", "image_score", "confidence"), _SCORE),
    **dict.fromkeys(("label_issue", "image_issue", "label_certain", "image_certain"), _FLAG),
    "unknown": f"{_FLAG}|",
    "split": "train|suspect|validation|test|",
}
"""The pattern of each column that does not hold free text."""
_ISSUES = (
    "path,label,suggested_label,label_score,image_score,label_issue,image_issue,duplicate_of,image_problem"
    "(,label_certain,image_certain)?"
)
_PREDICTIONS = r"path,label,confidence(,unknown(,p_[^,]*)*)?"
_CLEANED = r"path(,label)?(,split)?(,group)?(,true_label)?"
_REASONS = "path,reason"
_REASONS_OF_CLEAN = re.compile(
    "you decided to drop it|it is a (copy|duplicate) of .*|it .*, and (is undecided|you have not decided on it)"
)
_LISTS = {
    "rejected.csv": _REASONS,
    "across_splits.csv": "path,split,copy,copy_split",
    "split.csv": "path,label,split",
    "annotator_agreement.csv": "annotator,images,agreement",
}
_PAGE = re.compile(rb"\s*<!doctype html>.*script-src 'sha256-[^']+'\">\n<title>Audit of ", re.DOTALL)
_ONNX = re.compile(rb"\x08.\x12\x08noisylab", re.DOTALL)
"""An ONNX file starts with the version of its format and the name of its producer."""
Rows = list[dict[str, str]]


class Recognised(NamedTuple):
    verified: list[Path]
    """A checksum shows that these are as the command wrote them."""
    plausible: list[Path]
    """These have exactly the command's form, but an edit that keeps the form would not show."""


def recognise(command: Command, files: Sequence[Path]) -> Recognised:
    """Which of the `files` of one output the command wrote. For `predict` and `clean`, the list of reasons is last."""
    if command == "predict":
        return Recognised([], _predictions(files))
    if command == "evaluate":  # It has always written a receipt.
        return Recognised([], [])
    if command == "clean":
        return Recognised([], _cleaned(files))
    if command == "audit":
        found = Recognised([], [file for file in files if _is_of_audit(file)])
    else:
        found = _model(files, exported=command == "export")
    if any(found):  # On its own, a list with such plain columns could be anyone's.
        found.plausible.extend(one for one in files if one.name in _LISTS and _rows(one, _LISTS[one.name]) is not None)
    return found


def _is_of_audit(file: Path) -> bool:
    if file.name == "report.html":
        return _starts_with(file, _PAGE)
    if file.name == "audit.json":
        return _object(file).keys() >= {"format", "images", "inputs", "classes", "photos", "decisions", "rejected"}
    if file.name == "summary.json":
        return _object(file).keys() >= {"format", "noise_rate", "noise_rate_low", "label_issues", "image_issues"}
    rows = _rows(file, _ISSUES) if file.name == "issues.csv" else None
    return rows is not None and _agrees(rows, _object(file.with_name("audit.json")))


def _agrees(issues: Rows, record: dict[str, Any]) -> bool:
    """Whether the undecided rows of issues.csv have the paths, labels and flags in audit.json. 0.1.0 lacks that."""
    try:
        decided = record["decisions"].keys()
        expected = {
            (path, label.lstrip("'"), looks_like.lstrip("'"), bool(problem))
            for path, label, _, _, looks_like, problem, *_ in record["photos"]
            if path not in decided
        }
    except (AttributeError, KeyError, TypeError, ValueError):
        return True
    return expected == {
        (
            path,
            row["label"].lstrip("'"),
            row["suggested_label"].lstrip("'") if row["label_issue"] == "true" else "",
            row["image_issue"] == "true",
        )
        for row in issues
        if (path := row["path"].removeprefix("./")) not in decided
    }


def _model(files: Sequence[Path], exported: bool) -> Recognised:
    found = Recognised([], [])
    for file in files:
        if file.name == "model.safetensors" and _is_card(inner := _card_in(file), exported):
            card, digest = _object(beside := file.with_name("model.json")), digest_file(file)
            (found.verified if card.get("sha256") == digest else found.plausible).append(file)
            if card == inner | {"sha256": digest}:
                found.verified.append(beside)
        elif _is_of_model(file, exported):
            found.plausible.append(file)
    return found


def _is_of_model(file: Path, exported: bool) -> bool:
    if file.name == "training.json":
        return _object(file).keys() >= {"format", "keys", "sha256", "cross_entropy"}
    if file.name == "trained_on.json":
        return _object(file).keys() >= {"format", "model_sha256", "digests"}
    if file.name == "model.json":  # Where the weights are there, they decide.
        return not file.with_suffix(".safetensors").exists() and _is_card(_object(file), exported)
    return file.suffix.lower() == ".onnx" and _starts_with(file, _ONNX)


def _is_card(card: dict[str, Any], exported: bool) -> bool:
    return card.keys() >= {"classes", "backbone", "head_only", "preprocessing"} and ("origin" in card) == exported


def _card_in(weights: Path) -> dict[str, Any]:
    with suppress(SafetensorError, KeyError, TypeError, ValueError), safe_open(weights, "np") as file:
        return dict(json.loads(file.metadata()["noisylab"]))
    return {}


def _predictions(files: Sequence[Path]) -> list[Path]:
    if not files or not _rows(files[0], _PREDICTIONS):
        return []
    return [files[0], *(file for file in files[1:] if _rows(file, _REASONS) is not None)]


def _cleaned(files: Sequence[Path]) -> list[Path]:
    """A cleaned list looks like any label list, so it counts only if it fits the list of reasons beside it."""
    if not files or not files[-1].name.endswith(".left_out.csv") or (reasons := _rows(files[-1], _REASONS)) is None:
        return []
    if len(files) == 2 and not files[0].with_suffix("").is_dir():  # Or else the reasons are those of a cleaned folder.
        kept = [row["path"].removeprefix("./") for row in _rows(files[0], _CLEANED) or ()]
        if kept and kept == sorted(kept) and set(kept).isdisjoint(row["path"].removeprefix("./") for row in reasons):
            return list(files)
    return [files[-1]] if not reasons or any(_REASONS_OF_CLEAN.fullmatch(row["reason"]) for row in reasons) else []


def _rows(file: Path, header: str) -> Rows | None:
    """The rows of a CSV file whose header has that pattern. None if it differs in form from what noisylab writes."""
    with suppress(UnicodeError, csv.Error, ValueError), file.open(encoding="utf-8", newline="") as text:
        first = text.readline(2**24)
        names = next(csv.reader([first]))
        if first.endswith("\r\n") or not re.fullmatch(header, ",".join(name.replace(",", "") for name in names)):
            return None
        rows = []
        for cells in csv.reader(text):
            row = dict(zip(names, cells, strict=True))
            if not all(re.fullmatch(_CELLS[name], row[name]) for name in _CELLS.keys() & row.keys()):
                return None
            rows.append({name: cell for name, cell in row.items() if not name.startswith("p_")})
        return rows
    return None


def _object(file: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, RecursionError):
        if isinstance(value := json.loads(file.read_bytes()), dict):
            return value
    return {}


def _starts_with(file: Path, pattern: re.Pattern[bytes]) -> bool:
    with file.open("rb") as content:
        return pattern.match(content.read(1024)) is not None
