"""Presets, and the papers' tables and figures as each preset runs them."""

from functools import cache
from pathlib import Path
from typing import Any

from noisylab.config.params import TableParams
from noisylab.config.reading import merge
from noisylab.config.rules import AuthorsRule, FormerValues, Rule
from noisylab.config.yaml_files import read_yaml
from noisylab.datasets.registry import SOURCES
from noisylab.settings import Settings

FOLDER = Path(__file__).with_name("presets")
FIGURES = {"figure3": ["ensemble_size"], "cycle_figure2": ["cycle_estimators", "cycle_weights"]}
"""The tables that each figure is drawn from."""
REPORT, LEADERBOARD = "report", "leaderboard"


class StandIn(Settings):
    dataset: str
    real_noise: str


class Preset(Settings):
    members: int
    """The size of an ensemble."""
    recipes: dict[str, dict[str, Any]]
    methods: dict[str, dict[str, Any]] = {}
    rules: list[Rule] = []
    authors_recipes: list[AuthorsRule] = []
    corrected: list[FormerValues] = []
    """These give no cell a value and join no key. They explain the keys that the new values have changed."""
    datasets: dict[str, dict[str, Any]] = {}
    large_images: dict[str, Any] = {}
    """What applies to every dataset whose images would otherwise stream."""
    corruptions: dict[str, Any] = {}
    tables: dict[str, dict[str, Any]] = {}
    stand_in: StandIn | None = None

    def paper_tables(self) -> dict[str, tuple[TableParams, dict[str, str]]]:
        """Each table, with a note for its readers on each key whose values are stand-ins."""
        return {name: self._adapt(table) for name, table in merge(_read("tables"), self.tables).items()}

    def _adapt(self, table: dict[str, Any]) -> tuple[TableParams, dict[str, str]]:
        if self.stand_in is None:
            return TableParams(**table), {}
        sources = [SOURCES[name] for name in table["datasets"]]
        labels = " and ".join(one.label for one in sources)
        notes = {"datasets": f"{SOURCES[self.stand_in.dataset].label} stands in for {labels}."}
        table = table | {"datasets": [self.stand_in.dataset]}
        if not all(source.true_labels for source in sources):
            table["noises"] = [self.stand_in.real_noise]
            notes["noises"] = f"Synthetic {self.stand_in.real_noise} noise stands in for real-world noise."
        return TableParams(**table), notes


@cache
def _read(name: str) -> dict[str, Any]:
    return dict(read_yaml(FOLDER / f"{name}.yaml"))


def load_preset(name: str) -> Preset:
    """With its authors' recipes, if the file NAME_authors.yaml has any."""
    authors = f"{name}_authors"
    return Preset(**_read(name), **(_read(authors) if (FOLDER / f"{authors}.yaml").is_file() else {}))
