"""Snakemake's own ways to look at a workflow, and the names within Snakemake that noisylab relies on."""

import inspect
import os
import re
import shutil
import tomllib

import pytest
import snakemake.api  # Its other modules cannot be imported first.
from snakemake.dag import DAG
from snakemake.jobs import Job, Reason
from snakemake.persistence import PersistenceBase
from snakemake.rules import Rule
from snakemake.workflow import Workflow

from noisylab.pipeline.commands.init import SOURCE
from noisylab.workflow.invocation import MOST_EXPLAINED
from noisylab.workflow.pipeline import NODE_RULES

pytestmark = pytest.mark.slow


def test_a_dry_run_names_each_jobs_method_and_reason(lab):
    lab.edit({"methods": {"gce": {"q": 0.3}}, "tables": {"t": {"methods": ["ce", "gce", "elr"]}}})
    lab.plan()
    entries = dict(re.findall(r"(?m)^Job \d+: (.*)\nReason: (\w+)", lab.snakemake("-n")))
    assert entries == {
        "train fashion_sample 0.2y+0.3x gce seed 0 (q changed from 0.7 to 0.3)": "Missing",
        "train fashion_sample 0.2y+0.3x elr seed 0 (never run)": "Missing",
        "write results/t.csv (waits for runs)": "Forced",
    }


def test_a_large_dry_run_has_a_line_for_each_job(lab):
    lab.edit({"tables": {"t": {"noises": ["clean"], "methods": ["gce"], "seeds": list(range(MOST_EXPLAINED + 1))}}})
    lab.plan()
    line = r"(?m)^train runs/fashion_sample/clean/gce/seed(\d+)-\w+/done  Reason: output files have to be generated$"
    assert sorted(map(int, re.findall(line, lab.snakemake("-n")))) == list(range(MOST_EXPLAINED + 1))


@pytest.mark.parametrize(("flag", "runs"), [("--rulegraph", 1), ("--dag", 2)])
def test_the_graph_of_a_finished_table_shows_what_made_it(lab, flag, runs):
    lab.plan()
    os.utime(lab.one("data/shards/*/clean-*/done"))  # As after a checkout, which must not make anything look pending.
    before = lab.snapshot()
    nodes = re.findall(r'label = "(\w+).*style="(.*)"', lab.snakemake("results/t.csv", flag))
    assert sorted(rule for rule, _ in nodes) == ["corrupt", "labels", "shards", "table", *["train"] * runs]
    assert flag == "--rulegraph" or all("dashed" in style for _, style in nodes)
    assert lab.snapshot() == before


def test_the_printed_commands_can_be_pasted_into_one_shell(lab, built):
    for folder in ("logs", "results", "state", lab.one("runs/*/*/ce"), lab.one("data/shards/*/0.2y")):
        shutil.rmtree(lab.root / folder)
    lab.plan()
    before = lab.snapshot()
    commands = re.findall(r"(?m)^Shell command: (.*)", lab.snakemake("results/t.csv", "-n", "-p"))
    assert len(commands) == 3 and lab.snapshot() == before
    lab.forks = False  # So this also shows that forks, which made `built`, give the bytes of new processes.
    output = lab.run("bash", "-e", "-c", "\n".join([*commands, "echo The shell is still there."]))
    assert output.endswith("The shell is still there.\n") and "tee:" not in output
    assert lab.table() == built.table()


def test_only_the_rules_that_a_node_can_plan_go_to_a_cluster(lab):
    lab.plan()
    with (lab.root / "Snakefile").open("a") as file:
        file.write('\nprint("remote:", *({one.name for one in workflow.rules if one.output} - workflow._localrules))')
    (names,) = re.findall("(?m)^remote: (.*)", lab.run("snakemake", "--list-rules"))
    assert set(names.split()) == {*NODE_RULES, "train_bundle"}


def test_the_linter_finds_nothing(built):
    assert "your workflow is in a good condition" in built.run("snakemake", "--lint")


@pytest.mark.parametrize(
    ("owner", "name", "first_parameters"),
    [
        (Workflow, "_build_dag", ["self"]),
        (PersistenceBase, "started", ["self", "job"]),
        (PersistenceBase, "finished", ["self", "job"]),
        (PersistenceBase, "cleanup", ["self", "job"]),
        (Job, "log_info", ["self"]),
        (DAG, "reason", ["self", "job"]),
        (Reason, "get_names", ["self"]),
        (Rule, "expand_resources", ["self", "wildcards", "input", "attempt", "skip_evaluation"]),
    ],
)
def test_snakemake_has_the_methods_that_are_replaced_or_called(owner, name, first_parameters):
    assert list(inspect.signature(getattr(owner, name)).parameters)[: len(first_parameters)] == first_parameters


def test_snakemake_has_the_attributes_that_are_set():
    assert "_scheduler_resources" in Job.__init__.__code__.co_names and hasattr(Reason(), "no_metadata")
    assert inspect.iscoroutinefunction(PersistenceBase.finished)
    used = re.findall(r"(?:workflow|job)\.(_\w+)", (SOURCE / "src/noisylab/workflow/hooks.py").read_text())
    assert set(used) == {"_build_dag", "_scheduler_resources"}, "check each new private name here"


def test_only_the_installed_minor_version_of_snakemake_is_allowed():
    major, minor = map(int, snakemake.__version__.split(".")[:2])
    dependencies = tomllib.loads((SOURCE / "pyproject.toml").read_text())["project"]["dependencies"]
    assert f"snakemake>={major}.{minor},<{major}.{minor + 1}" in dependencies
