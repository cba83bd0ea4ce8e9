"""What a dataset's name stands for: a built-in one, a plug-in's, a folder, or a variant of any of these."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from noisylab.config.params import DatasetParams
from noisylab.config.preset import Preset
from noisylab.config.reading import params_error
from noisylab.datasets.registry import FOLDER, OUTLIERS, PLUGGED, SOURCES
from noisylab.datasets.source import Source
from noisylab.errors import suggest
from noisylab.plugins.definitions import Definition

_NOTHING_SET = DatasetParams()


def lineage(name: str, given: Mapping[str, DatasetParams]) -> tuple[str, DatasetParams]:
    """Follow `base` to the dataset whose files are read, and gather what the user set on the way."""
    visited, params = [name], given.get(name, _NOTHING_SET)
    while (base := given.get(visited[-1], _NOTHING_SET).base) is not None:
        if base in visited:
            circle = " -> ".join([*visited, base])
            raise params_error(f"datasets.{visited[-1]}.base", f"the `base` settings form a cycle: {circle}")
        visited.append(base)
        params = given.get(base, _NOTHING_SET).model_copy(update=params.model_dump(exclude_unset=True))
    return visited[-1], params


def source_of(root: str, params: DatasetParams, plugged: Mapping[str, Any] | None = None) -> Source:
    """What planning knows of the dataset once its outliers are set aside. `plugged` is as a compiled plan has it."""
    source = replace(PLUGGED, label=root, true_labels=plugged["true_labels"]) if plugged else SOURCES.get(root, FOLDER)
    if not params.set_aside or source.class_count is None:
        return source
    count = source.class_count - params.set_aside
    class_map = {label: other for label, other in source.class_map.items() if max(label, other) < count}
    return replace(source, class_count=count, class_map=class_map)


class Datasets:
    def __init__(self, given: Mapping[str, DatasetParams], plugged: Mapping[str, Definition], preset: Preset) -> None:
        self.given, self.plugged, self.preset = given, plugged, preset
        self.names = {*SOURCES, *plugged, *given}

    def root(self, name: str) -> str:
        """The dataset whose files are read."""
        return lineage(name, self.given)[0]

    def plugin(self, name: str) -> dict[str, Any] | None:
        found = self.plugged.get(self.root(name))
        return {"unit": found.unit, "true_labels": found.true_labels} if found else None

    def source(self, name: str) -> Source:
        return source_of(*lineage(name, self.given), self.plugin(name))

    def _check_origin(self, name: str) -> None:
        given, known = self.given.get(name, _NOTHING_SET), [*SOURCES, *self.plugged]
        if name in known and (given.kind or given.base):
            key, what = ("kind", "your folder") if given.kind else ("base", "the variant")
            whose = "built in" if name in SOURCES else "a plug-in's"
            raise params_error(f"datasets.{name}.{key}", f"'{name}' is {whose}. Give {what} a name of its own.")
        if given.kind and given.base:
            raise params_error(
                f"datasets.{name}.kind", "a variant takes its `kind` from its `base`, so remove this setting"
            )
        if name not in known and not (given.kind or given.base):
            hint = f"{suggest(name, known)} Your own images need `kind: folder`."
            raise params_error(f"datasets.{name}", f"unknown dataset '{name}'. {hint}")
        for key, other in (("base", given.base), ("outliers", given.outliers)):
            if isinstance(other, str) and other not in self.names:
                hint = suggest(other, self.names - {name})
                raise params_error(f"datasets.{name}.{key}", f"unknown dataset '{other}'. {hint}")

    def settings(self, name: str) -> tuple[DatasetParams, list[str]]:
        """A dataset's settings, and the keys by which they depart from the preset's."""
        self._check_origin(name)
        (root, given), source = lineage(name, self.given), self.source(name)
        self._check_origin(root)
        plugged = self.plugged.get(root)
        if plugged and plugged.takes_optional != (given.path is not None):
            problem = "'path' is missing" if plugged.takes_optional else f"{plugged} has no argument `path`"
            raise params_error(f"datasets.{name}", problem)
        if source.class_count is not None and source.class_count < 2:
            raise params_error(f"datasets.{name}.outliers", "it leaves fewer than two classes")
        if given.kind and not given.path:
            raise params_error(f"datasets.{name}", "'path' is missing")
        if given.share and source.private and root in SOURCES:
            raise params_error(f"datasets.{name}.share", f"the terms of {source.label} forbid sharing it")
        if given.backbone and not given.kind:
            problem = (
                "this setting is only for the audit of a `kind: folder` dataset. For a table, name the backbone as"
                " `features` in its recipe."
            )
            raise params_error(f"datasets.{name}.backbone", problem)
        for key in [*(given.paths().keys() - source.keys), *(() if given.kind else given.reading())]:
            raise params_error(f"datasets.{name}.{key}", f"{name} has no such key. {suggest(key, source.keys)}")
        large = {} if source.side or plugged else self.preset.large_images
        usual = DatasetParams(**large | self.preset.datasets.get(root, {}))
        resolved = usual.model_copy(update=given.model_dump(exclude_unset=True))
        sizes = ["train_size", "test_size", "image_size", "imbalance", *(["outliers"] if resolved.set_aside else [])]
        return resolved, [f"datasets.{name}.{key}" for key in sizes if getattr(resolved, key) != getattr(usual, key)]

    def is_shared(self, name: str) -> bool:
        return self.settings(name)[0].share or not self.source(name).private

    def check_outliers(self, name: str) -> None:
        where, other = f"datasets.{name}.outliers", self.outliers(name)
        if other is None:
            raise params_error(
                where,
                "open-set noise needs this setting. Name another dataset, or give the number of classes to set aside.",
            )
        if not self.settings(name)[0].set_aside and self.root(other) == self.root(name):
            raise params_error(
                where,
                f"{other} has the classes of {name} itself. To use some of those classes as outliers, give their"
                " number instead.",
            )
        if self.is_shared(name) and not self.is_shared(other):
            raise params_error(
                where, f"{other} is private, and its images would be shared through the shards of {name}"
            )

    def outliers(self, name: str) -> str | None:
        """The dataset that open-set noise draws from: another, or this one if it sets classes aside."""
        root, given = lineage(name, self.given)
        return name if given.set_aside else given.outliers if isinstance(given.outliers, str) else OUTLIERS.get(root)
