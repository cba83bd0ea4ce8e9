"""How the recipes of rows differ, where the rows share a dataset and a noise."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from noisylab.results.captions import dataset_heading, line_name, noise_heading
from noisylab.results.ranking import Variant
from noisylab.results.rows import Row, group, telling_settings, variant_name
from noisylab.utils.text import as_written

Place = tuple[str, str]
"""A dataset and a noise."""
MEMBERS = "members"


@dataclass(frozen=True)
class Differences:
    usual: str
    """The commonest value of each setting in which rows differ."""
    by_variant: dict[Variant, str]
    """What each row has in place of those. A row with the usual values and no extra stage is left out."""


def recipe_differences(rows: list[Row], *, in_table: bool) -> Differences:
    """Without what a row's label says already. A table also shows the count of networks, and tuned values."""
    places = _by_place(rows)
    usual: dict[str, list[Place]] = {}
    own: dict[Variant, dict[str, list[Place]]] = {}
    for place, rivals in places.items():
        recipes = [_recipe(row) for row in rivals]
        departures: list[list[str]] = [[] for _ in rivals]
        for name in _differing(recipes):
            untold = [at for at, row in enumerate(rivals) if not _is_told(row, name, recipes[at][name], in_table)]
            for commonest, _ in Counter(recipes[at][name] for at in untold).most_common(1):
                usual.setdefault(f"{name} = {commonest}", []).append(place)
                for at in (at for at in untold if recipes[at][name] != commonest):
                    departures[at].append(f"{name} = {recipes[at][name]}")
        for row, texts in zip(rivals, departures, strict=True):
            for text in texts + _extra_stages(row):
                own.setdefault(variant_name(row), {}).setdefault(text, []).append(place)
    firsts, variants = {place: rivals[0] for place, rivals in places.items()}, group(rows, variant_name)
    by_variant = {
        variant: _with_places(own[variant], {_place(row): row for row in members})
        for variant, members in variants.items()
        if variant in own
    }
    return Differences(_with_places(usual, firsts), by_variant)


def recipe_notes(rows: list[Row], *, in_table: bool) -> list[str]:
    """A sentence for each row that differs. Rows that differ in the same way share one."""
    differences, variants = recipe_differences(rows, in_table=in_table), group(rows, variant_name)
    notes = [f"The rows' recipes differ. Unless stated: {differences.usual}."] if differences.usual else []
    for text, alike in group(differences.by_variant, differences.by_variant.__getitem__).items():
        names = (line_name(variants[one], telling_settings(variants[one][0])) for one in alike)
        notes.append(f"Recipe of {'; '.join(names)}: {text}.")
    return notes


def own_recipes(rows: list[Row]) -> dict[int, str]:
    """By the `id` of a cell, its value of every setting in which its column's rows differ. Each text stands alone."""
    texts = {}
    for rivals in _by_place(rows).values():
        recipes = [_recipe(row) for row in rivals]
        names = _differing(recipes)
        for row, recipe in zip(rivals, recipes, strict=True):
            texts[id(row.cell)] = ", ".join([*(f"{name} = {recipe[name]}" for name in names), *_extra_stages(row)])
    return {cell: text for cell, text in texts.items() if text}


def _place(row: Row) -> Place:
    return row.cell.dataset, row.cell.noise


def _by_place(rows: Iterable[Row]) -> dict[Place, list[Row]]:
    """One row for each cell, whatever its test sets. A quoted row has no recipe, nor has one that awaits tuning."""
    trained = (row for row in rows if not row.quoted and not (row.candidates and not row.finished))
    return group({id(row.cell): row for row in trained}.values(), _place)


def _recipe(row: Row) -> dict[str, str]:
    return {name: as_written(value) for name, value in (row.cell.recipe_values | {MEMBERS: row.cell.members}).items()}


def _differing(recipes: list[dict[str, str]]) -> list[str]:
    return [name for name, value in recipes[0].items() if any(recipe[name] != value for recipe in recipes)]


def _is_told(row: Row, name: str, value: str, in_table: bool) -> bool:
    told = row.cell.varied_settings if in_table else telling_settings(row)
    return told.get(f"recipe.{name}", told.get(name)) == value or (in_table and name == MEMBERS)


def _extra_stages(row: Row) -> list[str]:
    """Only a run knows how long a method's stages are."""
    planned = row.cell.recipe_values.get("epochs")
    trained = sorted({run.summary["epochs"] for run in row.done.values()})
    if planned is None or trained in ([], [planned]):
        return []
    return [f"{' or '.join(map(str, trained))} epochs over all its stages instead of {planned}"]


def _with_places(texts: dict[str, list[Place]], everywhere: dict[Place, Row]) -> str:
    """Such as `epochs = 300; at 0.8y: lr = 0.01`."""
    parts = group(texts, lambda text: _where(texts[text], everywhere))
    return "; ".join(where + ", ".join(parts[where]) for where in sorted(parts, key=bool))


def _where(places: Collection[Place], everywhere: dict[Place, Row]) -> str:
    if len(places) == len(everywhere):
        return ""
    datasets, parts = group(everywhere, lambda place: place[0]), []
    for dataset, own in group(places, lambda place: place[0]).items():
        name = f"on {dataset_heading(everywhere[own[0]], with_test_set=False)}" * (len(datasets) > 1)
        noises = f"at {', '.join(noise_heading(everywhere[one]) for one in own)}" * (len(own) < len(datasets[dataset]))
        parts.append(" ".join(filter(None, (name, noises))))
    return f"{' and '.join(parts)}: "
