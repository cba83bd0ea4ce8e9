"""Declaring that an edit to code changes no result, so that the runs made before it keep their keys."""

from contextlib import suppress
from typing import NamedTuple

from noisylab.errors import NoisylabError, suggest
from noisylab.pipeline.keys.units import short_id
from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.store.workspace import RUNS
from noisylab.results.run import Run


class Version(NamedTuple):
    """The finished runs that one version of a unit's code has made."""

    fingerprint: str
    runs: int
    last_finished: str
    is_present: bool

    def __str__(self) -> str:
        runs = f"{self.runs:,} {'run' if self.runs == 1 else 'runs'}, the last finished at {self.last_finished}"
        return f"  {self.fingerprint}: {runs}{' (the present code)' * self.is_present}"


def edited_units(plan: Plan) -> dict[str, list[Version]]:
    """The versions that have runs, the latest first, for each unit that has runs of another version than today's."""
    times: dict[str, dict[str, list[str]]] = {}
    for run in map(Run, (plan.workspace.root / RUNS).glob("*/*/*/[!.]*/")):
        with suppress(NoisylabError):
            finished, identity = run.provenance["finished"], run.spec["identity"]
            for unit in plan.graph.keyed_code:
                if fingerprint := identity.get(f"code.{unit}"):
                    times.setdefault(unit, {}).setdefault(fingerprint, []).append(finished)
    edited = {}
    for unit, own in sorted(times.items()):
        versions = [Version(one, len(ends), max(ends), one == plan.graph.keyed_code[unit]) for one, ends in own.items()]
        if not all(version.is_present for version in versions):
            edited[unit] = sorted(versions, key=lambda version: version.last_finished, reverse=True)
    return edited


def declare_neutral(plan: Plan, name: str, earlier: str | None) -> str:
    """Make the unit's present code count as the version `earlier`, and give that fingerprint."""
    edited = edited_units(plan)
    unit = next((unit for unit in edited if name in (unit, short_id(unit))), None)
    if unit is None:
        raise NoisylabError(
            f"no finished run was made with an earlier version of '{name}'. {suggest(name, map(short_id, edited))}"
        )
    others = [version.fingerprint for version in edited[unit] if not version.is_present]
    if earlier not in (None, *others):
        raise NoisylabError(f"no finished run was made with {name} at {earlier}. {suggest(earlier, others)}")
    if earlier is None and len(edited[unit]) > 1:  # The latest may be a version with a bug that the user has undone.
        raise NoisylabError(
            f"several versions of {name} have runs. Name the one that behaves like the present code with --as:\n"
            + "\n".join(map(str, edited[unit]))
        )
    present = (plan.graph.compiled["code"] | plan.graph.compiled["uncaptioned"])[unit]
    plan.graph.code_lock.update({unit: {present: earlier or others[0]}})
    return earlier or others[0]
