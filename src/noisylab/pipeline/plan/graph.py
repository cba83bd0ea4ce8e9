"""From compiled cells to jobs with keys. This needs no torch, and looks at the data anew each time."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import product
from typing import Any, TypeVar

from noisylab.config.datasets import source_of
from noisylab.config.params import DatasetParams, Params
from noisylab.datasets.cuts import Cut
from noisylab.datasets.fetch.digests import file_digest
from noisylab.datasets.published import cifar_n as human
from noisylab.datasets.source import AbsentError, Content, Download
from noisylab.errors import NoisylabError
from noisylab.features.folders import folder_digest
from noisylab.models.backbones.sources import is_path
from noisylab.noise.names import Noise, parse_noise
from noisylab.pipeline.keys import corrections
from noisylab.pipeline.keys.units import in_library, library_id, make_key
from noisylab.pipeline.plan.data import PlannedData
from noisylab.pipeline.plan.resources import data_resources, features_resources, training_resources
from noisylab.pipeline.store import specs
from noisylab.pipeline.store.locks import CodeLock, DataLock
from noisylab.pipeline.store.specs import Job, Options
from noisylab.pipeline.store.workspace import RAW, RUNS, Workspace
from noisylab.plugins.readers import find_reader
from noisylab.results.corrupted_tests import set_name
from noisylab.training.run_settings import MethodChoice, RunSettings
from noisylab.utils.mappings import flatten

Made = TypeVar("Made")
MAX_CORES = 64
"""For embedding. More threads than this wait for each other in Python."""
MAX_NOISY_CLASSES = 5_000
"""Label noise stores its matrix, which grows with the square of this."""


def seeds_of(cell: dict[str, Any], seeds: list[int]) -> list[int]:
    """The seeds that a cell is trained with, out of its table's `seeds`."""
    return seeds[:1] if cell["one_seed"] else seeds


