"""Finding the votes in a list: a row or a column for each annotator, a count for each class, or a cell of votes."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from statistics import median

from noisylab.datasets.label_formats.grid import Cells, Columns, count_trimmed, trim
from noisylab.datasets.user.label_lists import LabelList, plain
from noisylab.datasets.user.lists.one_hot import count_in
from noisylab.errors import NoisylabError

_PERSON = (
    "annotator|worker|rater|labell?er|reviewer|reader|grader|coder|judge|voter|expert|participant|observer|assessor"
)
_ANNOTATOR = re.compile(
    rf"(?:\w+[:.])?(?:(?:{_PERSON}|user|performer|volunteer)(?:id|name|email)?|(?:completed|annotated|labell?ed)by)"
)
_ONE_OF_MANY = re.compile(
    rf"(?:{_PERSON})(?!id$|name$|email$).+|(?!pred).*(?:label|vote|annotation|answer)(?:[0-9]+|[a-e])"
)
_DETAIL = re.compile(
    ".*(?:conf|confidence|certainty|time|timestamp|seconds|duration|date|comments?|notes?|count|agreement)[0-9]*"
)
"""A column such as `rater_1_confidence` describes a vote, and is none."""
_LEAST_AGREEMENT = 0.2
"""The share of the rows in which at least two annotators must agree."""
_MAX_VOTES = 99
"""For the usual image. Rows that add up to 100 are more likely percentages."""
_NUMBER = re.compile("[-0-9.,%]+")
_NO_VOTE = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "-", "–", "?"})
"""What R, pandas, spreadsheets and people write where an annotator gave no label, in lower case."""
_BOX = re.compile("bbox.*|box(?:es)?|x|xmin|xtl|x1|xcenter|left|segmentation")


def annotator_place(table: LabelList, taken: Collection[int]) -> int | None:
    """The column that says who gave each row's label."""
    places = [at for at, name in table.names.items() if at not in taken and _ANNOTATOR.fullmatch(plain(name))]
    return min(places, key=lambda at: "user" in plain(table.names[at]), default=None)  # A user may be the photographer.


def has_boxes(table: LabelList) -> bool:
    """Whether a row describes one object in the image, so that several rows for an image are not votes."""
    return any(_BOX.fullmatch(plain(name)) for name in table.names.values())


def named_like_annotators(names: Cells) -> list[int]:
    """The places of columns such as `rater_1` and `rater_2`, if there are several."""
    places = [at for at, name in names.items() if _ONE_OF_MANY.fullmatch(plain(name)[:100])]
    return places if len(places) > 1 else []


def of_each_annotator(table: LabelList, columns: Columns, taken: Collection[int], labels: set[str]) -> list[int]:
    """The places of the columns that each hold one annotator's labels, or none.

    Beside a label column, whose values are `labels`, they must hold those values. They must also agree now and then,
    since `label_1` and `label_2` may instead be the first and second of an image's several labels.
    """
    named = [at for at in named_like_annotators(table.names) if not _DETAIL.fullmatch(plain(table.names[at])[:100])]
    vote = cache(lambda cell: _vote_in(cell, labels).removesuffix(".0"))
    filled = {at: count_trimmed((vote(cell), n) for cell, n in columns.counts(at).items()) for at in named}
    counts = {at: own for at, own in filled.items() if at not in taken and own}
    usual = set(map(vote, labels)) or _usual_labels(list(counts.values()))
    places = [at for at, own in counts.items() if 2 * sum(own[label] for label in own.keys() & usual) > own.total()]
    cells = (map(vote, table.cells(columns, at)) for at in places)
    rows = ([cell for cell in row if cell] for row in zip(*cells, strict=True))
    agreeing = [len(set(row)) < len(row) for row in rows if len(row) > 1]
    return places if sum(agreeing) > _LEAST_AGREEMENT * len(agreeing) else []


def _vote_in(cell: str, labels: Collection[str]) -> str:
    return "" if cell.lower() in _NO_VOTE and cell not in labels else cell


