"""What is compared. A side adds the methods of its own registry, and all else is the same for both."""

from collections.abc import Iterator
from fnmatch import fnmatch
from itertools import product
from pathlib import Path
from typing import Any, Literal, NamedTuple

from noisylab.methods.registry import find_methods
from release_comparison.artefacts import read_json
from release_comparison.photos import BACKBONE

Section = dict[str, Any]

WEIGHTS, PLUGIN, STAGED_PLUGINS = "weights.safetensors", "steady.py", "staged_plugins.py"
PLUGIN_SOURCES = {PLUGIN: "plugin.py", STAGED_PLUGINS: STAGED_PLUGINS}
SAMPLE = "fashion_sample"
DUAL_NOISE = "0.3y+0.2x"
SEVERITIES, CONSTANTS = range(1, 6), (32, 64, 224)
SMALL = {
    "base": "cycle", "network": "small_cnn", "widths": [6, 12], "batch_size": 40, "lr": 0.1, "epoch_samples": None,
    "milestones": [0.6, 0.8], "warmup": 0.3, "validation": 0.2,
}  # fmt: skip
RECIPES = {
    # Long enough that every method leaves its warm-up, ends its ramps and passes both milestones.
    "long": SMALL | {"epochs": 6},
    "short": SMALL | {"epochs": 2},
    "streamed": SMALL | {"epochs": 2, "image_size": 24, "batch_size": 20},
}
VARIANTS = {
    "dropout_ensemble": {"base": "confidence_lm", "ensemble": "dropout"},
    "batch_ensemble": {"base": "confidence_lm", "ensemble": "batch"},
    "one_network": {"base": "confidence_lm", "ensemble": "single"},
    "no_penalty": {"base": "confidence_lm", "penalty": False, "image_threshold": 0.15},
    "estimated_rate": {"base": "co_teaching", "noise_rate": "estimate"},
    "true_forward": {"base": "forward", "true_matrix": True},
    "soft_dyr": {"base": "dyr", "targets": "soft"},
    "adam_ccr": {"base": "ccr", "matrix_optimizer": "adam", "targets": "soft", "backward_lr": 0.001},
    "penalised_dividemix": {"base": "dividemix", "confidence_penalty": True, "loss_epochs": 2},
}
BY_HAND = {"disc": {"threshold_momentum": 0.99, "hard_weight": 1}, "promix": {"small_loss_share": 0.5}}
"""Values that the preset may choose otherwise than the release did. Set by hand they keep their keys, so the bytes are
compared."""


class PipelineCase(NamedTuple):
    """A workspace, whose `targets` are planned and then built as far as `until`."""

    params: Section
    until: Literal["plan", "data", "runs"] = "runs"

    def runs(self, kind: str) -> bool:
        return {"plan": False, "data": kind not in ("train", "render"), "runs": kind != "render"}[self.until]


class PhotoCase(NamedTuple):
    """A command that writes to `out/`. A model then labels the photos."""

    command: Literal["audit", "train"]
    photos: Path
    flags: list[object]


Cases = Iterator[tuple[str, PipelineCase | PhotoCase]]


def _table(datasets: list[str], noises: list[str], methods: list[str], recipe: str = "short", **more: Any) -> Section:
    return {"datasets": datasets, "noises": noises, "methods": methods, "recipe": recipe, **more}


def _params(datasets: Section, tables: Section, recipes: Section | None = None, **more: Any) -> Section:
    """Under `paper` most methods keep their defaults. The other presets give some terms of the losses no weight."""
    return {
        "preset": "paper", "device": "cpu", "workers": 0, "keep_weights": True, "targets": list(tables),
        "datasets": {SAMPLE: {"train_size": 200, "test_size": 60}} | datasets,
        "recipes": RECIPES | (recipes or {}), "tables": tables, "methods": BY_HAND, **more,
    }  # fmt: skip


