"""Label Studio's exports. Its JSON holds tasks with their annotations; its CSV and JSON-MIN are plain tables."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

from noisylab.datasets.label_formats.grid import CORRECTED, Grid, as_text, grid_of_objects, is_file_name
from noisylab.errors import NoisylabError

NAME = "the Label Studio annotations"
BOOKKEEPING = frozenset(
    {"id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement", "state", "reviews"}
) | {CORRECTED}
"""The columns that Label Studio or `clean` adds to a table, beside the task's data and the answers."""
ONLY_ANSWER = "label", "annotations"
"""In a project with one question, these columns hold the answer too."""
_LIKE_A_LABEL = re.compile("label|class|categor|target|choice|cls|vote|answer|annotation", re.IGNORECASE)


def is_table(names: Collection[str]) -> bool:
    return {"annotation_id", "annotator"} <= set(names)


def grids(path: Path, tasks: list[Any]) -> list[Grid]:
    """A row for each annotation that was not skipped, or none if these are not tasks. Predictions are no labels."""
    if not all(isinstance(task, dict) and isinstance(task.get("data"), dict) for task in tasks):
        return []
    if not any("annotations" in task or "completions" in task for task in tasks):
        return []
    try:
        answers = [[(_annotator(one), _answers(one)) for one in annotations(task)] for task in tasks]
    except (AttributeError, TypeError) as error:
        raise NoisylabError(f"{path} looks like a Label Studio export, but its annotations are incomplete.") from error
    questions = list(dict.fromkeys(name for own in answers for _, given in own for name in given))
    if not questions:
        raise NoisylabError(f"{path} is a Label Studio export in which no annotation gives a label.")
    rows = []
    for number, (task, own) in enumerate(zip(tasks, answers, strict=True), 1):
        data = task["data"]
        image = next(filter(is_file_name, data.values()), data.get("image") or task.get("file_upload"))
        # With several questions, a label in the task's data must not pass for the answer.
        shared = {f"data.{name}" if _LIKE_A_LABEL.match(name) else name: value for name, value in data.items()}
        shared |= {"path": image, "file_upload": task.get("file_upload") or image}
        for annotator, given in own or [("", {})]:
            cells = {name: _cell(given.get(name, [])) for name in questions}
            only = dict.fromkeys(ONLY_ANSWER, cells[questions[0]]) if len(questions) == 1 else {}
            rows.append((number, shared | cells | only | {"annotator": annotator}))
    return [grid_of_objects(path, rows, NAME)]


def labels_in(cell: str) -> list[str] | None:
    """The labels in a cell such as `{"choices": ["cat", "dog"]}`, or None if the cell is not of that kind."""
    if cell.startswith(("{", "[{")):
        with suppress(ValueError, RecursionError, AttributeError, TypeError):
            values = json.loads(cell if cell.startswith("[") else f"[{cell}]")
            return list(dict.fromkeys(label for value in values for label in _labels(value))) or None
    return None


def relabelled(answer: Any, label: str) -> Any:
    """An answer with `label` in place of its own. It may be a result's value, a list of those, or a table's cell."""
    if isinstance(answer, str):
        return json.dumps(relabelled(json.loads(answer), label), ensure_ascii=False)
    if isinstance(answer, list):
        return [relabelled(one, label) for one in answer]
    kinds = (kind for kind, own in answer.items() if own and _holds_labels(kind))
    return answer | {kind: [label.split(" > ") if kind == "taxonomy" else label] for kind in kinds}


def annotations(task: dict[str, Any]) -> list[dict[str, Any]]:
    """Those that were not skipped."""
    given = task.get("annotations") or task.get("completions") or []  # The second is the name before version 1.0.
    return [one for one in given if not (one.get("was_cancelled") or one.get("skipped"))]


def _annotator(annotation: dict[str, Any]) -> str:
    person = annotation.get("completed_by")
    return as_text(person.get("email") or person.get("id") if isinstance(person, dict) else person)


def _answers(annotation: dict[str, Any]) -> dict[str, list[str]]:
    """The labels, by the name of the question in the labelling interface."""
    answers: dict[str, list[str]] = {}
    for result in annotation.get("result") or []:
        if labels := _labels(result.get("value") or {}):
            answers.setdefault(as_text(result.get("from_name")) or "result", []).extend(labels)
    return answers


def _holds_labels(kind: str) -> bool:
    """Choices, the path through a taxonomy, or the labels of a region, such as `rectanglelabels`."""
    return kind in ("choices", "taxonomy") or kind.endswith("labels")


def _labels(value: dict[str, Any]) -> list[str]:
    lists = (own for kind, own in value.items() if _holds_labels(kind))
    return [
        " > ".join(map(as_text, label)) if isinstance(label, list) else as_text(label)
        for own in lists
        for label in (own if isinstance(own, list) else [own])
    ]


def _cell(labels: list[str]) -> str:
    """As Label Studio writes it in a table."""
    distinct = list(dict.fromkeys(labels))
    return json.dumps({"choices": distinct}) if len(distinct) > 1 else "".join(distinct)
