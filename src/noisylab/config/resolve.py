"""Settings in layers: a method's defaults, the preset, its rules, then params.yaml and its chains of `base`."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from noisylab.config.datasets import Datasets
from noisylab.config.params import CorruptionParams, Params, TableParams
from noisylab.config.preset import LEADERBOARD, load_preset
from noisylab.config.reading import params_error, validate
from noisylab.config.rules import Case
from noisylab.errors import NoisylabError, suggest
from noisylab.methods.contract import Method
from noisylab.models.backbones.sources import is_path, is_repository
from noisylab.noise.names import parse_noise
from noisylab.pipeline.keys.units import in_library
from noisylab.plugins.named_definitions import Plugged
from noisylab.recipe import OWN_NETWORKS, Recipe
from noisylab.settings import NAME_RULE, Settings, is_name

MAX_BASES = 100
Written = dict[str, tuple[str, Any]]
"""For each setting that the user gave: the key in params.yaml, and the value."""


def _chain(section: str, name: str, given: Mapping[str, Any], known: Collection[str]) -> tuple[str, Written]:
    """Follow `base` down to a known name, and gather the user's values on the way."""
    written: Written = {}
    visited: list[str] = []
    while len(visited) <= MAX_BASES:
        values = dict(given.get(name, {}))
        base = values.pop("base", None)
        written = {key: (f"{section}.{name}.{key}", value) for key, value in values.items()} | written
        visited.append(name)
        if name in known:
            if base not in (None, name):
                raise params_error(
                    f"{section}.{name}.base", f"'{name}' is built in. Give the variant a name of its own."
                )
            return name, written
        if base is None:
            hint = f"{suggest(name, known)} A new variant needs a `base`."
            raise params_error(f"{section}.{name}", f"unknown {section[:-1]} '{name}'. {hint}")
        if not isinstance(base, str) or (base not in known and base not in given):
            hint = suggest(base, [*known, *(other for other in given if other != name)])
            raise params_error(f"{section}.{name}.base", f"unknown {section[:-1]} '{base}'. {hint}")
        if base in visited:
            raise params_error(
                f"{section}.{name}.base", f"the `base` settings form a cycle: {' -> '.join([*visited, base])}"
            )
        name = base
    raise params_error(f"{section}.{visited[0]}.base", f"the chain of bases is longer than the limit of {MAX_BASES}")


