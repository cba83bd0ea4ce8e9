"""From compiled cells to jobs with keys. This needs no torch, and looks at the data anew each time."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from noisylab.datasets.digests import file_digest
from noisylab.datasets.registry import FOLDER, SOURCES
from noisylab.datasets.source import AbsentError, Content, Source
from noisylab.files import digest_value
from noisylab.mappings import flatten
from noisylab.noise.names import Noise, parse_noise
from noisylab.plan.job import HUMAN_LABELS, KEY_LENGTH, WORKERS, Job
from noisylab.plan.locks import CodeLock, DataLock
from noisylab.plan.params import DatasetParams, Params
from noisylab.plan.resources import data_resources, sample_count, training_resources
from noisylab.plan.workspace import PRIVATE, RAW, RUNS, SHARDS, Workspace


@dataclass(frozen=True)
class PlannedData:
    name: str
    source: Source
    params: DatasetParams
    content: Content
    absent: str | None
    """Why the raw data cannot be read here, if it cannot."""

    @property
    def shared(self) -> bool:
        return self.params.share or not self.source.private

    @property
    def folder(self) -> str:
        return f"{SHARDS if self.shared else PRIVATE}/{self.name}"

    @property
    def side(self) -> int | None:
        return self.source.side if self.params.image_size == "native" else self.params.image_size

    @property
    def samples(self) -> int:
        return sample_count(self.source, self.params.train_size)


class Graph:
    def __init__(self, workspace: Workspace, params: Params, compiled: dict[str, Any]) -> None:
        self.workspace, self.params, self.compiled = workspace, params, compiled
        self.jobs: dict[str, Job] = {}
        """Every job that has been asked for, by path."""
        self.keyed_code = CodeLock(workspace).standing_for(compiled["code"])
        self._execution, self._lock = params.execution(), DataLock(workspace)
        self._memory: dict[tuple[Any, ...], Any] = {}

    def job(
        self,
        kind: str,
        stem: str,
        title: str,
        settings: dict[str, Any],
        *,
        units: list[str],
        inputs: Mapping[str, Job | None] | None = None,
        **options: Any,
    ) -> Job:
        present = {role: job for role, job in (inputs or {}).items() if job is not None}
        # How raw data arrives does not matter: its content is in the settings.
        keyed = {role: job for role, job in present.items() if job.kind != "download"}
        code = [self.keyed_code[unit] for unit in units]
        key = digest_value([kind, settings, code, {role: job.key for role, job in keyed.items()}])[:KEY_LENGTH]
        if (path := f"{stem}-{key}") not in self.jobs:
            identity = flatten(settings, f"{kind}.") | {f"code.{unit}": self.keyed_code[unit] for unit in units}
            for job in keyed.values():
                identity = job.identity | identity
            fingerprints = {unit: self.compiled["code"][unit] for unit in units}
            paths = {role: job.path for role, job in present.items()}
            self.jobs[path] = Job(kind, key, path, title, settings, fingerprints, paths, options, identity)
        return self.jobs[path]

    def _once(self, make: Any, *arguments: Any) -> Any:
        if (call := (make.__name__, *arguments)) not in self._memory:
            self._memory[call] = make(*arguments)
        return self._memory[call]

    def data(self, name: str) -> PlannedData:
        data: PlannedData = self._once(self._data, name)
        return data

    def _data(self, name: str) -> PlannedData:
        source, params = SOURCES.get(name, FOLDER), DatasetParams(**self.compiled["datasets"][name])
        paths = {key: path for key, path in params.paths().items() if key != "human_labels"}
        reader, location = importlib.import_module(source.reader), self.workspace.location(name, paths)
        return PlannedData(
            name, source, params, *self._lock.content(name, paths, lambda: reader.content(name, location))
        )

    def _download(self, name: str, files: list[Any]) -> Job | None:
        if not files:
            return None
        settings = {"dataset": name, "files": [vars(file) for file in files]}
        return self.job("download", f"{RAW}/{name}/fetched", f"download of {name}", settings, units=[])

    def _data_options(self, data: PlannedData) -> dict[str, Any]:
        resources = data_resources(data.samples, data.side, self._execution)
        return {"workers": self.params.workers, "resources": resources, "dataset": data.name}

    def _pack(self, name: str) -> Job:
        data = self.data(name)
        reader, paths = importlib.import_module(data.source.reader), data.params.paths()
        files = [] if data.absent else reader.downloads(name, self.workspace.location(name, paths))
        settings = {"content": data.content.digest, "side": data.side}
        settings |= {key: getattr(data.params, key) for key in ("train_size", "test_size")}
        return self.job(
            "pack", f"{data.folder}/clean", f"shards of {name}", settings,
            units=[WORKERS["pack"], data.source.reader], inputs={"download": self._download(name, files)},
            reader=data.source.reader, paths=paths, absent=data.absent, **self._data_options(data),
        )  # fmt: skip

    def _corrupt(self, name: str, noise: Noise, seed: int) -> Job:
        data, given = self.data(name), self.compiled["corruptions"]
        settings = {"rate": noise.image_rate, "seed": seed, **{key: given[key] for key in ("severity", "constants")}}
        return self.job(
            "corrupt", f"{data.folder}/{noise.name}/images{seed}", f"{name} {noise.name} images, seed {seed}",
            settings | {"names": sorted(given["names"])}, units=[WORKERS["corrupt"]],
            inputs={"clean": self._once(self._pack, name)}, **self._data_options(data),
        )  # fmt: skip

    def _human_labels(self, name: str) -> tuple[Content, str | None, Job | None, dict[str, str]]:
        human = importlib.import_module(HUMAN_LABELS)
        paths = {key: path for key, path in self.data(name).params.paths().items() if key == "human_labels"}
        location = self.workspace.location(name, paths)
        content, absent = self._lock.content(
            f"{name} human labels", paths, lambda: Content(human.content(name, location))
        )
        return content, absent, self._download(name, [] if paths else [human.download(name)]), paths

    def _relabel(self, name: str, noise: Noise, seed: int, avoid: str | None) -> Job:
        data, units = self.data(name), [WORKERS["relabel"]]
        inputs = {"clean": self._once(self._pack, name), "avoid": self.jobs[avoid] if avoid else None}
        settings: dict[str, Any] = {"kind": noise.label_kind, "rate": noise.label_rate, "seed": seed}
        options = self._data_options(data)
        if noise.label_kind == "classmap":
            settings["class_map"] = sorted(map(list, data.source.class_map.items()))
        if noise.human_set:
            content, absent, inputs["download"], paths = self._once(self._human_labels, name)
            settings = {"kind": "human", "set": noise.human_set, "content": content.digest}
            options |= {"paths": paths, "absent": absent}
            units, seed = [*units, HUMAN_LABELS], 0
        stem, title = f"{data.folder}/{noise.name}/labels{seed}", f"{name} {noise.name} labels, seed {seed}"
        return self.job("relabel", stem, title, settings, units=units, inputs=inputs, **options)

    def _backbone(self, network: str) -> Job:
        return self.job("backbone", f"{RAW}/weights/{network}", f"weights of {network}", {"name": network}, units=[])

    def _local_weights(self, path: str) -> tuple[Content, str | None]:
        def measure() -> Content:
            if not self.workspace.locate(path).is_file():
                raise AbsentError(f"the recipe's `weights` names {path}, which is not a file")
            return Content(file_digest(self.workspace.locate(path), self.workspace.cache))

        return self._lock.content(f"weights in {path}", {"weights": path}, measure)

    def run(self, cell: dict[str, Any], seed: int) -> Job:
        name, noise, recipe = cell["dataset"], self._once(parse_noise, cell["noise"]), dict(cell["recipe_values"])
        data, weights, absent = self.data(name), recipe["weights"], None
        inputs = {"clean": self._once(self._pack, name)}
        if noise.image_rate:
            inputs["images"] = self._once(self._corrupt, name, Noise(image_rate=noise.image_rate), seed)
        if noise.label_kind:
            avoid = inputs["images"].path if noise.image_rate and self.compiled["corruptions"]["disjoint"] else None
            inputs["labels"] = self._once(self._relabel, name, self._once(parse_noise, noise.label_name), seed, avoid)
        if weights is not None:
            content, absent = self._once(self._local_weights, weights)
            recipe["weights"] = content.digest
        elif cell["pretrained"]:
            inputs["backbone"] = self._once(self._backbone, recipe["network"])
        settings = {
            "method": {"name": cell["base"], "settings": cell["settings"]},
            "recipe": recipe,
            "members": cell["members"],
            "seed": seed,
            "true_labels": data.source.true_labels,
        }
        varied = f" {cell['varied']}={cell['setting']}" if cell["varied"] else ""
        return self.job(
            "train", f"{RUNS}/{name}/{noise.name}/{cell['base']}/seed{seed}",
            f"{name} {noise.name} {cell['method']}{varied} seed {seed}", settings,
            units=[WORKERS["train"], cell["module"]], inputs=inputs,
            module=cell["module"], plugins=[] if cell["module"].startswith("noisylab.") else self.params.plugins,
            weights=weights, absent=absent, **self._execution,
            resources=training_resources(recipe, cell["members"], data.samples, data.side, self._execution),
        )  # fmt: skip
