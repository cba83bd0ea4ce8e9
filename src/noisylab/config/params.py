"""The schema of params.yaml. Recipes and methods are checked later, against their own settings."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from noisylab.datasets.source import Reading
from noisylab.datasets.value_range import ValueRange
from noisylab.errors import NoisylabError, suggest
from noisylab.noise.names import BENCHMARK, CORRUPTIONS, SEVERITIES, parse_noise
from noisylab.settings import Count, Number, Positive, Settings, Whole

PresetName = Literal["demo", "small", "medium", "features", "paper"]
PRESETS = get_args(PresetName)
ALL = "all"


def _noise(text: Any) -> str:
    """Accepts any name of a label noise, because a plug-in's noises are known only once it has been imported."""
    try:
        return parse_noise(str(text), None).name
    except NoisylabError as error:
        raise ValueError(str(error)) from None


def _one_of(kind: str, known: Collection[str]) -> AfterValidator:
    def check(name: str) -> str:
        if name not in known:
            raise ValueError(f"unknown {kind} '{name}'. {suggest(name, known)}")
        return name

    return AfterValidator(check)


def _distinct(values: list[Any]) -> list[Any]:
    first: dict[Any, Any] = {}
    for value in values:
        first.setdefault(value if isinstance(value, str | int | float) else (repr(value),), value)
    return list(first.values())


def _ordered(ends: tuple[float, float]) -> tuple[float, float]:
    return ValueRange(*ends).ends(floats=False)


