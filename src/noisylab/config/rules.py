"""The rules of a preset: which cells each one concerns, and what it may give them."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Literal, Self

from pydantic import model_validator

from noisylab.datasets.source import Source
from noisylab.noise.names import OPEN, Noise
from noisylab.settings import Fraction, Settings

Kind = Literal["clean", "symmetric", "randmat", "pair", "classmap", "instance", "human", "open"]


@dataclass(frozen=True)
class Case:
    """What a rule can know about a cell. The names are built-in ones, and not those of the user's variants."""

    dataset: str
    method: str
    recipe: str
    noise: Noise
    source: Source

    @property
    def kind(self) -> str:
        """The kind of the wrong labels. Corrupting an image leaves its label right, so it does not count."""
        return self.noise.label_kind or (OPEN if self.noise.open_set else "clean")

    @property
    def rates(self) -> tuple[float, float]:
        """The lowest and highest share of wrong labels that the cell can have. They differ where people made errors."""
        noise, source = self.noise, self.source
        rate = noise.label_rate
        if noise.label_kind == "classmap" and source.class_count:
            rate *= len(source.class_map) / source.class_count
        if noise.open_set:
            rate += (1 - rate) * noise.image_rate
        rate = round(rate, 9)
        return rate, rate if source.true_labels and not noise.human_set else 1.0


class Rate(Settings):
    """Bounds on the share of labels that are wrong."""

    above: Fraction | None = None
    at_least: Fraction = 0.0
    at_most: Fraction = 1.0

    def holds(self, lowest: float, highest: float) -> bool:
        return (self.above is None or lowest > self.above) and lowest >= self.at_least and highest <= self.at_most


def _any_fits(name: str, patterns: list[str] | None) -> bool:
    return patterns is None or any(fnmatchcase(name, pattern) for pattern in patterns)


class When(Settings):
    """All of the conditions that are given must hold. Names may be patterns, such as `dividemix*`."""

    datasets: list[str] | None = None
    recipes: list[str] | None = None
    methods: list[str] | None = None
    kinds: list[Kind] | None = None
    rate: Rate = Rate()

    def matches(self, case: Case) -> bool:
        return (
            _any_fits(case.method, self.methods)
            and _any_fits(case.dataset, self.datasets)
            and _any_fits(case.recipe, self.recipes)
            and (self.kinds is None or case.kind in self.kinds)
            and self.rate.holds(*case.rates)
        )


class Values(Settings):
    """Values of the recipe and of the method's settings, for the cells that match."""

    when: When
    recipe: dict[str, Any] = {}
    settings: dict[str, Any] = {}


class Rule(Values):
    """A rule that applies in every table. So that a table's rows share a recipe, it can vary one only by dataset."""

    @model_validator(mode="after")
    def _rows_share_a_recipe(self) -> Self:
        if self.recipe and (others := self.when.model_fields_set - {"datasets", "recipes"}):
            raise ValueError(
                f"all rows of a table share one recipe, so it cannot depend on {' or '.join(sorted(others))}"
            )
        return self


class AuthorsRule(Values):
    """A part of a method's published recipe. It applies only in a table with `authors_recipes: true`."""

    base: str = "cycle"
    """The preset's recipe that gives what the authors leave unsaid. That of the first matching rule counts."""
    quoted: bool = False
    """Whether the result in the papers' tables was made under this recipe, and not under the table's own."""


class WhenSpelt(When):
    noises: list[str] | None = None
    """Patterns for the noise's name, by which earlier releases chose their values."""

    def matches(self, case: Case) -> bool:
        return _any_fits(case.noise.name, self.noises) and super().matches(case)


class FormerValues(Values):
    """What a release wrongly gave the cells that match, as it stood in their keys: null if it was left out.

    Where two entries give one setting, the later one wins.
    """

    when: WhenSpelt
    reason: str
    """What was wrong, as `noisylab status` says it. `{before}` stands for the former values."""
