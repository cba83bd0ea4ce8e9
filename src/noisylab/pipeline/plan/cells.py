"""Expanding a table into its cells, each with its resolved recipe and settings."""

import json
from itertools import product
from typing import Any

from pydantic import ValidationError

from noisylab.config.params import TableParams
from noisylab.config.reading import params_error, validate
from noisylab.config.resolve import PresetValues, Resolver, Written, overlaid
from noisylab.errors import NoisylabError, suggest
from noisylab.methods.contract import Method, resolve_settings
from noisylab.migrations.preset_values import corrected_values
from noisylab.models.backbones.sources import shown_name
from noisylab.noise.names import HUMAN_ENTRIES, parse_noise
from noisylab.pipeline.keys.units import id_of, in_library, module_of
from noisylab.pipeline.plan.sweeps import MEMBERS, Owner, Point, Sweep
from noisylab.recipe import MAX_EPOCHS, Recipe, scaled_epochs
from noisylab.settings import Settings
from noisylab.utils.text import as_written

TUNING_HOLD_OUT = 0.1


def _departures(resolved: Any, usual: Any, written: Written) -> list[str]:
    return [key for setting, (key, _) in written.items() if getattr(resolved, setting) != getattr(usual, setting)]


def _traits(method: type[Method], privileged: bool) -> dict[str, Any]:
    """What a correction may ask about a method, beyond a run's identity."""
    own = [base for base in method.__mro__ if base not in Method.__mro__ and not in_library(base.__module__)]
    return {
        "method.privileged": privileged,
        "method.has_stages": method.stages is not Method.stages,
        "method.plugin_defines": sorted({name for base in own for name in vars(base) if not name.startswith("_")}),
    }


