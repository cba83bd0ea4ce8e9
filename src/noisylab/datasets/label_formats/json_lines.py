"""JSON: an object for each image, on lines or in an array; or one document for the whole set."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from noisylab.datasets.label_formats import coco, json_maps, label_studio
from noisylab.datasets.label_formats.grid import (
    INVISIBLE,
    Grid,
    as_text,
    grid_of,
    grid_of_objects,
    is_file_name,
    sparse,
)
from noisylab.errors import NoisylabError

START = re.compile(r'(?:\s*+(?:#|//|```).*\n)*+\s*(?:(\[\s*)?\{\s*"|\[\s*\[)')
_COMMENT = re.compile(r"^[ \t]*(?:#|//|```).*", re.MULTILINE)
_BLANK = re.compile(rf"[\s{INVISIBLE}]*")


def grids(path: Path, text: str) -> list[Grid]:
    """The images of an array or a document are numbered in place of lines."""
    try:
        return _grids(path, list(_values(path, text)))
    except RecursionError:
        raise NoisylabError(f"{path} has lists that are nested too deeply.") from None


def objects(path: Path, text: str) -> list[Any]:
    """The rows of a list that has an object for each image, with their values as JSON has them."""
    values = [value for _, value in _values(path, text)]
    return values[0] if len(values) == 1 and isinstance(values[0], list) else values


def _grids(path: Path, values: list[tuple[int, Any]]) -> list[Grid]:
    document = values[0][1] if len(values) == 1 else None
    if isinstance(document, list):
        values = list(enumerate(document, 1))
    items = [value for _, value in values]
    if found := coco.grids(path, document) or label_studio.grids(path, items):
        return found
    if isinstance(document, dict) and not any(map(is_file_name, document.values())):
        is_flat = not any(isinstance(value, dict | list) for value in document.values())
        return [grid_of_objects(path, values)] * is_flat + json_maps.grids(path, document) or [
            grid_of_objects(path, values)
        ]
    if all(isinstance(value, list) for value in items):
        rows = [(number, sparse(map(as_text, value))) for number, value in values]
        return [replace(grid_of(partial(iter, rows)), escaped=False, converted_from="the JSON arrays")]
    for number, value in values:
        if not isinstance(value, dict):
            raise NoisylabError(f'{path}, line {number}, is not an object such as {{"path": "a.jpg", "label": "cat"}}.')
    return [grid_of_objects(path, values)]


def _values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Each of the values that follow one another in the text, with the line on which it starts."""
    text = _COMMENT.sub("", text if "\n" in text else text.replace("\r", "\n"))
    decoder, line, start, end = json.JSONDecoder(), 1, 0, 0
    while (blank := _BLANK.match(text, end)) and blank.end() < len(text):
        line, start = line + text.count("\n", start, blank.end()), blank.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except ValueError as error:
            line, reason = getattr(error, "lineno", line), getattr(error, "msg", error)
            raise NoisylabError(f"{path}, line {line}, is not valid JSON ({reason}).") from error
        yield line, value