def _not_a_count(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        raise ValueError(f"{value!r} could be a seed or a count. List the seeds, such as [0, 1, 2].")
    return value


OneOrList = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
WholeIfDigits = BeforeValidator(lambda value: int(value) if isinstance(value, str) and value.isdecimal() else value)
Several = (Field(fail_fast=True), OneOrList, Field(min_length=1), AfterValidator(_distinct))
NoiseName = Annotated[str, BeforeValidator(_noise)]
ColumnName = Annotated[str, BeforeValidator(lambda value: str(value) if isinstance(value, int) else value)]
Text = Annotated[ColumnName, AfterValidator(lambda text: " ".join(text.split()))]
Values = dict[str, Annotated[list[Any], *Several]]
Seed = Annotated[Whole, Field(ge=0, lt=2**32)]


class Section(Settings):
    @model_validator(mode="before")
    @classmethod
    def _empty_is_absent(cls, values: Any) -> Any:
        """YAML reads a section whose lines are all commented out as null, which must mean that it is absent."""
        if isinstance(values, dict):
            return {key: value for key, value in values.items() if value is not None or key not in cls.model_fields}
        return {} if values is None else values


class DatasetParams(Section):
    kind: Literal["folder"] | None = None
    """Write `folder` for a dataset of your own images."""
    base: str | None = None
    """The name of another dataset. This one is then a variant of it, and inherits its settings."""
    imbalance: Annotated[Number, Field(ge=1)] = 1.0
    """Cuts the training set to a long tail, in which the largest class has this many times the images of the smallest.
    1 changes nothing."""
    outliers: Annotated[Count | str, WholeIfDigits] | None = None
    """Where open-set noise gets its outliers. Name another dataset, or give a number to set that many of this dataset's
    last classes aside."""
    path: str | None = None
    """The folder or archive that holds the dataset. An open dataset without a path is downloaded."""
    labels: str | None = None
    """For a folder: a file that lists the images with their labels. It is not needed if there is a subfolder for each
    class."""
    test_labels: str | None = None
    """For a folder: a file that lists the test images with their labels. A table needs this or a test split."""
    decisions: str | None = None
    """For a folder: the file with the decisions that you saved from an audit's review page."""
    backbone: str | None = None
    """For a folder: the pretrained network that its audit and its classifier use, by default `facebook/dinov2-small`.
    Tables take their network from the recipe instead."""
    encoding: str | None = None
    """For a folder: the text encoding of its lists, such as `cp1252`, if they are not UTF-8."""
    path_column: ColumnName | None = None
    """For a folder: the column of its lists that holds the images' paths. Give the column's name, or its number from 1
    if the list has no header."""
    label_column: ColumnName | None = None
    """For a folder: the column that holds the labels, given in the same way."""
    splits: bool = True
    """For a folder: whether to follow columns and subfolders that mark splits or groups. With false, images that are
    marked for testing are trained on too."""
    value_range: Annotated[tuple[Number, Number], AfterValidator(_ordered)] | None = None
    """For a folder: the two pixel values that become black and white in 16-bit, signed and float images. By default
    they are fitted to the training images."""
    human_labels: str | None = None
    """For CIFAR: your copy of the CIFAR-N labels, such as `CIFAR-100_human.pt`. Without it, they are downloaded."""
    ilsvrc12_path: str | None = None
    """For `webvision50`: the folder with ImageNet's validation set, which is the second test set."""
    food101_path: str | None = None
    """For `food101n`: your copy of Food-101, which supplies the test set. Without it, Food-101 is downloaded."""
    share: bool = False
    """For a folder or a plug-in's dataset: whether its images and class names may go into Git and DVC. By default they
    stay private."""
    train_size: Count | Literal["all"] = "all"
    """Use only this many training images, or `all`. They are chosen at random, and are the same for every seed."""
    test_size: Count | Literal["all"] = "all"
    """Use only this many test images, or `all`. They are chosen in the same way."""
    image_size: Annotated[Count, Field(ge=8, le=128)] | Literal["native"] = "native"
    """A number from 8 to 128 stores the images as centred squares of that size, which training keeps in memory.
    `native` keeps their own size, and large images are then streamed from disk."""

    @property
    def set_aside(self) -> int:
        """How many of its own classes serve as outliers."""
        return self.outliers if isinstance(self.outliers, int) else 0

    def paths(self) -> dict[str, str]:
        others = {"kind", "base", "imbalance", "outliers", "share", "train_size", "test_size", "image_size"}
        others |= {"backbone", *Reading.__annotations__}
        return self.model_dump(exclude=others, exclude_none=True)

    def reading(self) -> dict[str, Any]:
        """The fields of `Reading` that are set."""
        return self.model_dump(include=set(Reading.__annotations__), exclude_defaults=True)


class CorruptionParams(Section):
    names: Annotated[list[Annotated[str, _one_of("corruption", CORRUPTIONS)]], *Several] = list(CORRUPTIONS[:3])
    """The corruptions that an image noise such as `0.3x` uses. Each corrupted image gets one of them at random."""
    severity: Annotated[Whole, Field(ge=1, le=5)] = 5
    """The severity of the corruptions, from 1 to 5."""
    constants: Annotated[Literal["auto", 32, 64, 224], WholeIfDigits] = "auto"
    """Which benchmark's strengths to use: 32 for CIFAR-C, 64 for Tiny-ImageNet-C, or 224 for ImageNet-C. `auto` takes
    the one nearest to the size of the images."""
    disjoint: bool = False
    """Whether labels are flipped only on images that are not corrupted. By default, the two kinds of noise pick their
    samples independently."""


class CorruptedTestParams(Settings):
    names: Annotated[list[str], Field(min_length=1, fail_fast=True), OneOrList] = [ALL]
    """The corruptions, each of which becomes a test set. `all` stands for the 15 corruptions of CIFAR-C."""
    severities: Annotated[list[Annotated[Whole, Field(ge=1, le=5)]], Field(min_length=1, fail_fast=True), OneOrList] = [
        *SEVERITIES
    ]
    """The severities, from 1 to 5. The accuracy under a corruption is the mean over them."""

    @field_validator("names")
    @classmethod
    def _known(cls, names: list[str]) -> list[str]:
        for name in names:
            if name not in (ALL, *CORRUPTIONS):
                raise ValueError(f"unknown corruption '{name}'. {suggest(name, (ALL, *CORRUPTIONS))}")
        return list(dict.fromkeys(one for name in names for one in (BENCHMARK if name == ALL else [name])))

    @field_validator("severities")
    @classmethod
    def _in_order(cls, severities: list[int]) -> list[int]:
        return sorted(set(severities))


def _in_full(value: Any) -> Any:
    """Names alone ask for every severity."""
    if isinstance(value, bool):
        return {} if value else None
    return {"names": value} if isinstance(value, str | list | tuple) else value


CorruptedTests = Annotated[CorruptedTestParams | None, BeforeValidator(_in_full)]


class Skip(Section):
    method: str
    noise: NoiseName


class TableParams(Section):
    """Every setting has a default, so that a user can change a single setting of a built-in table."""

    datasets: Annotated[list[str], *Several] | None = None
    """The datasets. The table has a cell for each combination of a dataset, a noise and a method."""
    noises: Annotated[list[NoiseName], *Several] | None = None
    """The noises, such as `clean`, `0.4y` or `pair-0.45+0.3x`."""
    methods: Annotated[list[str], *Several] | None = None
    """The methods or named variants, which become the rows."""
    also: Annotated[list[str], Field(fail_fast=True), OneOrList] = []
    """Further methods. Use this to add yours to a built-in table without repeating its list."""
    seeds: Annotated[list[Seed], *Several, BeforeValidator(_not_a_count)] = [0]
    """The seeds, as a list such as `[0, 1, 2]`. Each cell is trained once for each. For a given seed, all methods see
    the same data."""
    one_seed: Annotated[list[str], Field(fail_fast=True), OneOrList] = []
    """Methods that are trained only with the lowest seed, to save time."""
    recipe: str = "cycle"
    """The name of the recipe that all rows share."""
    authors_recipes: bool = False
    """Whether each method uses the recipe that its authors published, instead of the shared one. It needs `preset:
    paper`."""
    members: Annotated[Count, Field(le=1_000)] | Literal["ensemble"] | None = None
    """The number of networks that each method trains, or `ensemble` for the preset's ensemble size. By default each
    method has its usual number. Some, such as `ce` and `dividemix`, always keep theirs."""
    vary: Values = {}
    """Settings to sweep one at a time, each with a list of values, such as `{q: [0.3, 0.7]}`."""
    grid: Values = {}
    """Settings to sweep in every combination, written in the same way."""
    tune: Literal["selected", "last"] | None = None
    """Shows only the best values of the sweep for each cell, by validation accuracy at the `selected` or the `last`
    epoch."""
    corrupted_tests: CorruptedTests = None
    """Adds corrupted versions of the test set. Write `all`, a list of corruptions, or the two settings `names` and
    `severities`."""
    skip: Annotated[list[Skip], Field(fail_fast=True)] = []
    """Cells to leave out, such as `[{method: gce, noise: 0.4y}]`."""
    show: Annotated[list[str], *Several] = ["selected", "last"]
    """The results that the Markdown and LaTeX show. Each is a column of the CSV or a plug-in's metric."""
    baseline: str | None = None
    """The method that every row is compared with, by paired differences."""
    rank: bool = False
    """Whether to rank the methods by their mean over all columns."""
    figure: bool = True
    """Whether a sweep or a ranking also gets a plot."""
    title: str | None = None
    """The title of the table."""
    caption: Text | None = None
    """Your own caption for the table."""
    headers: dict[ColumnName, Text] = {}
    """Your own names for noises, datasets, test sets and columns, such as `{0.6y: Severe}`."""
    noise_headers: Literal["names", "words"] = "names"
    """How the noises are written in the header: by their `names`, or in `words` such as Sym. 40 %."""
    labels: dict[ColumnName, Text] = {}
    """Your own names for methods, varied settings and their values, such as `{gce: GCE (ours)}`."""
    banner: bool = True
    """Whether the rendered table and its plots say which preset they come from."""
    bold: Literal["significant", "best"] = "significant"
    """Which results are bold. `significant` marks a result that is significantly better than all others in its column,
    and `best` marks the best mean."""
    latex: Literal["table", "tabular"] = "table"
    """What the .tex file holds: a whole `table` with its caption and notes, or a single `tabular` to paste into a
    paper."""

    def changed_by(self, given: "TableParams") -> "TableParams":
        """This table with the settings that `given` sets, and with the methods of `also` appended to `methods`."""
        table = self.model_copy(update={key: getattr(given, key) for key in given.model_fields_set})
        return table.model_copy(update={"methods": _distinct([*(table.methods or []), *table.also])})


class Execution(Section):
    """How jobs run. None of these settings is part of a cache key."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where jobs run. `auto` uses a GPU if there is one, `cpu` never does, and `cuda` fails if there is none."""
    threads: Annotated[Count, Field(le=4_096)] = 1
    """The number of CPU threads of each training job. It affects rounding, so a table says if its runs differ in it."""
    workers: Annotated[Whole, Field(ge=0, le=4_096)] | Literal["auto"] = "auto"
    """The number of processes that decode streamed images, and of threads that pack shards. With `auto`, a run on a GPU
    takes its share of the cores, minus its `threads`, up to 32. Every other job takes 4."""
    jobs_per_gpu: Count = 1
    """How many local jobs share each GPU."""
    compile: bool | Literal["auto"] = "auto"
    """Whether to use `torch.compile`. `auto` compiles only on a GPU, and not for a head on frozen features or a method
    whose `auto_compile` is false, such as `disc` and `promix`."""
    keep_weights: bool = False
    """Whether each run stores its last and its selected weights. Turning this on retrains only the runs that lack
    them."""
    max_minutes: Count = 1440
    """The longest time that a job requests from a cluster, in minutes."""
    bundle_minutes: Annotated[Whole, Field(ge=0)] = 60
    """Short runs share one cluster job of up to this many minutes. 0 gives every run its own job, and does the same for
    local heads on frozen features."""
    cores: Annotated[Count | Literal["all"], WholeIfDigits] = "all"
    """The most cores that all local jobs use together, counted by their `threads`, or `all`."""
    chunk_size: Count = 5_000
    """How many photos one job scans and embeds for an audit or a classifier."""


Overrides = Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)]


