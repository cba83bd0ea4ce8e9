"""Picking one run of a table by its dataset, noise, method, seed and varied settings."""

import json
import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from ruamel.yaml import YAML

from noisylab.errors import NoisylabError, abbreviate, suggest
from noisylab.noise.names import parse_noise
from noisylab.pipeline.plan.graph import seeds_of
from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.plan.sweeps import RECIPE_PREFIX
from noisylab.pipeline.store.specs import TrainJob

RUNS_LISTED, VALUES_LISTED = 24, 12
KEYED = ("dataset", "noise", "base", "recipe_values", "settings", "members")
"""Cells that agree in these share their runs, as the rows of `vary` do at the usual values."""


@dataclass(frozen=True)
class Choice:
    dataset: str | None = None
    noise: str | None = None
    method: str | None = None
    seed: int | None = None
    values: Sequence[str] = ()
    """Each is NAME=VALUE."""


class Candidate(NamedTuple):
    cell: dict[str, Any]
    seed: int

    @property
    def flags(self) -> list[tuple[str, str]]:
        own = [(f"--{name}", self.cell[name]) for name in ("dataset", "noise", "method")]
        varied = [("--set", f"{name}={text}") for name, text in self.cell["varied_settings"].items()]
        return [*own, *varied, ("--seed", str(self.seed))]

    def varied(self, name: str) -> str | None:
        """The value of a setting that its row varies, under any spelling that `grid` takes."""
        varied, name = self.cell["varied_settings"], name.removeprefix(f"{self.cell['method']}.")
        bare = name.removeprefix(RECIPE_PREFIX)
        if name not in varied and bare not in self.cell["settings"]:
            name = bare if name != bare else RECIPE_PREFIX + bare
        return varied.get(name)


@cache
def _value(text: str) -> Any:
    """As params.yaml would read it, so that 1e-3 is 0.001."""
    try:
        return YAML(typ="safe", pure=True).load(text)
    except Exception:  # Text that is no YAML can raise nearly anything, and stands for itself.
        return text


def _nearest(wanted: str, offered: Iterable[str]) -> str:
    texts, number = list(dict.fromkeys(offered)), _value(wanted)
    if all(isinstance(_value(text), int | float) for text in (wanted, *texts)):
        texts.sort(key=lambda text: abs(_value(text) - number))
        return f"Its values, starting with the nearest, are {abbreviate(texts, VALUES_LISTED)}."
    hint = suggest(wanted, texts)
    return f"It has {abbreviate(texts, VALUES_LISTED)}." + (f" {hint}" if hint.startswith("Did") else "")


class _Search:
    def __init__(self, table: str, candidates: list[Candidate]) -> None:
        self.table, self.left = table, candidates
        self.given: list[str] = []
        """The flags that have narrowed it so far."""

    @property
    def _scope(self) -> str:
        return f"{self.table} with {shlex.join(self.given)}" if self.given else self.table

    def narrow(self, flag: str, wanted: str) -> None:
        def own(candidate: Candidate) -> str:
            return str(candidate.seed if flag == "seed" else candidate.cell[flag])

        self._keep(flag, wanted, own, lambda text: text == wanted)
        self.given += [f"--{flag}", wanted]

    def narrow_by_setting(self, assignment: str) -> None:
        name, equals, wanted = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            raise NoisylabError(f"--set takes NAME=VALUE, such as lr=0.1, and not {assignment!r}.")
        if all(candidate.varied(name) is None for candidate in self.left):
            names = {name for candidate in self.left for name in candidate.cell["varied_settings"]}
            raise NoisylabError(
                f"{self._scope} does not vary {name}. {suggest(name, names) + ' ' if names else ''}"
                "--set only picks among the values under the table's `grid` and `vary`."
            )
        self._keep(name, wanted, lambda one: one.varied(name), lambda text: _value(text) == _value(wanted))
        self.given += ["--set", assignment]

    def _keep(
        self, name: str, wanted: str, own: Callable[[Candidate], str | None], fits: Callable[[str], bool]
    ) -> None:
        offered = [(candidate, text) for candidate in self.left if (text := own(candidate)) is not None]
        self.left = [candidate for candidate, text in offered if fits(text)]
        if not self.left:
            nearest = _nearest(wanted, (text for _, text in offered))
            raise NoisylabError(f"{self._scope} has no run whose {name} is {wanted!r}. {nearest}")

    def only(self) -> Candidate:
        distinct: dict[str, Candidate] = {}
        for candidate in self.left:
            distinct.setdefault(json.dumps([candidate.seed, *map(candidate.cell.get, KEYED)]), candidate)
        first, *others = runs = list(distinct.values())
        if not others:
            return first
        common = set(first.flags).intersection(*(run.flags for run in self.left))
        telling = [[flag for flag in run.flags if flag not in common] for run in runs]
        lines = [shlex.join(word for flag in flags for word in flag) for flags in telling[:RUNS_LISTED]]
        if len(runs) > RUNS_LISTED:
            lines.append(f"and {len(runs) - RUNS_LISTED:,} more, which differ in")
            offered: dict[str, dict[str, None]] = {}
            for flag, text in (flag for flags in telling for flag in flags):
                offered.setdefault(flag, {})[text] = None
            lines += [f"  {flag}: {abbreviate(texts, VALUES_LISTED)}" for flag, texts in offered.items()]
        raise NoisylabError(
            "\n  ".join(
                [f"{self._scope} has {len(runs):,} runs. To choose one, add one of these sets of flags:", *lines]
            )
        )


def pick(plan: Plan, target: str, choice: Choice) -> TrainJob:
    """Only the chosen run is planned, so the table's other datasets need not be here."""
    name = plan.target_name(target)
    tables = [plan.graph.compiled["tables"][table] for table in plan.tables_of([name])]
    if not tables:
        raise NoisylabError(f"{name} has no runs of its own. Name a table: {abbreviate(plan.table_names)}.")
    search = _Search(
        name,
        [Candidate(cell, seed) for one in tables for cell in one["cells"] for seed in seeds_of(cell, one["seeds"])],
    )
    noise = choice.noise
    with suppress(NoisylabError):  # The table's own noises are then the better hint.
        noise = noise and parse_noise(noise, None).name
    for flag, wanted in {
        "dataset": choice.dataset,
        "noise": noise,
        "method": choice.method,
        "seed": choice.seed,
    }.items():
        if wanted is not None:
            search.narrow(flag, str(wanted))
    for assignment in choice.values:
        search.narrow_by_setting(assignment)
    cell, seed = search.only()
    return plan.graph.runs(cell, [seed])[0]
