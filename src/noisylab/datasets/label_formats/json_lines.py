"""A JSON object for each image: one on each line, as Hugging Face has them, or all in one array."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from noisylab.datasets.label_formats.grid import Grid, Record, as_text, sparse, trim
from noisylab.errors import NoisylabError

_COMMENTS = ("#", "//", "```")
START = re.compile(r'(?:\s*+(?:#|//|```).*\n)*+\s*(\[\s*)?\{\s*"')


def grids(path: Path, lines: list[str]) -> list[Grid]:
    """The objects of an array are numbered in place of lines."""
    lines = ["\n" if line.lstrip().startswith(_COMMENTS) else line for line in lines]
    filled = [(number, text) for number, line in enumerate(lines, 1) if (text := trim(line))]
    if filled[0][1].startswith("["):
        objects = list(enumerate(_parse(path, 1, "".join(lines)), 1))
    else:
        objects = [(number, _parse(path, number, text)) for number, text in filled]
    for number, value in objects:
        if not isinstance(value, dict):
            raise NoisylabError(f'{path}, line {number}, is not an object such as {{"path": "a.jpg", "label": "cat"}}.')
    places = {name: at for at, name in enumerate(dict.fromkeys(chain.from_iterable(one for _, one in objects)))}

    def records(*_: int) -> Iterator[Record]:
        for number, one in objects:
            try:
                yield number, {places[name]: text for name, value in one.items() if (text := as_text(value))}
            except RecursionError:
                raise NoisylabError(f"{path}, line {number}, has lists that are nested too deeply.") from None

    return [Grid([(0, sparse(places))], records, escaped=False)]


def _parse(path: Path, line: int, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line, reason = line + getattr(error, "lineno", 1) - 1, getattr(error, "msg", error)
        raise NoisylabError(
            f"{path}, line {line}, is not valid JSON ({reason}). Give an object on each line, or an array of objects."
        ) from error
