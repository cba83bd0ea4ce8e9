"""Runs' settings under the names that `grid` and `vary` know them by."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from noisylab.pipeline.plan.sweeps import RECIPE_PREFIX
from noisylab.recipe import Recipe
from noisylab.results.run import Run
from noisylab.settings import Settings
from noisylab.utils.mappings import flatten

CELL = ("dataset", "noise", "method", "seed", "members")
OF_DATA = {
    "train_size": ("pack.train_size", None),
    "test_size": ("pack.test_size", None),
    "imbalance": ("pack.cut.imbalance", 1.0),
    "severity": ("corrupt.severity", None),
}
"""Each one's name in a run's identity, and its value where that lacks it."""


def _hashable(value: Any) -> Any:
    """So that a frame can group by it."""
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


def named_settings(
    runs: Sequence[Run], classes: Mapping[str, type[Settings]], reserved: Collection[str] = ()
) -> list[dict[str, Any]]:
    """A name that a method shares with the recipe has no bare form, but is `METHOD.NAME` and `recipe.NAME`.

    A method's setting is also `METHOD.NAME` where its name is a column of its own, or `reserved`.
    """
    chosen = [run.spec["settings"]["method"] for run in runs]
    of_methods = [flatten(classes.get(one["name"], Settings).with_unkeyed(one["settings"])) for one in chosen]
    shared = Recipe.model_fields.keys() & {name for own in of_methods for name in own}
    taken = {*CELL, *OF_DATA, *shared, *reserved}
    named = []
    for run, method, own in zip(runs, chosen, of_methods, strict=True):
        given, (_, dataset, noise, *_) = run.spec["settings"], run.spec["path"].split("/")
        values = dict(zip(CELL, (dataset, noise, method["name"], given["seed"], given["members"]), strict=True))
        values |= {f"{method['name']}.{name}" if name in taken else name: value for name, value in own.items()}
        recipe = Recipe.with_unkeyed(given["recipe"])
        values |= {RECIPE_PREFIX * (name in shared) + name: recipe.get(name) for name in Recipe.model_fields}
        values |= {name: run.spec["identity"].get(*key) for name, key in OF_DATA.items()}
        named.append({name: _hashable(value) for name, value in values.items()})
    return named