def overlaid(model: type[Settings], preset: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """The user's values over the preset's. A preset's `nesterov` holds only for SGD with momentum."""
    values = {**preset, **own}
    has_momentum = values.get("optimizer", "sgd") == "sgd" and 0 not in map(values.get, ("momentum", "late_momentum"))
    if model is Recipe and "nesterov" not in own and not has_momentum:
        values.pop("nesterov", None)
    return values


class PresetValues(NamedTuple):
    recipe: dict[str, Any]
    settings: dict[str, Any]
    by_authors: bool = False
    """Whether this is the recipe that the method's authors published."""
    quoted: bool = False
    """Whether the papers' tables give a result that was made under that recipe."""


class Resolver:
    def __init__(self, params: Params, methods: Mapping[str, type[Method]], plugged: Plugged | None = None) -> None:
        self.plugged = plugged or Plugged()
        self.params, self.preset = params, load_preset(params.preset)
        self.methods = methods
        self._library = {method: name for name, method in methods.items() if in_library(method.__module__)}
        self.method_names = {*methods, *params.methods}
        self.recipe_names = {*self.preset.recipes, *params.recipes}
        self.datasets = Datasets(params.datasets, self.plugged.datasets, self.preset)

    def paper_tables(self) -> dict[str, tuple[TableParams, dict[str, str]]]:
        """The preset's tables, less what the user's settings have taken from them."""
        tables = {}
        for name, (table, notes) in self.preset.paper_tables().items():
            given = self.params.tables.get(name, TableParams())
            if name == LEADERBOARD and given.datasets and given.noises and given.methods:
                problem = "this name is built in. Give a table with its own datasets, noises and methods another name."
                raise params_error(f"tables.{name}", problem)
            listed = given.methods or table.methods or []
            vary = {key: values for key, values in table.vary.items() if "." not in key or key.split(".")[0] in listed}
            whole = not any(self.datasets.settings(dataset)[0].set_aside for dataset in table.datasets or [])
            noises = [noise for noise in table.noises or [] if whole or not parse_noise(noise).human_set]
            tables[name] = table.model_copy(update={"vary": vary, "noises": noises}), notes
        return tables

    def check(self) -> None:
        """Find mistakes also in what no table uses yet."""
        for section in ("datasets", "recipes", "methods", "tables"):
            for name in getattr(self.params, section):
                if not is_name(name):
                    raise params_error(f"{section}.{name}", NAME_RULE)
        for name in self.params.datasets:
            self.datasets.settings(name)
        # Bases first, so that a mistake is reported under the name where it stands.
        for name in sorted(self.params.recipes, key=lambda name: name not in self.preset.recipes):
            root, written = self.recipe_chain(name)
            self.check_network(self.typed(Recipe, self.preset.recipes[root], written, f"recipes.{name}"), name)
        for name in sorted(self.params.methods, key=lambda name: name not in self.methods):
            self.method(name)

    def method(self, name: str) -> tuple[type[Method], Any]:
        """Its class, and its settings before the preset's rules."""
        root, written = self.method_chain(name)
        method = self.methods[root]
        return method, self.typed(method.Settings, self.preset_settings(root), written, f"methods.{name}")

    def check_network(self, recipe: Any, name: str) -> None:
        key, others = "network", "Without a tag, a timm model is trained from scratch."
        if recipe.network in self.plugged.networks and recipe.weights is not None:
            raise params_error(
                f"recipes.{name}.weights",
                f"this setting is only for timm's models, and {recipe.network} comes from a plug-in",
            )
        if recipe.features is not None:
            key, others = "features", "A Hugging Face repository is written OWNER/MODEL, and a folder ./FOLDER."
            if is_path(recipe.features) or is_repository(recipe.features):
                if recipe.weights is not None:
                    raise params_error(f"recipes.{name}.weights", f"{recipe.features} brings its own weights")
                return
        elif not recipe.pretrained:
            return self._check_untrained(recipe.network, f"recipes.{name}.network")
        from noisylab.models.backbones import pretrained  # timm takes seconds to import

        if module := self.plugged.registrar(getattr(recipe, key)):
            if recipe.features is not None:
                raise params_error(
                    f"recipes.{name}.features", f"a network that {module} registers cannot give features"
                )
            if recipe.weights is None:
                raise params_error(
                    f"recipes.{name}.network",
                    f"this network is registered by {module}, so give its `weights` as a file",
                )
        try:
            pretrained.check_name(getattr(recipe, key), local=recipe.weights is not None)
        except NoisylabError as error:
            raise params_error(f"recipes.{name}.{key}", f"{error} {others}") from None

    def _check_untrained(self, network: str, where: str) -> None:
        if network in (own := [*OWN_NETWORKS, *self.plugged.networks]):
            return
        import timm  # timm takes seconds to import

        if network not in (architectures := timm.list_models()):
            hint = suggest(network, [*own, *architectures])
            hint = hint if hint.startswith("Did") else f"There are {', '.join(own)} and timm's models."
            raise params_error(
                where, f"unknown network '{network}'. {hint} To use your own network, list its file under `plugins`."
            )

    def recipe_chain(self, name: str) -> tuple[str, Written]:
        return _chain("recipes", name, self.params.recipes, self.preset.recipes)

    def method_chain(self, name: str) -> tuple[str, Written]:
        return _chain("methods", name, self.params.methods, self.methods)

    def _library_method(self, name: str) -> str:
        """The nearest of the library's methods that this one is or derives from; failing that, itself."""
        return next((self._library[base] for base in self.methods[name].__mro__ if base in self._library), name)

    def _inherited(self, name: str, values: Mapping[str, Any]) -> dict[str, Any]:
        """Of the preset's values, a plug-in gets those for the settings that it has and whose defaults it kept."""
        parent = self.methods[self._library_method(name)]
        own, usual = self.methods[name].Settings.model_fields, parent.Settings.model_fields
        kept = {key for key in own.keys() & usual.keys() if own[key].default == usual[key].default}
        return {key: value for key, value in values.items() if key in kept and in_library(parent.__module__)}

    def preset_settings(self, method: str) -> dict[str, Any]:
        return self._inherited(method, self.preset.methods.get(self._library_method(method), {}))

    def preset_values(
        self, dataset: str, noise: str, method: str, recipe: str, *, authors: bool = False
    ) -> PresetValues:
        """What the preset gives a cell. With `authors`, a published recipe replaces `recipe` where there is one."""
        case = self._case(dataset, noise, method, recipe)
        published = [rule for rule in self.preset.authors_recipes if authors and rule.when.matches(case)]
        if published:
            case = replace(case, recipe=published[0].base)
        recipe_values, settings = dict(self.preset.recipes[case.recipe]), self.preset_settings(method)
        for rule in [*(rule for rule in self.preset.rules if rule.when.matches(case)), *published]:
            recipe_values |= rule.recipe
            settings |= self._inherited(method, rule.settings)
        return PresetValues(recipe_values, settings, bool(published), any(rule.quoted for rule in published))

    def former_values(self, dataset: str, noise: str, method: str, recipe: str) -> dict[str, PresetValues]:
        """What a release wrongly gave a cell, by the reason why it was wrong."""
        case, found = self._case(dataset, noise, method, recipe), dict[str, PresetValues]()
        for former in (former for former in self.preset.corrected if former.when.matches(case)):
            settings = self._inherited(method, former.settings)
            for earlier in found.values():
                for values, newer in ((earlier.recipe, former.recipe), (earlier.settings, settings)):
                    for name in values.keys() & newer.keys():
                        del values[name]
            own = found.setdefault(former.reason, PresetValues({}, {}))
            own.recipe.update(former.recipe)
            own.settings.update(settings)
        return found

    def _case(self, dataset: str, noise: str, method: str, recipe: str) -> Case:
        root, source = self.datasets.root(dataset), self.datasets.source(dataset)
        return Case(root, self._library_method(method), recipe, parse_noise(noise, None), source)

    @staticmethod
    def typed(model: type[Settings], preset: dict[str, Any], written: Written, where: str) -> Any:
        return validate(model, overlaid(model, preset, {name: value for name, (_, value) in written.items()}), where)

    def corruptions(self) -> tuple[CorruptionParams, list[str]]:
        usual = CorruptionParams(**self.preset.corruptions)
        resolved = usual.model_copy(update=self.params.corruptions.model_dump(exclude_unset=True))
        return resolved, [f"corruptions.{key}" for key, value in resolved if value != getattr(usual, key)]