class Graph:
    def __init__(self, workspace: Workspace, params: Params, compiled: dict[str, Any]) -> None:
        self.workspace, self.params, self.compiled = workspace, params, compiled
        self.jobs: dict[str, Job] = {}
        """Every job that has been asked for, by path."""
        self.notices: dict[str, list[str]] = {}
        """For each dataset that has been looked at, what the user should hear about it."""
        self.code_lock, self.data_lock = CodeLock(workspace), DataLock(workspace)
        self.keyed_code = self.code_lock.resolve_aliases(compiled["code"], compiled["uncaptioned"])
        self._execution = params.execution()
        self._memory: dict[tuple[Any, ...], Any] = {}

    def job(
        self,
        kind: str,
        stem: str,
        title: str,
        settings: Any,
        options: Options,
        units: list[str],
        inputs: Mapping[str, Job | None] = {},
        traits: Mapping[str, Any] = {},
    ) -> Job:
        present = {role: job for role, job in inputs.items() if job is not None}
        # How raw data arrives does not matter: its content is in the settings.
        keyed = {role: job for role, job in present.items() if job.kind != "download" and role != specs.CLEAN_FEATURES}
        values, tokens = specs.plain(settings), {f"code.{unit}": self.keyed_code[unit] for unit in units}
        identity = flatten(values, f"{kind}.") | tokens
        for job in keyed.values():
            identity = job.identity | identity
        corrected = corrections.matching(
            (one for unit in units for one in self.compiled["corrections"][unit]), {**identity, **traits}
        )
        identity |= {corrections.PREFIX + name: True for name in corrected}
        key = make_key([kind, values, [*tokens.values(), *corrected], {role: job.key for role, job in keyed.items()}])
        code = {unit: self.compiled["code"][unit] for unit in units}
        paths = {role: job.path for role, job in present.items()}
        job = Job(kind, key, f"{stem}-{key}", title, settings, code, paths, options, identity)
        return self.jobs.setdefault(job.path, job)

    def _once(self, make: Callable[..., Made], *arguments: Any) -> Made:
        if (call := (make.__name__, *arguments)) not in self._memory:
            self._memory[call] = make(*arguments)
        return self._memory[call]

    def data(self, name: str) -> PlannedData:
        return self._once(self._data, name)

    def _content(self, name: str, paths: dict[str, str], *how: Any) -> tuple[Content, str | None]:
        content, absent = self.data_lock.content(name, paths, *how)
        fallback = (
            "its files are missing, so their description in data.lock is used, and a change to them would go"
            f" unnoticed. {absent}"
        )
        self.notices[name] = [fallback] if absent else list(content.notices)
        return content, absent

    def _data(self, name: str) -> PlannedData:
        params, origin = DatasetParams(**self.compiled["datasets"][name]), self.compiled["origins"][name]
        root, plugin = origin["root"], origin["plugin"]
        source, unit = source_of(root, params, plugin), plugin["unit"] if plugin else ""
        paths = {key: path for key, path in params.paths().items() if key != "human_labels"}
        reader, reading = find_reader(self.workspace, source.unit, self.params.plugins, unit), params.reading()
        location = self.workspace.location(root, paths, reading)
        locked = {} if plugin else paths  # What a function would return cannot be known without its files.
        content = self._content(name, locked, lambda: reader.content(root, location), params.paths().values(), reading)
        return PlannedData(name, root, source, params, *content, unit)

    def _download(self, name: str, files: list[Download]) -> Job | None:
        if not files:
            return None
        settings = specs.DownloadSettings(name, files)
        return self.job("download", f"{RAW}/{name}/fetched", f"download of {name}", settings, Options(), [])

    def _options(self, data: PlannedData, **others: Any) -> specs.DataOptions:
        resources = data_resources(data.samples, data.side, self._execution)
        return specs.DataOptions(data.root, resources["cpus"], resources=resources, **others)

    def _pack(self, name: str, outliers: bool = False) -> Job:
        """With `outliers`, of the classes that the dataset sets aside."""
        data = self.data(name)
        given, reader, paths = data.params, data.source.unit, data.params.paths()
        location = self.workspace.location(data.root, paths)
        files = (
            [] if data.absent or data.definition else find_reader(self.workspace, reader).downloads(data.root, location)
        )
        settings = specs.PackSettings(data.content.digest, data.side, given.train_size, given.test_size)
        if (cut := Cut(1.0 if outliers else given.imbalance, given.set_aside, outliers)) != Cut():
            settings = specs.CutSettings(**vars(settings), cut=cut)
        own = {"plugins": self.params.plugins, "definition": data.definition} if data.definition else {}
        options = self._options(data, reader=reader, paths=paths, reading=given.reading(), absent=data.absent, **own)
        units, inputs = [library_id("jobs.pack"), reader], {"download": self._download(data.root, files)}
        title = f"{'outliers' if outliers else 'shards'} of {name}"
        return self.job("pack", f"{data.folder}/clean", title, settings, options, units, inputs)

    def _corrupt(self, name: str, noise: Noise, seed: int) -> Job:
        data, given = self.data(name), self.compiled["corruptions"]
        names = sorted(given["names"])
        settings: specs.CorruptSettings | specs.OpenSetSettings
        settings = specs.CorruptSettings(noise.image_rate, seed, given["severity"], given["constants"], names)
        stem, title = f"{data.folder}/{noise.name}/images{seed}", f"{name} {noise.name} images, seed {seed}"
        inputs, unit = {"clean": self._once(self._pack, name)}, library_id("jobs.corrupt")
        if noise.open_set:
            other = self.compiled["origins"][name]["outliers"]
            inputs["outliers"], unit = self._once(self._pack, other, other == name), library_id("jobs.open_set")
            settings = specs.OpenSetSettings(noise.image_rate, seed, inputs["outliers"].key)
        return self.job("corrupt", stem, title, settings, self._options(data), [unit], inputs)

    def _corrupt_tests(self, name: str, corruption: str, severity: int) -> Job:
        data, test_set = self.data(name), set_name(corruption, severity)
        stem, title = f"{data.folder}/test-{test_set}/images0", f"{name} test images, {test_set}"
        settings, inputs = specs.CorruptTestsSettings(corruption, severity), {"clean": self._once(self._pack, name)}
        return self.job(
            "corrupt_tests", stem, title, settings, self._options(data), [library_id("jobs.corrupt_tests")], inputs
        )

    def _human_labels(self, name: str) -> tuple[Content, Options, Job | None]:
        given = self.data(name).params.paths()
        paths = {key: path for key, path in given.items() if key == "human_labels"}
        location = self.workspace.location(root := self.data(name).root, paths)
        content, absent = self._content(
            f"{name} human labels", paths, lambda: Content(human.content(root, location)), given.values()
        )
        options = self._options(self.data(name), paths=paths, absent=absent)
        return content, options, self._download(root, [] if paths else [human.download(root)])

    def _label_noise(self, name: str, noise: Noise, seed: int, avoid: str | None) -> Job:
        data, units = self.data(name), [library_id("jobs.relabel")]
        inputs = {"clean": self._once(self._pack, name), "avoid": self.jobs[avoid] if avoid else None}
        settings: specs.SyntheticLabels | specs.HumanLabels
        if noise.human_set:
            content, options, inputs["download"] = self._once(self._human_labels, name)
            settings, units, seed = (
                specs.HumanLabels("human", noise.human_set, content.digest),
                [*units, library_id("datasets.human")],
                0,
            )
        else:
            pairs = sorted(data.source.class_map.items()) if noise.label_kind == "classmap" else None
            settings = specs.SyntheticLabels(str(noise.label_kind), noise.label_rate, seed, pairs)
            classes, listed = data.content.classes or 0, data.params.labels or data.params.path or name
            too_many = f"{listed} has {classes:,} classes, and the limit for label noise is {MAX_NOISY_CLASSES:,}."
            units += [self.compiled["noises"][noise.label_kind]] if noise.is_plugged else []
            plugins = self.params.plugins if noise.is_plugged else []
            options = self._options(data, absent=too_many if classes > MAX_NOISY_CLASSES else None, plugins=plugins)
        stem, title = f"{data.folder}/{noise.name}/labels{seed}", f"{name} {noise.name} labels, seed {seed}"
        return self.job("relabel", stem, title, settings, options, units, inputs)

    def _backbone(self, network: str) -> Job:
        settings = specs.BackboneSettings(network)
        stem = f"{RAW}/weights/{network.replace('/', '--')}"
        return self.job("backbone", stem, f"weights of {network}", settings, Options(), [])

    def _local_weights(self, path: str) -> tuple[Content, str | None]:
        def measure() -> Content:
            if not self.workspace.locate(path).is_file():
                raise AbsentError(f"the recipe's `weights` names {path}, which is not a file.")
            return Content(file_digest(self.workspace.locate(path), self.workspace.cache))

        return self._content(f"weights in {path}", {"weights": path}, measure)

    def local_backbone(self, path: str) -> tuple[Content, str | None]:
        return self._once(self._local_backbone, path)

    def _local_backbone(self, path: str) -> tuple[Content, str | None]:
        folder, cache = self.workspace.locate(path), self.workspace.cache
        return self._content(
            f"backbone in {path}", {"features": path}, lambda: Content(folder_digest(folder, path, cache))
        )

    def _features(
        self, name: str, shards: str, backbone: str, weights: str | None, size: int | None, precision: str
    ) -> Job:
        """Of the clean or corrupted images at the path `shards`."""
        data, images, folder = self.data(name), self.jobs[shards], backbone if is_path(backbone) else None
        keyed, digest, absent, fetched = backbone, None, None, None
        if folder is not None:
            content, absent = self.local_backbone(folder)
            keyed = content.digest
        elif weights is not None:
            content, absent = self._once(self._local_weights, weights)
            digest = content.digest
        else:
            if self.workspace.locate(backbone).is_dir():
                raise NoisylabError(f"`features: {backbone}` means a download. To use the folder, write ./{backbone}.")
            fetched = self._once(self._backbone, backbone)
        given, corrupted = self.params, images.kind != "pack"
        resources = features_resources(data.samples, data.side, self._execution)
        cores = given.cores if isinstance(given.cores, int) else MAX_CORES
        options = specs.FeatureOptions(
            data.root, folder, weights, given.device, cores, given.jobs_per_gpu, absent=absent, resources=resources
        )
        noise = images.path.split("/")[-2] if corrupted else "clean"
        seed = images.settings.seed if images.kind == "corrupt" else 0
        how = backbone, weights, size, precision
        clean = self._once(self._features, name, images.inputs["clean"], *how) if corrupted else None
        stem, title = f"{data.folder}/{noise}/features{seed}", f"features of {images.title.removeprefix('shards of ')}"
        settings, inputs = (
            specs.FeatureSettings(keyed, digest, size, precision),
            {"shards": images, "backbone": fetched, specs.CLEAN_FEATURES: clean},
        )
        return self.job("features", stem, title, settings, options, [library_id("jobs.features")], inputs)

    def _run_inputs(self, name: str, noise: str, seed: int, recipe: dict[str, Any]) -> dict[str, Job]:
        inputs = dict(self._once(self._noisy_data, name, noise, seed))
        if recipe.get("features"):
            for role, shards in (("features", "clean"), ("corrupted_features", "images")):
                if shards in inputs:
                    inputs[role] = self._embedded(name, inputs[shards], recipe)
        return inputs

    def _embedded(self, name: str, shards: Job, recipe: dict[str, Any]) -> Job:
        how = recipe["features"], recipe["weights"], recipe["image_size"], recipe.get("feature_precision", "auto")
        return self._once(self._features, name, shards.path, *how)

    def _noisy_data(self, name: str, noise_name: str, seed: int) -> dict[str, Job]:
        noise, inputs = self._once(parse_noise, noise_name, None), {"clean": self._once(self._pack, name)}
        if noise.image_rate:
            inputs["images"] = self._once(self._corrupt, name, self._once(parse_noise, noise.image_name), seed)
        if noise.label_kind:
            avoid = inputs["images"].path if noise.image_rate and self.compiled["corruptions"]["disjoint"] else None
            labels = self._once(parse_noise, noise.label_name, None)
            inputs["labels"] = self._once(self._label_noise, name, labels, seed, avoid)
        return inputs

    def runs(self, cell: dict[str, Any], seeds: Iterable[int]) -> list[specs.TrainJob]:
        asked = self._once(self._tests_asked, cell["dataset"], cell["noise"], cell["base"])
        return [self._with_tests(run, cell, asked.get(run.path, {})) for run in self._trainings(cell, seeds)]

    def _tests_asked(self, *which: str) -> dict[str, dict[tuple[str, int], None]]:
        """By path, the corruptions and severities for the runs of a dataset, noise and method.

        Tables share runs, and a run has one job, so it gets those of every table that has it.
        """
        asked: dict[str, dict[tuple[str, int], None]] = {}
        for name, params in self.params.tables.items():
            if (tests := params.corrupted_tests) is not None:
                table, sets = self.compiled["tables"][name], dict.fromkeys(product(tests.names, tests.severities))
                for cell in (
                    cell for cell in table["cells"] if (cell["dataset"], cell["noise"], cell["base"]) == which
                ):
                    for run in self._trainings(cell, seeds_of(cell, table["seeds"])):
                        asked.setdefault(run.path, {}).update(sets)
        return asked

    def _with_tests(self, run: specs.TrainJob, cell: dict[str, Any], sets: Iterable[tuple[str, int]]) -> specs.TrainJob:
        """Corrupted test sets are inputs of the run's job, but not of its key: they cannot change the training."""
        if not sets or run.corrupted_tests:
            return run
        name, recipe, inputs, keys = cell["dataset"], cell["recipe_values"], {}, {}
        unit = library_id("jobs.evaluate")
        for corruption, severity in sets:
            test_set, images = (
                set_name(corruption, severity),
                self._once(self._corrupt_tests, name, corruption, severity),
            )
            source = self._embedded(name, images, recipe) if cell["features"] else images
            inputs[specs.TEST_ROLE + test_set] = source.path
            keys[test_set] = make_key([source.key, self.keyed_code[unit]])
        # Evaluating one set takes less than an epoch of training.
        data, longer = self.data(name), recipe | {"epochs": recipe["epochs"] + len(keys)}
        resources = training_resources(longer, cell["members"], data.samples, data.side, self._execution)
        options = replace(run.options, corrupted_tests=keys, resources=resources)
        code = run.code | {unit: self.compiled["code"][unit]}
        self.jobs[run.path] = replace(run, code=code, inputs=run.inputs | inputs, options=options)
        return self.jobs[run.path]

    def _trainings(self, cell: dict[str, Any], seeds: Iterable[int]) -> list[specs.TrainJob]:
        name, noise, unit, recipe = cell["dataset"], cell["noise"], cell["unit"], dict(cell["recipe_values"])
        data, weights, absent, backbone = self.data(name), recipe["weights"], None, None
        if cell["features"]:  # The features' key has the backbone's files, by their content.
            embedded = self._run_inputs(name, "clean", 0, cell["recipe_values"])["features"]
            recipe["features"], recipe["weights"], weights = embedded.settings.backbone, None, None
        elif weights is not None:
            content, absent = self._once(self._local_weights, weights)
            recipe["weights"] = content.digest
        elif cell["pretrained"]:
            backbone = self._once(self._backbone, recipe["network"])
        resources = training_resources(recipe, cell["members"], data.samples, data.side, self._execution)
        units = [library_id("jobs.train"), unit, *filter(None, [cell["network_unit"]])]
        plugins = [] if all(map(in_library, units)) else self.params.plugins
        corrected = [specs.CorrectedValue(**value) for value in cell["corrected"]]
        options = specs.RunOptions(
            unit, plugins, weights, **self._execution, absent=absent, resources=resources, corrected=corrected
        )
        method = MethodChoice(cell["base"], cell["settings"])
        varied = f" {cell['varied']}={cell['setting']}" if cell["varied"] else ""
        return [
            self.job(
                "train",
                f"{RUNS}/{name}/{noise}/{method.name}/seed{seed}",
                f"{name} {noise} {cell['method']}{varied} seed {seed}",
                RunSettings(method, recipe, cell["members"], seed, data.source.true_labels),
                options,
                units,
                self._run_inputs(name, noise, seed, cell["recipe_values"]) | {"backbone": backbone},
                cell["traits"] | {"data.has_validation": data.source.has_validation},
            )
            for seed in seeds
        ]
