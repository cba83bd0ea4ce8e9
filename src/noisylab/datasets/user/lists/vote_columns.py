"""Finding the votes in a list: a column that names the annotator, a column for each annotator, or a cell of votes."""

import re
from collections.abc import Collection, Sequence

from noisylab.datasets.label_formats.grid import Cells, Columns, trim
from noisylab.datasets.user.label_lists import LabelList, plain

_PERSON = "annotator|worker|rater|labell?er|reviewer|reader|grader|coder|judge|voter|expert|participant|observer"
_ANNOTATOR = re.compile(rf"(?:{_PERSON}|user|performer)(?:id|name|email)?|(?:completed|annotated|labell?ed)by")
_ONE_OF_MANY = re.compile(rf"(?:{_PERSON})(?!id$|name$|email$).+|.*(?:label|vote|annotation|answer)(?:[0-9]+|[a-e])")
_BOX = re.compile("b?box(?:es)?|xmin|xtl|x1|xcenter|segmentation")


def annotator_place(table: LabelList, taken: Collection[int]) -> int | None:
    """The column that says who gave each row's label."""
    return next((at for at, name in table.names.items() if at not in taken and _ANNOTATOR.fullmatch(plain(name))), None)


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
    counts = {at: columns.counts(at) for at in named_like_annotators(table.names) if at not in taken}
    places = [
        at
        for at, own in counts.items()
        if own and (not labels or 2 * sum(own[label] for label in own.keys() & labels) > own.total())
    ]
    rows = zip(*(table.cells(columns, at) for at in places), strict=True)
    return places if _often_agree([[cell for cell in row if cell] for row in rows], 0.2) else []


def within_cells(cells: Sequence[str]) -> dict[str, list[str]]:
    """The votes in each cell, if most cells repeat a label as `cat, cat, dog` does. Otherwise it is empty."""
    parts = {
        cell: [name for part in re.split("[,;|]", cell) if (name := trim(part).strip("[]'\" "))] for cell in set(cells)
    }
    names = {name for own in parts.values() for name in own}
    listed = [parts[cell] for cell in cells]
    is_one_hot = names <= {"0", "1"} and not any(len(set(own)) == 1 for own in parts.values())
    return parts if not is_one_hot and _often_agree(listed, 0.5) else {}


def _often_agree(rows: list[list[str]], share: float) -> bool:
    several = [row for row in rows if len(row) > 1]
    return sum(len(set(row)) < len(row) for row in several) > share * len(several)
