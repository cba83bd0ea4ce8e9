"""Short runs share a job, a bundle. A table waits for the bundle's marker in place of the markers of those runs.

On a cluster that spares them the queue. Locally only heads on frozen features are short enough to gain, by the start.
Snakemake's groups would not do: they ask for a GPU for each run, and one failure deletes the outputs of all.
"""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from noisylab.pipeline.jobs.hardware import job_slots
from noisylab.pipeline.plan.pending import WorkspaceState
from noisylab.pipeline.plan.resources import START_MINUTES
from noisylab.pipeline.store.specs import Bundle, Job
from noisylab.workflow.hooks import BUNDLE_RULE
from noisylab.workflow.requests import run_resources, users_minutes

RESTART_MINUTES = 3
"""For each run to load its data and compile."""
MAY_DIFFER = ("mem", "disk", "runtime", "tmpdir")
MOST_LOCAL_RUNS = 32


def minutes_in_bundle(run: Job) -> int:
    return max(0, run.options.resources["minutes"] - START_MINUTES) + RESTART_MINUTES


def pack(runs: Iterable[Job], limit: int) -> Iterator[list[Job]]:
    """Lists of two runs or more that fit into `limit` minutes. A run in none of them is too long, or left over."""
    packed, minutes = list[Job](), START_MINUTES
    for run in sorted(runs, key=minutes_in_bundle):
        if minutes + minutes_in_bundle(run) > limit:
            if len(packed) > 1:
                yield packed
            packed, minutes = [], START_MINUTES
        packed.append(run)
        minutes += minutes_in_bundle(run)
    if len(packed) > 1:
        yield packed


def deal(runs: list[Job], size: int, slots: int) -> list[list[Job]]:
    """Lists of two to `size` runs. Neighbours go to different lists, since they take about equally long."""
    count = -(-len(runs) // size)
    if size == MOST_LOCAL_RUNS and count > slots:  # A last round of long lists would leave slots idle.
        count += -count % slots
    return [dealt for start in range(count) if len(dealt := runs[start::count]) > 1]


class Bundling:
    def __init__(self, workflow: Any, state: WorkspaceState, tables: list[str]) -> None:
        """`tables` are those that the command asks for."""
        self._workflow, self._state, self._tables = workflow, state, tables
        self.members: dict[str, list[Job]] = {}
        """The runs of each bundle, by its name."""
        self.bundles: dict[str, Bundle] = {}
        self.markers: dict[str, str] = {}
        """For each unfinished run that a table needs, the file to wait for: its bundle's marker or its own."""

    def awaited_files(self, runs: list[Job]) -> list[str]:
        """What a table with these unfinished runs waits for. Those that no table has asked for yet are packed now."""
        new = [self._state.pending[run.path] for run in runs if run.path not in self.markers]
        self.markers |= {run.path: run.target for run in new}
        if new and self._may_bundle():
            for packed in self._local(new) if self._workflow.local_exec else self._on_cluster(new):
                self._add(packed)
        return list(dict.fromkeys(self.markers[run.path] for run in runs))

    def _may_bundle(self) -> bool:
        """Not if the user groups the runs, or leaves some out of the DAG: a bundle would train those all the same."""
        train, dag = self._workflow.get_rule("train"), self._workflow.dag_settings
        partial = dag.omit_from or dag.until or dag.batch or dag.allowed_rules
        kept_local = self._workflow.is_local(train) and not self._workflow.local_exec
        return self._state.plan.params.bundle_minutes > 0 and not (kept_local or train.group is not None or partial)

    @cached_property
    def _runs_of_tables(self) -> dict[str, set[str]]:
        return {table: {run.path for run in self._state.plan.runs([table])} for table in self._tables}

    def _neighbours(self, run: Job) -> frozenset[str]:
        """The data that a run waits for, and the tables that wait for it. The runs of a bundle agree in both.

        So a noise that fails holds up no other noise, and a run that fails holds up only the tables that show it.
        """
        data = (path.rpartition("/")[0] for path in run.inputs.values() if path in self._state.pending)
        return frozenset([*data, *(table for table, paths in self._runs_of_tables.items() if run.path in paths)])

    def _local(self, runs: list[Job]) -> list[list[Job]]:
        heads, alike = [run for run in runs if "features" in run.inputs], defaultdict(list)
        for run in heads:
            alike[self._neighbours(run)].append(run)
        params = self._state.plan.params
        slots = job_slots(params.device, params.threads, params.jobs_per_gpu, params.cores) if heads else 1
        size = max(1, min(MOST_LOCAL_RUNS, len(heads) // (2 * slots)))  # so that no slot is long idle at the end
        return [dealt for group in alike.values() for dealt in deal(group, size, slots)]

    def _on_cluster(self, runs: list[Job]) -> list[list[Job]]:
        params = self._state.plan.params
        limit, alike = min(params.bundle_minutes, params.max_minutes), defaultdict(list)
        for run in runs:
            resources = run_resources(self._workflow, run.target)
            asked = frozenset((name, value) for name, value in resources.items() if not name.startswith(MAY_DIFFER))
            minutes = min(limit, users_minutes(self._workflow, run.target))
            alike[minutes, asked, self._neighbours(run)].append(run)
        return [packed for (minutes, *_), group in alike.items() for packed in pack(group, minutes)]

    def _add(self, runs: list[Job]) -> None:
        name = uuid.uuid4().hex[:12]  # Never one of an earlier command, whose marker would count as this one's.
        self.members[name] = sorted(runs, key=lambda run: -run.options.resources["mem_mb"])
        minutes = START_MINUTES + sum(map(minutes_in_bundle, runs))
        self.bundles[name] = Bundle([run.target for run in self.members[name]], minutes)
        marker = self._workflow.get_rule(BUNDLE_RULE).output[0].format(bundle=name)
        self.markers |= {run.path: marker for run in runs}

    def inputs(self, name: str) -> list[str]:
        needed = dict.fromkeys(path for run in self.members[name] for path in run.inputs.values())
        return [self._state.pending[path].target for path in needed if path in self._state.pending]

    def freeze(self) -> None:
        for name, bundle in self.bundles.items():
            bundle.freeze(self._state.workspace.root / Bundle.spec_name(name))