class Expander:
    def __init__(self, resolver: Resolver, name: str, table: TableParams) -> None:
        self.resolver, self.table, self.where = resolver, table, f"tables.{name}"
        self.datasets, self.noises = table.datasets or [], dict.fromkeys(table.noises or [])
        self.methods = dict.fromkeys(table.methods or [])
        self._all_seeds, self._one_seed = sorted(table.seeds), set(table.one_seed)
        self._check_names()
        self.sweep = Sweep(resolver, table, self.where)
        self._check_tuning()
        self._check_authors_recipes()
        self.modified: list[str] = []
        self.holds_out = False
        """Whether tuning has given some cell validation data that its recipe lacks."""
        self._without_authors: dict[str, dict[str, None]] = {}

    @property
    def notes(self) -> list[str]:
        """What readers must know about the recipes. Call `cells` first."""
        if not self.table.authors_recipes:
            return []
        notes = ["Each method has its authors' recipe, so the rows differ in more than the method."]
        for dataset, methods in self._without_authors.items():
            notes.append(f"On {dataset}, these have none and use the recipe {self.table.recipe}: {', '.join(methods)}.")
        return notes

    def run_count(self) -> int:
        """With the skipped cells, and without expanding any."""
        runs = sum(self.sweep.row_count(method) * len(self._seeds(method)) for method in self.methods)
        return len(self.datasets) * len(self.noises) * runs

    def _seeds(self, method: str) -> list[int]:
        return self._all_seeds[:1] if method in self._one_seed else self._all_seeds

    def cells(self) -> list[dict[str, Any]]:
        self._check_noises()
        skipped = {(skip.method, skip.noise) for skip in self.table.skip}
        cells: dict[str, dict[str, Any]] = {}
        for dataset, method in product(self.datasets, self.methods):
            for point, noise in product(self.sweep.points(method), self.noises):
                if (method, noise) not in skipped:
                    cell = self._cell(dataset, noise, method, point)
                    # `1e-3` beside `0.001` is one cell.
                    cells.setdefault(json.dumps([dataset, noise, method, cell["varied_settings"]]), cell)
        if not cells:
            raise params_error(f"{self.where}.skip", "this skips every cell of the table")
        return list(cells.values())

    def _check_names(self) -> None:
        resolver, table = self.resolver, self.table
        for key, kind, names, known in (
            ("datasets", "dataset", self.datasets, resolver.datasets.names),
            ("also", "method", table.also, resolver.method_names),
            ("methods", "method", self.methods, resolver.method_names),
            ("recipe", "recipe", [table.recipe], resolver.recipe_names),
            ("skip", "method", [skip.method for skip in table.skip], resolver.method_names),
            ("baseline", "row", [table.baseline] if table.baseline else [], self.methods),
        ):
            for name in names:
                if name not in known:
                    hint = " To use your own method, list its file under `plugins`." if kind == "method" else ""
                    raise params_error(f"{self.where}.{key}", f"unknown {kind} '{name}'. {suggest(name, known)}{hint}")

    def _check_tuning(self) -> None:
        if self.table.tune and any(axis.target == ("recipe", "validation") for axis in self.sweep.axes):
            raise params_error(
                f"{self.where}.tune",
                "tuning cannot compare the values, because the sweep also changes the validation data",
            )
        if self.table.tune and not self.sweep.axes:
            problem = "there is nothing to choose from. List the values under `vary` or `grid`."
            raise params_error(f"{self.where}.tune", problem)

    def _check_authors_recipes(self) -> None:
        if self.table.authors_recipes and not self.resolver.preset.authors_recipes:
            problem = f"the preset {self.resolver.params.preset} has no authors' recipes, which need the papers' scale."
            raise params_error(f"{self.where}.authors_recipes", f"{problem} Set `preset: paper`, or remove this key.")

    def _check_noises(self) -> None:
        where, datasets = f"{self.where}.noises", self.resolver.datasets
        for dataset, name in product(self.datasets, self.noises):
            try:
                noise, source = parse_noise(name, self.resolver.plugged.noises), datasets.source(dataset)
            except NoisylabError as error:
                raise params_error(where, str(error)) from None
            # People gave labels of the classes that are set aside, too.
            human = () if datasets.settings(dataset)[0].set_aside else HUMAN_ENTRIES.get(datasets.root(dataset), ())
            if noise.human_set and noise.human_set not in human:
                valid = ", ".join(f"human-{one}" for one in human) or "none"
                raise params_error(where, f"{dataset} lacks the labels '{noise.label_name}'. It has {valid}.")
            if noise.label_kind == "classmap" and not source.class_map:
                raise params_error(where, f"'{name}' needs a map of similar classes, and {dataset} has none")
            if noise.open_set:
                datasets.check_outliers(dataset)
            is_free = noise.human_set or noise.is_plugged
            must_overlap = noise.image_rate and (is_free or noise.label_rate + noise.image_rate > 1)
            if must_overlap and self.resolver.corruptions()[0].disjoint:
                raise params_error(
                    "corruptions.disjoint",
                    f"the label noise and the image noise of '{name}' cannot fall on different samples",
                )

    def _at(self, point: Point, owner: Owner, model: type[Settings], usual: dict[str, Any], written: Written) -> Any:
        """The settings with all of a row's values at once, since some are valid, or invalid, only together."""
        axes = {axis.setting: axis for axis in point if axis.owner == owner}
        own = {name: value for name, (_, value) in written.items()} | {name: point[axis] for name, axis in axes.items()}
        values = overlaid(model, usual, own)
        try:
            return model.model_validate(values)
        except ValidationError as failure:
            at_fault = axes.get(str(next(iter(failure.errors()[0]["loc"]), "")))
        if at_fault:
            return validate(model, values, at_fault.where.removesuffix(f".{at_fault.setting}"))
        try:
            return validate(model, values, f"{self.where}.{'grid' if any(a.crossed for a in point) else 'vary'}")
        except NoisylabError as error:
            row = ", ".join(f"{axis.name} = {as_written(value)}" for axis, value in point.items())
            raise NoisylabError(f"{str(error).rstrip('.')}. This is the row with {row}.") from None

    def _network_unit(self, recipe: Recipe, method: type[Method]) -> str | None:
        """A network that the method's own file registers with timm is in the method's unit already."""
        unit, plugged = self.resolver.plugged.network_unit(recipe), self.resolver.plugged.networks
        return None if unit and recipe.network not in plugged and module_of(unit) == method.__module__ else unit

    def _recipe(self, method: str, preset: PresetValues, written: Written) -> Any:
        try:
            return self.resolver.typed(Recipe, preset.recipe, written, f"recipes.{self.table.recipe}")
        except NoisylabError as error:
            if not preset.by_authors:
                raise
            hint = f"In {self.where}, your settings override those of the authors' recipe of {method}."
            raise NoisylabError(f"{str(error).rstrip('.')}. {hint}") from None

    def _as_published(self, which: tuple[str, str, str, str], preset: PresetValues) -> bool:
        """Whether the preset gives a cell the recipe under which the papers' result for it was made."""
        authors = self.resolver.preset_values(*which, authors=True)
        published = authors if authors.quoted else self.resolver.preset_values(*which)
        return (published.recipe, published.settings) == (preset.recipe, preset.settings)

    def _cell(self, dataset: str, noise: str, name: str, point: Point) -> dict[str, Any]:
        resolver, source = self.resolver, self.resolver.datasets.source(dataset)
        base, given_settings = resolver.method_chain(name)
        recipe_base, given_recipe = resolver.recipe_chain(self.table.recipe)
        method = resolver.methods[base]
        which = dataset, noise, base, recipe_base
        preset = resolver.preset_values(*which, authors=self.table.authors_recipes)
        usual_recipe, usual_settings = preset.recipe, preset.settings
        if self.table.authors_recipes and not preset.by_authors:
            self._without_authors.setdefault(dataset, {})[name] = None

        def resolved(settings: Any) -> Any:
            return resolve_settings(method, settings, source.class_count) if source.class_count else settings

        recipe = self._recipe(name, preset, given_recipe)
        settings = resolved(resolver.typed(method.Settings, usual_settings, given_settings, f"methods.{name}"))
        usual = resolved(resolver.typed(method.Settings, usual_settings, {}, ""))
        self.modified += _departures(recipe, Recipe(**usual_recipe), given_recipe)
        self.modified += _departures(settings, usual, given_settings)
        self.modified += resolver.datasets.settings(dataset)[1]
        added = parse_noise(noise, None)
        self.modified += resolver.corruptions()[1] if added.image_rate and not added.open_set else []

        asked, owners = self.table.members, {axis.owner for axis in point}
        values: dict[Owner, dict[str, Any]] = {}
        if "table" in owners:
            asked = self._at(point, "table", TableParams, {}, {}).members
        if "recipe" in owners:
            recipe = self._at(point, "recipe", Recipe, usual_recipe, given_recipe)
            values["recipe"] = recipe.model_dump(mode="json")
            if any(axis.owner == "recipe" and axis.setting in ("network", "weights", "features") for axis in point):
                resolver.check_network(recipe, self.table.recipe)
        if "method" in owners:
            unresolved = self._at(point, "method", method.Settings, usual_settings, given_settings)
            settings, values["method"] = resolved(unresolved), unresolved.model_dump(mode="json")
        if self.table.tune and not recipe.validation and not source.has_validation:
            recipe = recipe.model_copy(update={"validation": TUNING_HOLD_OUT})
            self.holds_out = True
        usual_members = resolver.preset.members
        members = method.members(settings, usual_members if asked == "ensemble" else asked, usual_members)
        values["table"] = {MEMBERS: members}
        varied = {axis.name: as_written(values[axis.owner][axis.setting]) for axis in point}
        first, _, rest = " ".join(f"{setting}={text}" for setting, text in varied.items()).partition("=")
        if recipe.epochs * resolver.params.epoch_scale > MAX_EPOCHS:
            raise params_error(
                "epoch_scale", f"it raises the recipe's {recipe.epochs:,} epochs past the limit of {MAX_EPOCHS:,}"
            )
        epochs = scaled_epochs(recipe.epochs, resolver.params.epoch_scale)
        noise_is_known = source.true_labels or added.label_kind is not None or added.open_set
        privileged = method.privileged(settings) and noise_is_known
        return {
            "dataset": dataset,
            "noise": noise,
            "method": name,
            "one_seed": name in self._one_seed,
            "base": base,
            "unit": id_of(method.__module__),
            "network_unit": self._network_unit(recipe, method),
            "label": (method.label or name) if name == base else name,
            "recipe": self.table.recipe,
            "recipe_values": recipe.model_copy(update={"epochs": epochs}).keyed(),
            "pretrained": recipe.pretrained,
            "features": shown_name(recipe.features or ""),
            "feature_noise": recipe.feature_noise if recipe.features else 0.0,
            "settings": settings.keyed(),
            "members": members,
            "varied_settings": varied,
            "varied": first,  # A run's title joins these two with `=`.
            "setting": rest,
            "privileged": privileged,
            "form": method.form(settings),
            "traits": _traits(method, privileged),
            "as_published": self._as_published(which, preset),
            "corrected": corrected_values(
                resolver.former_values(*which),
                PresetValues(Recipe(**usual_recipe).keyed(), usual.keyed()),
                PresetValues(given_recipe, given_settings),
                resolver.params.epoch_scale,
            ),
        }