def _methods(datasets: Section, patterns: list[str]) -> Cases:
    """The methods share one workspace, since planning takes longer than a run."""
    names = [name for name in sorted(find_methods()) if any(fnmatch(name, pattern) for pattern in patterns)]
    yield "methods", PipelineCase(_params(datasets, {"methods": _table([SAMPLE], [DUAL_NOISE], names, "long")}))
    tables = {
        "variants": _table([SAMPLE], [DUAL_NOISE], list(VARIANTS), "long", members=2),
        "ensembles": _table([SAMPLE], [DUAL_NOISE], ["ce_ensemble", "cores2", "ccr"], members=2, seeds=[0, 1]),
        "many_classes": _table(["cifar100"], ["pair-0.3"], ["ccr", "cores2", "elr", "forward", "confidence_l"]),
    }
    yield "variants", PipelineCase(_params(datasets, tables, methods=BY_HAND | VARIANTS))
    plugin = _table([SAMPLE], ["0.3y"], ["steady"])
    yield "plugin", PipelineCase(_params(datasets, {"plugin": plugin}, plugins=[PLUGIN]))
    staged = _table([SAMPLE], ["0.3y"], ["head_first", "twice", "gentle_revision"])
    yield "staged-plugins", PipelineCase(_params(datasets, {"staged": staged}, plugins=[STAGED_PLUGINS]))
    told = ["co_teaching", "true_forward"]
    tables = {
        "noisy": _table([SAMPLE], ["0.3y"], ["cores2", *told, "estimated_rate", "t_revision", "dividemix"], "pooled"),
        "clean": _table([SAMPLE], ["clean"], told, "pooled"),
    }
    recipes = {"pooled": RECIPES["long"] | {"epoch_samples": 120}}
    yield "balanced-epochs", PipelineCase(_params(datasets, tables, recipes, methods=BY_HAND | VARIANTS))


def _recipes(datasets: Section) -> Cases:
    resident = {
        "augment": ["none", "resized_crop"], "image_size": [20], "optimizer": ["adam"], "schedule": ["cosine"],
        "epoch_samples": [90], "precision": ["float32", "bfloat16"], "downsample": ["stride"], "validation": [0],
        "momentum": [0], "weight_decay": [0], "widths": [[4, 4, 8]], "milestones": [[]], "warmup": [0],
    }  # fmt: skip
    streamed = {"augment": ["none", "resized_crop"], "epoch_samples": [30], "image_size": [None]}
    recipes = {
        "adam": RECIPES["long"] | {"optimizer": "adam", "schedule": "cosine", "lr": 0.01},
        "resnet": RECIPES["short"]
        | {"base": "dual", "augment": "crop_flip", "epochs": 1, "image_size": 8, "lr": 0.001, "epoch_samples": 18},
        "pretrained": RECIPES["streamed"] | {"network": BACKBONE, "weights": WEIGHTS, "image_size": 32, "lr": 0.01},
    }
    tables = {
        "resident": _table([SAMPLE], ["0.3y"], ["ce"], vary=resident),
        "streamed": _table(["listed"], [DUAL_NOISE], ["ce"], "streamed", vary=streamed),
        "two_views": _table(["listed"], [DUAL_NOISE], ["dividemix", "confidence_lm"], "streamed", members=2),
        "adam": _table([SAMPLE], ["0.3y"], ["ce", "volminnet"], "adam"),
    }
    yield "recipes", PipelineCase(_params(datasets, tables, recipes))
    tables = {
        "resnets": _table(["few"], ["clean"], ["ce"], "resnet", vary={"network": ["resnet18", "resnet34"]}),
        "pooled_stem": _table(["few"], ["clean"], ["ce"], "pooled_stem"),
        "pretrained": _table([SAMPLE, "listed"], ["0.3y"], ["ce"], "pretrained"),
    }
    recipes["pooled_stem"] = recipes["resnet"] | {"network": "resnet18", "image_size": 72}
    few = datasets["listed"] | {"train_size": 12, "test_size": 4}
    yield "networks", PipelineCase(_params(datasets | {"few": few}, tables, recipes))

    recipes = {"frozen": {"base": "cycle", "network": "linear", "epochs": 3, "batch_size": 40, "image_size": 32}}
    recipes["frozen"] |= {"features": BACKBONE, "weights": WEIGHTS, "feature_precision": "float32"}
    frozen = _table([SAMPLE], [DUAL_NOISE], ["ce", "dividemix"], "frozen")
    yield "frozen-features", PipelineCase(_params(datasets, {"frozen": frozen}, recipes))


