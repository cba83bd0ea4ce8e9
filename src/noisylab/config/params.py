"""The schema of params.yaml. Recipes and methods are checked later, against their own settings."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from noisylab.config.corrupted_tests import CorruptedTests
from noisylab.datasets.source import Reading
from noisylab.datasets.value_range import ValueRange
from noisylab.errors import NoisylabError, suggest
from noisylab.noise.names import CORRUPTIONS, parse_noise
from noisylab.settings import Count, Number, Positive, Settings, Whole

PresetName = Literal["demo", "small", "medium", "features", "paper"]
PRESETS = get_args(PresetName)


def _noise(text: Any) -> str:
    """Whether a plug-in has a noise of this name shows only once they are imported."""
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
        """A key whose lines are all commented out reads as null."""
        if isinstance(values, dict):
            return {key: value for key, value in values.items() if value is not None or key not in cls.model_fields}
        return {} if values is None else values


class DatasetParams(Section):
    kind: Literal["folder"] | None = None
    base: str | None = None
    imbalance: Annotated[Number, Field(ge=1)] = 1.0
    outliers: Annotated[Count | str, WholeIfDigits] | None = None
    path: str | None = None
    labels: str | None = None
    test_labels: str | None = None
    decisions: str | None = None
    backbone: str | None = None
    encoding: str | None = None
    path_column: ColumnName | None = None
    label_column: ColumnName | None = None
    splits: bool = True
    value_range: Annotated[tuple[Number, Number], AfterValidator(_ordered)] | None = None
    human_labels: str | None = None
    ilsvrc12_path: str | None = None
    food101_path: str | None = None
    share: bool = False
    train_size: Count | Literal["all"] = "all"
    test_size: Count | Literal["all"] = "all"
    image_size: Annotated[Count, Field(ge=8, le=128)] | Literal["native"] = "native"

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
    severity: Annotated[Whole, Field(ge=1, le=5)] = 5
    constants: Annotated[Literal["auto", 32, 64, 224], WholeIfDigits] = "auto"
    disjoint: bool = False


class Skip(Section):
    method: str
    noise: NoiseName


class TableParams(Section):
    """Every key has a default, so that a user can change one key of a paper's table."""

    datasets: Annotated[list[str], *Several] | None = None
    noises: Annotated[list[NoiseName], *Several] | None = None
    methods: Annotated[list[str], *Several] | None = None
    also: Annotated[list[str], Field(fail_fast=True), OneOrList] = []
    seeds: Annotated[list[Seed], *Several, BeforeValidator(_not_a_count)] = [0]
    one_seed: Annotated[list[str], Field(fail_fast=True), OneOrList] = []
    recipe: str = "cycle"
    authors_recipes: bool = False
    members: Annotated[Count, Field(le=1_000)] | Literal["ensemble"] | None = None
    vary: Values = {}
    grid: Values = {}
    tune: Literal["selected", "last"] | None = None
    corrupted_tests: CorruptedTests = None
    skip: Annotated[list[Skip], Field(fail_fast=True)] = []
    show: Annotated[list[str], *Several] = ["selected", "last"]
    baseline: str | None = None
    rank: bool = False
    figure: bool = True
    title: str | None = None
    caption: Text | None = None
    headers: dict[ColumnName, Text] = {}
    noise_headers: Literal["names", "words"] = "names"
    labels: dict[ColumnName, Text] = {}
    banner: bool = True
    bold: Literal["significant", "best"] = "significant"
    latex: Literal["table", "tabular"] = "table"

    def changed_by(self, given: "TableParams") -> "TableParams":
        """With the methods of `also` among the others."""
        table = self.model_copy(update={key: getattr(given, key) for key in given.model_fields_set})
        return table.model_copy(update={"methods": _distinct([*(table.methods or []), *table.also])})


class Execution(Section):
    """How jobs run. None of this is in a key."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    threads: Annotated[Count, Field(le=4_096)] = 1
    workers: Annotated[Whole, Field(ge=0, le=4_096)] | Literal["auto"] = "auto"
    jobs_per_gpu: Count = 1
    compile: bool | Literal["auto"] = "auto"
    keep_weights: bool = False
    max_minutes: Count = 1440
    bundle_minutes: Annotated[Whole, Field(ge=0)] = 60
    cores: Annotated[Count | Literal["all"], WholeIfDigits] = "all"
    chunk_size: Count = 5_000


Overrides = Annotated[dict[str, Any], BeforeValidator(lambda value: {} if value is None else value)]


class Params(Execution):
    preset: PresetName = "demo"
    epoch_scale: Positive = 1.0
    targets: Annotated[list[str], OneOrList] = ["table1"]
    plugins: Annotated[list[str], OneOrList] = []
    datasets: dict[str, DatasetParams] = {}
    corruptions: CorruptionParams = CorruptionParams()
    recipes: dict[str, Overrides] = {}
    methods: dict[str, Overrides] = {}
    tables: dict[str, TableParams] = {}

    def execution(self) -> dict[str, Any]:
        """What a job itself must know. The rest only decides when and where it starts."""
        return self.model_dump(include=set(Execution.model_fields) - {"bundle_minutes", "cores", "chunk_size"})
