"""Finding the column of a label list that marks the splits.

A column that may mark test rows is either followed or refused. It is never passed over in silence.
"""

from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Literal

from noisylab.datasets.label_formats.grid import UNCOMPUTED, Columns
from noisylab.datasets.label_formats.opening import open_grids
from noisylab.datasets.source import Role
from noisylab.datasets.user import split_names as splits
from noisylab.datasets.user.label_lists import LabelList, find_header, first_lines, matches, plain
from noisylab.errors import NoisylabError, abbreviate

Scope = Literal["whole", "training", "test"]
"""What a list covers: all of the images, or one side of a division that the user made by giving several lists."""
_Kind = Literal["split", "folds", "unclear"]
_FOLDS = frozenset({"fold", "folds", "kfold", "cvfold", "foldid"})
_USUAL_NAMES = frozenset({"set", "subset", "partition"})
_OTHER_NAMES = frozenset({"dataset", "usage", "phase", "stage"})
"""These often name something else, so the values must name a split too."""
_FEW_VALUES = 5
_FIX = "Write train, validation or test in each row"


def find(
    table: LabelList, columns: Columns, taken: Collection[int], labels: set[str], scope: Scope
) -> tuple[int | None, list[str]]:
    """The place of the column to follow, if any, and the names of others that look like splits or folds.

    A column that cannot be followed is an error, unless another one says which rows are held out. It does no harm in a
    test list, and neither do fold numbers in the training list beside one.
    """
    kinds = {at: kind for at in columns.places if at not in taken and (kind := _kind(table, columns, at, labels))}
    followed = [at for at, kind in kinds.items() if kind == "split"]
    followed = [at for at in followed if plain(table.name(at)) == "split"] or followed
    if len(followed) > 1:
        raise NoisylabError(
            f"{table.path}: the columns {abbreviate(map(table.name, followed))} could each be the split. "
            f"Name one of them 'split', or ignore them by {splits.IGNORE}."
        )
    settled = any(splits.role_of(value, table.name(at)) != "train" for at in followed for value in columns.counts(at))
    for at, kind in kinds.items():
        if at not in followed and not settled and scope != "test" and (kind, scope) != ("folds", "training"):
            raise _unclear(table, at, columns.counts(at))
    return next(iter(followed), None), [table.name(at) for at in kinds if at not in followed]


def roles(file: Path, name: str, cells: list[str]) -> dict[str, Role | None]:
    """The split that each value of the column `name` means. Rows with none are left out, unless most have none."""
    found = {cell: splits.role_of(cell, name) for cell in set(cells)}
    if "train" not in found.values():  # Only the held-out rows are marked.
        found[""] = "train"
    if 2 * (unknown := Counter(cell for cell in cells if not found[cell])).total() > len(cells):
        raise NoisylabError(
            f"{file}: in {unknown.total():,} of {len(cells):,} rows the column {name!r} is {abbreviate(unknown)}, "
            f"which does not say whether they are for training. {_FIX}, or delete those rows. To train on every row, "
            f"test rows too, say {splits.IGNORE}."
        )
    return found


def ends_with_splits(labels: Collection[str]) -> bool:
    """Whether every label has several words, of which the last is a split, and not the same one for all."""
    found = {splits.role_of(label.rpartition(" ")[2]) if " " in label else None for label in labels if label}
    return len(found) > 1 and None not in found


def require_none(file: Path, encoding: str | None) -> None:
    """Stops if a list that lies beside class folders, and is not read for its labels, holds images out."""
    try:
        table = find_header(first_lines(file, open_grids(file, encoding)), lambda names: matches(names, "path"))
        if table is None:
            return
        columns = table.columns(path_at := matches(table.names, "path")[0])
    except NoisylabError:  # Nobody asked for this file, so it may be anything.
        return
    label_at = matches(table.names, "label")
    labels = {label for at in label_at for label in columns.counts(at)}
    for at in columns.places:
        name = table.name(at)
        if at in (path_at, *label_at) or not _kind(table, columns, at, labels):
            continue
        if {splits.role_of(value, name) for value in columns.counts(at)} != {"train"}:
            raise NoisylabError(
                f"the column {name!r} of {file} marks splits, but the images are read by their folders, so all would "
                "be trained on. Give that file, with a column 'label', as --labels (`labels` in params.yaml), or "
                f"ignore it by {splits.IGNORE}."
            )


def _kind(table: LabelList, columns: Columns, at: int, labels: set[str]) -> _Kind | None:
    name, values, rows = table.name(at), columns.counts(at), len(columns.lines)
    words, short = splits.words(name), plain(name)
    is_folds, is_flag = not _FOLDS.isdisjoint(words), splits.role_of("true", name) is not None
    surely = is_folds or "split" in short or len(set(map(splits.role_of, words)) - {None}) > 1  # As `train_test`.
    likely = short in _USUAL_NAMES or is_flag
    named = surely or short in _USUAL_NAMES | _OTHER_NAMES or (is_flag and short.startswith("is"))
    # As in `suggested_label` of an audit, and in `p_test` of predictions, `test` may be a class.
    if not values or name.startswith("p_") or (values.keys() <= labels and not (named or likely)):
        return None
    if UNCOMPUTED in values and (named or likely):
        table.cells(columns, at)  # This raises the error that names the line.
    found = {value: splits.role_of(value, name) for value, _ in values.most_common(None if named else 100)}
    kinds, known = set(found.values()) - {None}, sum(values[value] for value, role in found.items() if role)
    distinct = len(values) + (values.total() < rows)
    if named and kinds:
        return "split"
    if distinct == 1:
        return None
    if 2 * known > values.total() and (len(kinds) > 1 or is_flag or (known == values.total() and kinds != {"train"})):
        return "split"
    if is_folds:
        return "folds"
    held = [value for value in found if splits.may_be_held_out(value)]
    hinted = any(found[value] for value in held) or (held and (named or kinds))
    return "unclear" if surely or len(kinds) > 1 or (distinct <= _FEW_VALUES and (likely or hinted)) else None


def _unclear(table: LabelList, at: int, values: Counter[str]) -> NoisylabError:
    shown = abbreviate(value[:60] for value, _ in values.most_common())
    return NoisylabError(
        f"{table.path}: the column {table.name(at)!r} looks like splits or folds, but its values {shown} do not say "
        f"which rows are for testing. {_FIX} of a column named 'split'. If no row is to be held out, delete the "
        f"column, or say {splits.IGNORE}."
    )
