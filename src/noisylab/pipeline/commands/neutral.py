"""Declaring that an edit to code changes no result, so that the runs made before it keep their keys."""

from contextlib import suppress

from noisylab.errors import NoisylabError, suggest
from noisylab.pipeline.keys.units import short_id
from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.store.workspace import RUNS
from noisylab.results.run import Run


def edited_units(plan: Plan) -> dict[str, list[str]]:
    """For each unit of code, the other fingerprints that finished runs were made with, the latest first."""
    seen: dict[str, dict[str, str]] = {}
    for run in map(Run, (plan.workspace.root / RUNS).glob("*/*/*/[!.]*/")):
        with suppress(NoisylabError):
            finished, identity = run.provenance["finished"], run.spec["identity"]
            for unit, now in plan.graph.keyed_code.items():
                if (then := identity.get(f"code.{unit}", now)) != now:
                    times = seen.setdefault(unit, {})
                    times[then] = max(times.get(then, ""), finished)
    return {unit: sorted(times, key=times.__getitem__, reverse=True) for unit, times in sorted(seen.items())}


def declare_neutral(plan: Plan, name: str, earlier: str | None) -> str:
    """Make the unit's present code count as `earlier`, by default the latest that has runs. Gives that fingerprint."""
    edited = edited_units(plan)
    unit = next((unit for unit in edited if name in (unit, short_id(unit))), None)
    if unit is None:
        raise NoisylabError(
            f"no finished run was made with an earlier version of '{name}'. {suggest(name, map(short_id, edited))}"
        )
    if earlier not in (None, *edited[unit]):
        raise NoisylabError(f"no finished run was made with {name} at {earlier}. {suggest(earlier, edited[unit])}")
    present = (plan.graph.compiled["code"] | plan.graph.compiled["uncaptioned"])[unit]
    plan.graph.code_lock.update({unit: {present: earlier or edited[unit][0]}})
    return earlier or edited[unit][0]