def _data(offered: Section, datasets: Section) -> Cases:
    synthetic = ["clean", "0.4y", "randmat-0.4", "pair-0.4", "classmap-0.4", "instance-0.4", "0.4x"]
    human = {dataset: [f"human-{name}" for name in names] for dataset, names in offered["human_sets"].items()}
    tables = {
        "synthetic": _table([SAMPLE], synthetic, ["ce"]),
        "cifar10": _table(["cifar10"], [*human["cifar10"], "classmap-0.4", "instance-0.4", "human-worst+0.3x"], ["ce"]),
        "cifar100": _table(["cifar100"], [*human["cifar100"], "classmap-0.4"], ["ce"]),
        "streamed": _table(["listed"], ["instance-0.4"], ["ce"], "streamed"),
    }
    yield "noises", PipelineCase(_params(datasets, tables))
    cut = {"base": SAMPLE, "train_size": 200, "test_size": 60, "imbalance": 4, "outliers": 2}
    # Without a validation split, whose draw under open-set noise has been corrected.
    open_set = _table(["cut"], ["open-0.2"], ["ce"], vary={"validation": [0]})
    yield "open-set", PipelineCase(_params(datasets | {"cut": cut}, {"open_set": open_set}))
    disjoint = _table([SAMPLE], [DUAL_NOISE, "pair-0.3+0.3x", "instance-0.3+0.3x"], ["ce"])
    yield "disjoint", PipelineCase(_params(datasets, {"disjoint": disjoint}, corruptions={"disjoint": True}))

    small, large = ["fashion_mnist", "cifar10", "cifar100", "tiny_imagenet"], ["webvision50", "clothing1m", "food101n"]
    squares = datasets["class_folders"] | {"image_size": 24, "train_size": 50, "share": True}
    tables = {
        "resident": _table([*small, "squares"], ["0.5x"], ["ce"]),
        "streamed": _table([*large, "listed", "class_folders"], ["clean"], ["ce"], "streamed"),
        "corrupted": _table(["listed"], ["0.9x"], ["ce"], "streamed"),
    }
    names = {"names": offered["corruptions"]}
    yield "readers", PipelineCase(_params(datasets | {"squares": squares}, tables, corruptions=names))

    table = {"corrupted": _table([SAMPLE, "cifar10"], ["1x"], ["ce"])}
    for constants, severity in product(CONSTANTS, SEVERITIES):
        corruptions = names | {"constants": constants, "severity": severity}
        params = _params(datasets, table, corruptions=corruptions, preset="demo")
        yield f"corruptions-{constants}-{severity}", PipelineCase(params, until="data")


def _photos(inputs: Path) -> Cases:
    photos, backbone = inputs / "photos", ["--backbone", BACKBONE, "--image-size", 32]
    decided, tested = ["--decisions", inputs / "decisions.csv"], ["--test-labels", inputs / "test.csv"]
    listed = ["--labels", inputs / "train.csv"]
    yield "photos-audit", PhotoCase("audit", photos, backbone)
    yield "photos-audit-decided", PhotoCase("audit", photos, [*backbone, *listed, *decided])
    yield "photos-head", PhotoCase("train", photos, [*backbone, *decided, *tested])
    yield "photos-head-ccr", PhotoCase("train", photos, [*backbone, *listed, "--method", "ccr", "--epochs", 6])
    yield "photos-fine-tune", PhotoCase("train", photos, [*backbone, *tested, "--fine-tune", "--epochs", 3])
    # Fine-tuning with mirror images has been corrected, so only this case keeps its key.
    yield "photos-no-mirror", PhotoCase("train", photos, [*backbone, "--fine-tune", "--no-mirror", "--epochs", 3])


def _papers(offered: Section, datasets: Section) -> Cases:
    """What can be downloaded has no path here, so its keys are the ones that users have."""
    private = {name: datasets[name] for name in ("webvision50", "clothing1m", "food101n")}
    for preset in offered["presets"]:
        params = {"preset": preset, "targets": offered["tables"], "datasets": private}
        yield f"papers-{preset}", PipelineCase(params, until="plan")


def all_cases(inputs: Path, methods: list[str]) -> Cases:
    """`inputs` is the folder that inputs.py has filled. The case `methods` has those that match one of `methods`."""
    datasets, offered = read_json(inputs / "datasets.json"), read_json(inputs / "offered.json")
    yield from _methods(datasets, methods)
    yield from _recipes(datasets)
    yield from _data(offered, datasets)
    yield from _photos(inputs)
    yield from _papers(offered, datasets)