def meanings(table: LabelList, cells: set[str], labels: Collection[str]) -> dict[str, str]:
    """The label that each of the annotators' `cells` votes for, or "". `labels` are those of a label column.

    pandas writes `2` as `2.0` in a column that has gaps, and many datasets write -1 for a gap.
    """
    meant = {cell: _vote_in(cell, labels) for cell in cells}
    if (names := set(meant.values()) - {""}) and all(re.fullmatch(r"-?[0-9]+(\.0)?", name) for name in names):
        whole = {name.removesuffix(".0") for name in names}
        if whole == {"-1", "0", "1"} and not labels:
            raise NoisylabError(
                f"the votes in {table.path} are -1, 0 and 1, so -1 could be a class or a missing vote. "
                "Leave the cells of missing votes empty, or give the classes names."
            )
        is_gap = "0" in whole and not any(name.startswith("-") for name in {*whole - {"-1"}, *labels})
        spelt = {name.removesuffix(".0"): name for name in (*whole, *labels)}
        spelt |= {"-1": ""} if is_gap else {}
        return {cell: spelt.get(name.removesuffix(".0"), "") for cell, name in meant.items()}
    return meant


def _usual_labels(columns: list[Counter[str]]) -> set[str]:
    """The values of the columns of words, if there are several. Columns of numbers then hold ids, times or scores."""
    worded = [own for own in columns if 2 * sum(own[cell] for cell in own if _NUMBER.fullmatch(cell)) < own.total()]
    uses = Counter(cell for own in worded for cell in own)
    return set().union(*(worded if max(uses.values(), default=0) > 1 else columns))


def counted(table: LabelList, columns: Columns, taken: Collection[int]) -> dict[int, list[int]]:
    """Each row's number of votes in the columns of the classes, as in `1.jpg,7,0,3`, by their places. Or nothing.

    Such columns hold small whole numbers and some zeros, and add up to about the same number in nearly every row.
    """

    def may_count(own: Counter[str]) -> bool:
        is_index, numbers = len(own) == own.total() > 20, list(map(count_in, own))
        odd = sum(own[cell] for cell, number in zip(own, numbers, strict=True) if number is None)
        return 0 in numbers and not is_index and odd <= max(1, own.total() / 10)

    places = [at for at in table.names if at not in taken and may_count(columns.counts(at))]
    if len(places) < 2:
        return {}
    counts = {at: _counts(table, columns, at) for at in places}
    totals = list(map(sum, zip(*counts.values(), strict=True)))
    usual = median(totals)
    is_even = sum(abs(total - usual) <= usual / 4 for total in totals) >= 0.9 * len(totals)
    return counts if is_even and usual <= _MAX_VOTES and max(map(max, counts.values())) > 1 else {}


def _counts(table: LabelList, columns: Columns, at: int) -> list[int]:
    cells = table.cells(columns, at)
    numbers = {cell: count_in(cell) for cell in dict.fromkeys(cells)}
    for cell in (cell for cell, number in numbers.items() if number is None):
        raise NoisylabError(
            f"{table.path}, line {columns.lines[cells.index(cell)]}, has {cell[:60]!r} under {table.name(at)!r}. A "
            "class's column must hold 0, 1 or a count of votes. If the labels are in another column, name it by "
            "--label-column (`label_column` in params.yaml)."
        )
    return [numbers[cell] or 0 for cell in cells]


def within_cells(cells: Sequence[str], separator: str = "[,;|]") -> dict[str, list[str]]:
    """The votes in each cell, if most cells have a majority as `cat, cat, dog` does. Otherwise it is empty."""
    counts = Counter(cells)
    parts = {
        cell: [name for part in re.split(separator, cell) if (name := trim(part).strip("[]'\" "))] for cell in counts
    }
    leading = {cell: Counter(own).most_common(1)[0] for cell, own in parts.items() if len(own) > 1}
    winners = {cell: name for cell, (name, count) in leading.items() if 2 * count > len(parts[cell])}
    # In a one-hot label such as `0, 0, 1`, the majority is always the same.
    are_votes = len(set(winners.values())) > 1 and 2 * sum(counts[cell] for cell in winners) > len(cells) - counts[""]
    return parts if are_votes else {}
