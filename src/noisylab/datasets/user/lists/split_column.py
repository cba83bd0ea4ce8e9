"""Finding the column of a label list that marks the splits.

A column that marks splits, by its whole name or by `train` beside held-out values, is either followed or refused.
One that only resembles such a column is named in a note.
"""

import re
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
_Kind = Literal["split", "folds", "unclear", "resembles"]
_FOLDS = frozenset({"fold", "folds", "kfold", "cvfold", "foldid"})
_SPLITS = frozenset({"split", "splits", "datasplit", "traintest", "traintestsplit"})
_USUAL_NAMES = frozenset({"set", "subset", "partition"})
_OTHER_NAMES = frozenset({"dataset", "usage", "phase", "stage", "mode", "part", "purpose"})
"""These often name something else, so the values must name a split too."""
_ADDITIONS = re.compile(
    "data|dataset|set|image|id|idx|index|no|num|number|name|type|k|cv|v|or|and|official|original|random|strat|stratified"
)
"""The words that leave a name such as `split_id` or `cv_fold` the name of a split."""
_SHORT_SPLITS = frozenset({"tr", "va", "te", "ts"})
_FEW_VALUES = 5
_RENAME = "If the column means something else, rename or delete it."
_FIX = "Write train, validation or test in each row"
_LAST_RESORT = f"To ignore all splits and groups, and train on test rows too, say {splits.IGNORE}."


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
            f"Name one of them 'split'. {_LAST_RESORT}"
        )
    settled = any(splits.role_of(value, table.name(at)) != "train" for at in followed for value in columns.counts(at))
    for at, kind in kinds.items():
        harmless = kind == "resembles" or scope == "test" or (kind, scope) == ("folds", "training")
        if at not in followed and not settled and not harmless:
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
            f"which does not say whether they are for training. {_RENAME} {_FIX}, or delete those rows. {_LAST_RESORT}"
        )
    return found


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
        if at in (path_at, *label_at) or _kind(table, columns, at, labels) in (None, "resembles"):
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
    is_flag, surely = splits.role_of("true", name) is not None, _names_splits(words)
    # A bare `test` may be a medical test, where `is_test` cannot.
    surely = surely or (is_flag and splits.role_of(name) is None)
    usual = surely or short in _USUAL_NAMES
    named = usual or short in _OTHER_NAMES or "split" in short or re.fullmatch("column[0-9]+", short)  # No header.
    # As in `suggested_label` of an audit, and in `p_test` of predictions, `test` may be a class.
    if not values or name.startswith("p_") or (values.keys() <= labels and not (named or is_flag)):
        return None
    if UNCOMPUTED in values and (named or is_flag):
        table.cells(columns, at)  # This raises the error that names the line.
    found = {value: splits.role_of(value, name) for value, _ in values.most_common(None if named else 100)}
    kinds, known = set(found.values()) - {None}, sum(values[value] for value, role in found.items() if role)
    mostly, wholly = 2 * known > values.total(), known == values.total()
    if (usual and kinds) or (named and ("train" in kinds or wholly or (mostly and "test" in kinds))):
        return "split"
    if (distinct := len(values) + (values.total() < rows)) == 1:
        return None
    if (mostly and len(kinds) > 1) or (is_flag and wholly):
        return "split"
    numbered = distinct > 2 and found.keys() - {"0"} == set(map(str, range(1, len(found) + ("0" not in found))))
    if not _FOLDS.isdisjoint(words) and (surely or numbered):
        return "folds"
    held = any(map(splits.may_be_held_out, found))
    coded = all(value.isdecimal() or value.casefold() in _SHORT_SPLITS for value in found)
    hinted = (held and ("train" in kinds or usual)) or (named and "test" in kinds) or (usual and coded)
    if surely or {"train"} < kinds or ("split" in words and numbered) or (distinct <= _FEW_VALUES and hinted):
        return "unclear"
    return "resembles" if distinct <= _FEW_VALUES and (held or usual or is_flag) else None


def _names_splits(words: list[str]) -> bool:
    """Whether the whole name is about splits, as `fold_id` and `train_test` are, and `skin_fold` is not."""
    own = {word for word in words if not _ADDITIONS.fullmatch(word)}
    roles = {word: role for word in own if (role := splits.role_of(word))}
    rest = own - roles.keys()
    return rest <= _FOLDS | _SPLITS and (bool(rest) or len(set(roles.values())) > 1)


def _unclear(table: LabelList, at: int, values: Counter[str]) -> NoisylabError:
    shown = abbreviate(value[:60] for value, _ in values.most_common())
    return NoisylabError(
        f"{table.path}: the column {table.name(at)!r} looks like splits or folds, but its values {shown} do not say "
        f"which rows are for testing. {_RENAME} {_FIX} of a column named 'split'. {_LAST_RESORT}"
    )
