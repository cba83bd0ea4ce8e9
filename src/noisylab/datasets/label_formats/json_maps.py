"""One JSON object for a whole set: a map from images to labels or back, a table by columns, or wrapped rows."""

import re
from pathlib import Path
from typing import Any

from noisylab.datasets.label_formats.grid import Grid, grid_of_objects, is_file_name, named

_Rows = list[dict[str, Any]]
_SPLIT = re.compile("train|val|test|dev|eval|h[eo]ld.?out", re.IGNORECASE)
_MAX_SPLITS = 10
_MAX_COLUMNS = 200


def grids(path: Path, document: dict[str, Any]) -> list[Grid]:
    """Each way to read the object. The names of the columns settle which one is meant."""
    return [grid_of_objects(path, list(enumerate(rows, 1)), "the JSON object") for rows in _readings(document) if rows]


def _readings(value: Any, depth: int = 0) -> list[_Rows]:
    if isinstance(value, list):
        if all(isinstance(one, list) and len(one) == 2 for one in value):
            return [[{"path": path, "label": label} for path, label in value]]
        return [value] if all(isinstance(one, dict) for one in value) else []
    if not isinstance(value, dict) or not value or depth > 3:
        return []
    if isinstance(names := value.get("columns"), list) and isinstance(rows := value.get("data"), list):  # From pandas.
        return [[dict(zip(map(str, names), row, strict=False)) for row in rows if isinstance(row, list)]]
    if split := _by_splits(value, depth):
        return [split]
    columns = _by_columns(value)
    if labels := _readings(value.get("labels"), depth + 1):  # As FiftyOne and StyleGAN write it.
        classes = names if isinstance(names := value.get("classes"), list) else None
        numbered = [[row | {"label": named(row.get("label"), classes)} for row in rows] for rows in labels]
        return numbered if classes else columns + labels
    tables = [part for part in value.values() if isinstance(part, list) and part and isinstance(part[0], dict)]
    if tables and not is_file_name(next(iter(value))):
        return _readings(max(tables, key=len))
    return [*columns, _by_keys(value)]


def _by_splits(value: dict[str, Any], depth: int) -> _Rows:
    """The rows under keys such as `train` and `test`. Beside other keys, such as a version, there must be several."""
    keys = [key for key in value if _SPLIT.match(key) and "/" not in key and not is_file_name(key)]
    if len(keys) > _MAX_SPLITS:  # They are images, such as `train_17`.
        return []
    parts = {key: own[0] for key in keys if (own := _readings(value[key], depth + 1))}
    if len(parts) < len(value):  # Then an object under `train_options` or `value` is no split.
        parts = {key: parts[key] for key in parts if isinstance(value[key], list) or any(map(is_file_name, value[key]))}
        parts = parts if len(parts) > 1 else {}
    return [{"split": key} | row for key, rows in parts.items() for row in rows]


def _by_columns(value: dict[str, Any]) -> list[_Rows]:
    """`{"path": [...], "label": [...]}`, or pandas' default, in which each column maps the row numbers to its cells."""
    if len(value) > _MAX_COLUMNS or not all(isinstance(column, dict | list) for column in value.values()):
        return []
    columns = {name: dict(enumerate(one)) if isinstance(one, list) else one for name, one in value.items()}
    first = next(iter(columns.values()))
    if any(column.keys() != first.keys() for column in columns.values()):
        return []
    return [[{name: column[row] for name, column in columns.items()} for row in first]]


def _by_keys(value: dict[str, Any]) -> _Rows:
    """The keys are the images, unless each holds a list of images, as Food-101's classes do."""
    are_files = any(map(is_file_name, value))
    if not are_files and all(
        isinstance(own, list) and all(isinstance(one, str) for one in own) for own in value.values()
    ):
        items = [one for own in value.values() for one in own]
        if len(set(items)) > 0.9 * len(items):
            return [{"path": path, "label": label} for label, paths in value.items() for path in paths]
    return [
        {"path" if are_files else "id": key} | own if isinstance(own, dict) else {"path": key, "label": own}
        for key, own in value.items()
    ]
