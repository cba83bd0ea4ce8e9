"""Which words after a path are the label, as in `1.jpg hot dog`, and which are columns, as in `1.jpg cat test 0.9`."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

from noisylab.datasets.label_formats.grid import Columns, Record, sparse
from noisylab.datasets.user.label_lists import LabelList
from noisylab.datasets.user.split_names import role_of

_NUMBER = re.compile(r"[-+]?(?:[0-9]++(?:\.[0-9]++)?|\.[0-9]++)(?:e[-+]?[0-9]++)?|[A-Za-z_-]++[0-9]++")
"""A number, or an id such as `P017`."""
_MOST = 0.8
"""The share of the rows that must fit, so that a mistyped row changes nothing for the others."""
_MAX_WORDS = 200
_MAX_NUMBERS_PER_NAME = 6
_Rests = Counter[tuple[str, ...]]


def widened(table: LabelList, *, by_number: bool) -> LabelList:
    """A table of a path and the rest of its line, with the splits and numbers in that rest as columns of their own.

    `by_number` says that the user counts the columns, so every number is one.
    """
    body = table.grid.body
    if not table.grid.open_ended or not callable(body):
        return table
    texts = Counter(cells[1] for _, cells in body(table.line, 0) if 1 in cells)
    rests: _Rests = Counter()
    for text, count in texts.items():
        rests[tuple(text.split(maxsplit=_MAX_WORDS))] += count
    before = int(_is_split(rests, 0))
    rests, after = _cut(rests, slice(before, None)), 0
    while rests and (count := 1 if _is_split(rests, -1) else _numbers(rests, by_number)):
        rests, after = _cut(rests, slice(-count)), after + count
    before += _are_class_numbers(rests, 0) and not by_number
    if not before + after:
        return table

    def records(header: int, path_at: int) -> Iterator[Record]:
        for line, cells in body(header, path_at):
            words = cells.get(1, "").split(maxsplit=_MAX_WORDS)
            end = max(len(words) - after, before + 1)
            yield line, sparse([cells.get(0, ""), *words[:before], " ".join(words[before:end]), *words[end:]])

    names = {at: f"column {at + 1}" for at in range(2 + before + after)} | {0: table.name(0)}
    names |= {} if table.name(1) == "column 2" else {1 + before: table.name(1)}
    return replace(table, grid=replace(table.grid, body=records, open_ended=False), names=names)


def label_among(columns: Columns, places: list[int]) -> list[int]:
    """Of several columns without names, the one that determines the others, as a breed does the species.

    It must be the first of them, or the first that holds words. If there is none, all are returned.
    """
    cells = {at: columns.cells(at) for at in places}
    rows = len(columns.lines)
    kept = [
        at for at, own in cells.items() if not (len(set(own)) == rows > 2 and all(map(str.isdecimal, own)))
    ] or places
    combinations = len(set(zip(*(cells[at] for at in kept), strict=True)))
    named = [at for at in kept if not all(map(_NUMBER.fullmatch, set(cells[at])))]
    return next(([at] for at in (*named[:1], kept[0]) if len(set(cells[at])) == combinations), kept)


def _cut(rests: _Rests, part: slice) -> _Rests:
    cut: _Rests = Counter()
    for words, count in rests.items():
        cut[words[part] or words] += count
    return cut


def _is_split(rests: _Rests, at: int) -> bool:
    """Whether the word at that place is a split, and not the same one everywhere, as in `steam train`."""
    roles = {words: role for words in rests if len(words) > 1 and (role := role_of(words[at]))}
    return len(set(roles.values())) > 1 and sum(rests[words] for words in roles) > _MOST * rests.total()


def _numbers(rests: _Rests, by_number: bool) -> int:
    """How many of the last words are columns of numbers. One number may be part of a name, as in `grade 2`."""
    count, fitting = 0, list(rests)
    while True:
        longer = [words for words in fitting if len(words) > count + 1 and _NUMBER.fullmatch(words[-count - 1])]
        if sum(rests[words] for words in longer) <= _MOST * rests.total():
            break
        count, fitting = count + 1, longer
    if by_number or not count:
        return count
    if all(words.count("1") == 1 and words.count("0") == len(words) - 1 for words in fitting):
        return 0  # A one-hot label names its class.
    names, numbers = {words[:-1] for words in fitting}, {words[-1] for words in fitting}
    if any(_NUMBER.fullmatch(name[-1]) for name in names) or _are_class_numbers(fitting, -1):
        return count
    # Each phone of a maker has its own number, and most car models have a single year. A column has neither trait.
    is_nested = len(fitting) == len(numbers) <= _MAX_NUMBERS_PER_NAME * len(names)
    return 0 if len(names) == 1 or is_nested or len(fitting) < 1.5 * len(names) else count


def _are_class_numbers(rests: Collection[tuple[str, ...]], at: int) -> bool:
    """Whether the word at that place numbers the names beside it, from 0 or from 1, as in `cat 0` and `dog 1`."""
    numbers = {words[at] for words in rests}
    names = {words[1:] if at == 0 else words[:-1] for words in rests}
    are_names = all(name and not _NUMBER.fullmatch(name[0]) for name in names)
    series = ({str(start + n) for n in range(len(rests))} for start in (0, 1))
    return are_names and len(names) == len(rests) > 1 and numbers in series