class Params(Execution):
    preset: PresetName = "demo"
    """The scale of the experiments, which sets the data, the recipes and some settings of the methods: `demo`, `small`,
    `medium`, `features` or `paper`."""
    epoch_scale: Positive = 1.0
    """A factor on the epochs of every recipe. Warm-ups, milestones and stages are fractions of the run, so they scale
    with it."""
    targets: Annotated[list[str], OneOrList] = ["table1"]
    """What `dvc repro` builds, and `snakemake` if you name no target. List tables, figures, `report`, or the audit,
    cleaned list or classifier of a folder."""
    plugins: Annotated[list[str], OneOrList] = []
    """Python files or modules with your own methods, networks, noises, datasets and metrics."""
    datasets: dict[str, DatasetParams] = {}
    """The settings of each dataset, under its name. Add your own folders and variants here."""
    corruptions: CorruptionParams = CorruptionParams()
    """How an image noise corrupts training images."""
    recipes: dict[str, Overrides] = {}
    """Recipes by name. Change the papers' recipes `dual` and `cycle` here, or add your own, with a `base` that names
    the recipe to start from."""
    methods: dict[str, Overrides] = {}
    """The settings of each method, under its name. An entry with a new name and a `base` is a named variant of that
    method."""
    tables: dict[str, TableParams] = {}
    """Tables by name. Add your own here, or change single settings of a built-in table."""

    def execution(self) -> dict[str, Any]:
        """What a job itself must know. The rest only decides when and where it starts."""
        return self.model_dump(include=set(Execution.model_fields) - {"bundle_minutes", "cores", "chunk_size"})
