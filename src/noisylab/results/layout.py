"""What a table asks for: its cells and their runs. Planning writes this, and rendering reads it."""

from dataclasses import dataclass, field
from typing import Any, Literal

from noisylab.results.measures.catalogue import MEASURES, Measure, Metric

LABEL_COLUMNS = {"method": "Method", "setting": "Setting", "networks": "Networks"}
"""The columns before the numbers, with their usual headers."""


@dataclass(frozen=True)
class RunRef:
    seed: int
    key: str
    path: str
    """The run's folder, relative to the workspace."""


@dataclass(frozen=True)
class Cell:
    dataset: str
    dataset_label: str
    test_sets: list[str]
    noise: str
    method: str
    """The name that the table uses, which may be a named variant."""
    method_label: str
    recipe: str
    members: int
    runs: list[RunRef]
    varied_settings: dict[str, str] = field(default_factory=dict)
    """The value, as text, of each setting that the table varies in this cell. `gce.q` stands here as `q`."""
    privileged: bool = False
    form: str = ""
    """What a reader must know beside the method's name, such as `soft targets`."""
    partial_data: bool = False
    """Whether the dataset is a partial copy."""
    as_published: bool = True
    """Whether it has the recipe under which the paper's result for it was made."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The resolved settings of the method."""
    features: str = ""
    """The frozen backbone, if only a head is trained."""
    feature_noise: float = 0.0
    corrupted_tests: dict[str, list[list[str]]] = field(default_factory=dict)
    """Those of `test_sets` that are corrupted, each with the name and split of every set that it averages."""
    recipe_values: dict[str, Any] = field(default_factory=dict)
    """Every setting of its recipe, as it is trained."""

    @property
    def varied(self) -> str:
        return ", ".join(self.varied_settings)

    @property
    def setting(self) -> str:
        """The values of `varied`. A cell that tuning has yet to choose has none."""
        return ", ".join(filter(None, self.varied_settings.values()))


@dataclass(frozen=True)
class Wording:
    """The user's own words for what people read. The files that programs read keep the names."""

    caption: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    """By noise, dataset, test set or key of `LABEL_COLUMNS`."""
    labels: dict[str, str] = field(default_factory=dict)
    """By method, `SETTING` or `SETTING=VALUE`. The last two may start with `METHOD.`."""
    banner: bool = True
    """Whether the table and its figures name their preset."""
    bold: Literal["significant", "best"] = "significant"
    latex: Literal["table", "tabular"] = "table"


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    preset: str
    epoch_scale: float
    cells: list[Cell]
    show: list[str]
    """The CSV columns that the rendered table shows, such as `best` and `last`."""
    modified: list[str] = field(default_factory=list)
    """The params.yaml keys that make these cells differ from the preset's own."""
    notes: list[str] = field(default_factory=list)
    from_paper: bool = False
    """Whether this is one of the papers' tables, for which there may be published results."""
    baseline: str | None = None
    """The method against which paired differences are given."""
    tune: str | None = None
    """If set, validation accuracy at this epoch, `selected` or `last`, chooses among each method's varied cells."""
    grid: list[str] = field(default_factory=list)
    """The keys that it crosses."""
    figure: bool = False
    """Whether a figure is one of its files: of its ranking, or else of its varied settings."""
    wording: Wording = Wording()
    rank: bool = False
    metrics: list[Metric] = field(default_factory=list)
    """Those of `show` that plug-ins define."""
    plugins: list[str] = field(default_factory=list)
    """As in params.yaml, if it has metrics."""
    definitions: dict[str, Any] = field(default_factory=dict)
    """The `Definition` of each metric, by name, once it is imported."""

    @property
    def measure_names(self) -> list[str]:
        return [*MEASURES, *(metric.name for metric in self.metrics)]

    @property
    def needs_predictions(self) -> bool:
        return any(self.measure(name).from_predictions for name in self.show)

    def measure(self, name: str) -> Measure:
        return MEASURES[name] if name in MEASURES else next(one for one in self.metrics if one.name == name)
