"""What `vary` and `grid` ask of each method of a table."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Literal

from noisylab.config.params import TableParams
from noisylab.config.reading import params_error
from noisylab.config.resolve import Resolver
from noisylab.errors import NoisylabError, suggest
from noisylab.recipe import Recipe

MEMBERS = "members"
RECIPE_PREFIX = "recipe."
_MOST_PROBED = 100
Owner = Literal["method", "recipe", "table"]


@dataclass(frozen=True, eq=False)
class Axis:
    """One key of `vary` or `grid`."""

    where: str
    """Its whole key in params.yaml."""
    crossed: bool
    method: str | None
    """The one method that it is aimed at."""
    name: str
    """As rows show it, which is without the method."""
    owner: Owner
    values: list[Any]

    @property
    def setting(self) -> str:
        return self.name.removeprefix(RECIPE_PREFIX)

    @property
    def target(self) -> tuple[Owner, str]:
        return self.owner, self.setting


Point = dict[Axis, Any]
"""The values of one row."""


class Sweep:
    """The settings of `vary` take turns, and each of their values is crossed with the whole `grid`."""

    def __init__(self, resolver: Resolver, table: TableParams, where: str) -> None:
        self._resolver = resolver
        self._fields = {
            name: resolver.methods[resolver.method_chain(name)[0]].Settings.model_fields for name in table.methods or []
        }
        self._method_settings = {setting for fields in self._fields.values() for setting in fields}
        # Tuning must search for every method, so there a name that only some methods have is the recipe's.
        in_all = {setting for setting in self._method_settings if all(setting in one for one in self._fields.values())}
        self._plain_settings = self._method_settings - (Recipe.model_fields.keys() - in_all if table.tune else set())
        self.axes = [
            self._read(f"{where}.{section}.{key}", key, values, crossed=section == "grid")
            for section, given in (("grid", table.grid), ("vary", table.vary))
            for key, values in given.items()
        ]
        self._positions = {axis: position for position, axis in enumerate(self.axes)}
        self._aimed_at: dict[str | None, list[Axis]] = {}
        for axis in self.axes:
            self._aimed_at.setdefault(axis.method, []).append(axis)
        self._of_method = {method: self._reaching(method) for method in self._fields}

    def row_count(self, method: str) -> int:
        """Without expanding any."""
        crossed, in_turn = self._split(method)
        return math.prod(len(axis.values) for axis in crossed) * (sum(len(axis.values) for axis in in_turn) or 1)

    def points(self, method: str) -> Iterator[Point]:
        """A method that has none of the settings gets one, which is empty."""
        crossed, in_turn = self._split(method)
        turns: list[Point] = [{axis: value} for axis in in_turn for value in axis.values]
        for *values, turn in product(*(axis.values for axis in crossed), turns or [{}]):
            yield dict(zip(crossed, values, strict=True)) | turn

    def _split(self, method: str) -> tuple[list[Axis], list[Axis]]:
        axes = self._of_method[method]
        return [axis for axis in axes if axis.crossed], [axis for axis in axes if not axis.crossed]

    def _read(self, where: str, key: str, values: list[Any], *, crossed: bool) -> Axis:
        if owner := _owner(key, self._plain_settings):
            name = RECIPE_PREFIX + key if owner == "recipe" and key in self._method_settings else key
            return Axis(where, crossed, None, name, owner, values)
        method, dot, name = key.partition(".")
        if method not in self._fields:
            if dot and f"{method}." != RECIPE_PREFIX:
                hint = suggest(method, [*self._fields, "recipe"])
                raise params_error(where, f"'{method}' is not among this table's methods. {hint}")
            hint = suggest(name or key, [MEMBERS, *Recipe.model_fields, *self._method_settings])
            raise params_error(where, f"neither the recipe nor these methods have this setting. {hint}")
        if not dot:
            raise params_error(where, f"name the method and its setting in one key, as in `{method}.SETTING: [...]`")
        if not (owner := _owner(name, set(self._fields[method]))):
            hint = suggest(name, [MEMBERS, *Recipe.model_fields, *self._fields[method]])
            raise params_error(where, f"neither the recipe nor {method} has this setting. {hint}")
        if owner == "recipe":  # One spelling for all methods, so that their rows can be paired.
            setting = name.removeprefix(RECIPE_PREFIX)
            name = RECIPE_PREFIX + setting if setting in self._method_settings else setting
        return Axis(where, crossed, method, name, owner, values)

    def _reaching(self, method: str) -> list[Axis]:
        """The axes that make a difference to this method. One that is aimed at it takes the place of a plain one."""
        plain, aimed = self._aimed_at.get(None, []), self._aimed_at.get(method, [])
        plain = [axis for axis in plain if axis.owner != "method" or axis.setting in self._fields[method]]
        _refuse_repeats(plain)
        _refuse_repeats(aimed)
        names, taken = {axis.target: axis.name for axis in plain}, {axis.target for axis in aimed}
        order = list(dict.fromkeys(axis.target for axis in sorted(plain + aimed, key=self._positions.__getitem__)))
        axes = [axis for axis in plain if axis.target not in taken]
        axes += [replace(axis, name=names.get(axis.target, axis.name)) for axis in aimed]
        axes.sort(key=lambda axis: order.index(axis.target))
        counts = [axis for axis in axes if axis.owner == "table"]
        if counts and not self._takes_members(method, axes):
            if counts[0].method:
                raise params_error(counts[0].where, f"{method} has a fixed number of networks")
            axes.remove(counts[0])
        return axes

    def _takes_members(self, name: str, axes: list[Axis]) -> bool:
        """As the method is set, or at some value that `members` is crossed with."""
        method, settings = self._resolver.method(name)
        if method.members(settings, 1, 1) != method.members(settings, 3, 1):
            return True
        in_grid = any(axis.crossed for axis in axes if axis.owner == "table")
        for axis in (axis for axis in axes if axis.owner == "method" and (axis.crossed or in_grid)):
            if len(axis.values) > _MOST_PROBED:  # Counting must stay quick, and rows that are equal merge later.
                return True
            for value in axis.values:
                with suppress(NoisylabError):  # The cell that has this value says what is wrong with it.
                    changed = self._resolver.typed(method.Settings, dict(settings) | {axis.setting: value}, {}, "")
                    if method.members(changed, 1, 1) != method.members(changed, 3, 1):
                        return True
        return False


def _owner(name: str, method_settings: set[str]) -> Owner | None:
    """A name that both have is the method's, unless it is written `recipe.NAME`."""
    if name == MEMBERS:
        return "table"
    if name in method_settings:
        return "method"
    return "recipe" if name.removeprefix(RECIPE_PREFIX) in Recipe.model_fields else None


def _refuse_repeats(axes: list[Axis]) -> None:
    """Two keys of `vary` take turns, but crossed with each other they would give one row two values."""
    first: dict[tuple[Owner, str], Axis] = {}
    for axis in axes:
        other = first.setdefault(axis.target, axis)
        if other is not axis and (other.crossed or axis.crossed):
            raise params_error(axis.where, f"{other.where} gives this setting too. List its values in one place.")
