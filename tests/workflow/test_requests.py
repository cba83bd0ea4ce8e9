"""What jobs ask of a cluster, and which runs share one. test_slurm.py has the same on a real one."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from snakemake.resources import Resources

from noisylab.pipeline.plan.resources import START_MINUTES
from noisylab.workflow.bundling import minutes_in_bundle, pack
from noisylab.workflow.requests import asks_for_gpu, inherited, settle


def settled(given, cpus):
    resources = Resources.from_mapping(given)
    settle(resources, cpus and (lambda wildcards: cpus))
    values = {name: resource.evaluate(None).value for name, resource in resources.items()}
    return {name: value for name, value in values.items() if value is not None}


@pytest.mark.parametrize(
    ("given", "asked", "gpu"),
    [
        ({"gpu": 1}, {"gpu": 1}, True),
        ({"gpu": 0}, {"gpu": 0}, False),
        ({"gpu_model": "h100"}, {"gpu_model": "h100"}, True),
        ({"gpu": 1, "gpu_model": "h100", "gres": "gpu:h100:1"}, {"gres": "gpu:h100:1"}, True),
        ({"gpu": 1, "gres": "gpu"}, {"gres": "gpu"}, True),
        ({"gpu": 1, "gres": lambda wildcards: "gpu:2"}, {"gres": "gpu:2"}, True),
        ({"gpu": 1, "gres": "gpumem:20G"}, {"gpu": 1, "gres": "gpumem:20G"}, True),
        ({"gres": "scratch:10"}, {"gres": "scratch:10"}, False),
    ],
)
def test_a_gpu_is_asked_for_in_one_way(given, asked, gpu):
    assert settled(given, None) == asked
    assert asks_for_gpu(asked) is gpu


@pytest.mark.parametrize("own", [{"cpus_per_task": -1}, {"cpus_per_gpu": 8}])
def test_the_users_count_of_cores_holds(own):
    assert settled({}, 5) == {"cpus_per_task": 5}
    assert settled(own, 5) == own


def runs_of(minutes):
    return [SimpleNamespace(number=i, options=SimpleNamespace(resources={"minutes": m})) for i, m in enumerate(minutes)]


def test_short_runs_fill_bundles_and_long_ones_stay_alone():
    assert [len(runs) for runs in pack(runs_of([600, *[16] * 24, 58]), 60)] == [11, 11, 2]


@given(st.lists(st.integers(1, 90), max_size=30), st.integers(0, 120))
def test_a_bundle_fits_its_limit_and_no_run_is_in_two(minutes, limit):
    bundles = list(pack(runs_of(minutes), limit))
    assert all(len(runs) > 1 and START_MINUTES + sum(map(minutes_in_bundle, runs)) <= limit for runs in bundles)
    numbers = [run.number for runs in bundles for run in runs]
    assert len(numbers) == len(set(numbers))


@pytest.mark.parametrize(
    ("own", "expected"),
    [
        ([], ["gres", "slurm_partition"]),
        (["mem_mb"], ["gres", "slurm_partition"]),
        (["gpu"], ["slurm_partition"]),
        (["slurm_partition"], ["gres"]),
    ],
)
def test_embedding_asks_for_what_training_does_unless_it_is_told_otherwise(own, expected):
    assert inherited(["gres", "mem_mb", "runtime", "slurm_partition"], own) == expected
