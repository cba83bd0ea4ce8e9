"""`noisylab run`: picking one run of a table, and training it with the terminal attached."""

import shlex
import shutil
import subprocess

import pytest
from typer.testing import CliRunner
from workspaces import Lab, train_here

from noisylab.cli import app
from noisylab.errors import NoisylabError
from noisylab.pipeline.commands import run as foreground
from noisylab.pipeline.commands.select_run import pick
from noisylab.pipeline.jobs.runner import run_in_scratch
from noisylab.results.run import Run

SWEEP = {
    "noises": ["0.2y", "pair-0.4"],
    "methods": ["ce", "gce", "dyr"],
    "seeds": [0, 1],
    "grid": {"lr": [0.001, 0.1], "gce.q": [0.3, 0.7], "gce.widths": [[4, 8], [4]]},
}
TURNS = {"datasets": ["fashion_sample"], "noises": ["clean"], "methods": ["dyr"]}
PLUGIN = """
from noisylab.methods.ce import CrossEntropy

class Stops(CrossEntropy):
    name = "stops"

    def start_epoch(self, epoch):
        if epoch.index == 1:
            breakpoint()
        super().start_epoch(epoch)
"""


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    tables = {
        "t": SWEEP,
        "shared": TURNS | {"vary": {"warmup": [0.1, 0.2], "recipe.warmup": [0.1, 0.3]}},
        "usual": TURNS | {"vary": {"epochs": [2], "batch_size": [32]}},
        "absent": TURNS | {"datasets": ["mine", "fashion_sample"]},
    }
    datasets = {"mine": {"kind": "folder", "path": "nowhere"}}
    return Lab(tmp_path_factory.mktemp("lab"), {"tables": tables, "datasets": datasets}).plan()


@pytest.fixture
def picked(plan, monkeypatch):
    def run(line):
        found = []
        monkeypatch.setattr(foreground, "train_in_foreground", lambda _, *choice: found.append(pick(plan, *choice)))
        CliRunner().invoke(app, ["run", *shlex.split(line)], catch_exceptions=False)
        return found[0]

    return run


@pytest.mark.parametrize(
    ("line", "title"),
    [
        ("t --method ce --noise sym-0.20 --seed 1 --set lr=1e-3", "0.2y ce lr=0.001 seed 1"),
        (
            "results/t.csv --noise 0.2y --seed 0 --set gce.q=.3 --set recipe.lr=0.1 --set widths=[4,8]",
            "0.2y gce lr=0.1 q=0.3 widths=[4, 8] seed 0",
        ),
        ("shared --set warmup=0.1", "clean dyr warmup=0.1 seed 0"),
        ("shared --set recipe.warmup=0.1", "clean dyr recipe.warmup=0.1 seed 0"),
        ("absent --dataset fashion_sample", "clean dyr seed 0"),
    ],
)
def test_flags_pick_a_run(picked, line, title):
    assert picked(line).title == f"fashion_sample {title}"


def test_rows_that_are_one_run_need_no_choice(picked, plan):
    assert [picked("usual")] == plan.runs(["usual"]) and len(plan.table("usual").cells) == 2


@pytest.mark.parametrize(("line", "count"), [("t --noise 0.2y --seed 0", 12), ("shared", 4)])
def test_the_listed_flags_pick_each_of_several_runs(picked, line, count):
    with pytest.raises(NoisylabError, match=f"has {count} runs") as error:
        picked(line)
    listed = str(error.value).splitlines()[1:]
    assert len({picked(f"{line} {flags}").path for flags in listed}) == count
    assert not any(flag in str(listed) for flag in ("--dataset", "--noise", "--seed"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tt", "there is no table or figure 'tt'. Did you mean 't'?"),
        ("report", "report has no runs of its own"),
        ("t", "and 24 more, which differ in\n    --noise: '0.2y', 'pair-0.4'\n    --method: 'ce', 'gce', 'dyr'"),
        ("t --method gec", "t has no run whose method is 'gec'. It has 'ce', 'gce', 'dyr'. Did you mean 'gce'?"),
        ("t --noise pair", "Did you mean 'pair-0.4'?"),
        ("t --seed 7", "whose seed is '7'. Its values, starting with the nearest, are '1', '0'."),
        (
            "t --method gce --set q=0.6",
            "t with --method gce has no run whose q is '0.6'. Its values, starting with the nearest, are '0.7'",
        ),
        ("t --set 'lr=[{'", "has no run whose lr is '[{'"),
        ("t --method ce --set q=0.3", "t with --method ce does not vary q."),
        ("t --set width=4", "does not vary width. Did you mean 'widths'?"),
        ("t --set lr", "--set takes NAME=VALUE"),
    ],
)
def test_a_choice_of_no_run_names_its_cause(picked, line, message):
    with pytest.raises(NoisylabError) as error:
        picked(line)
    assert message in str(error.value)


def stored(lab):
    files = (file for name in ("runs", "state/work/runs", "logs/runs") for file in (lab.root / name).rglob("*"))
    return {file: (file.stat().st_mtime_ns, file.read_bytes()) for file in files if file.is_file()}


def test_a_finished_run_trains_again_apart_and_to_the_same_end(tmp_path):
    (folder,) = train_here(lab := Lab(tmp_path, {"tables": {"t": {"methods": ["ce"]}}}))
    before, plan = stored(lab), lab.plan()
    for _ in range(2):
        again = run_in_scratch(*plan.runs(["t"]), plan.workspace)
        assert (again.parent / "log").read_text().count(": loss") == 2
    assert Run(again).history == Run(folder).history and stored(lab) == before
    assert sorted(one.name for one in lab.root.glob("logs/tensorboard/*/*/*/*")) == [
        folder.name,
        f"{folder.name}-scratch",
    ]


@pytest.mark.slow
def test_a_breakpoint_stops_a_run_that_is_pending_and_one_that_is_finished(tmp_path):
    table = {"methods": ["ce", "stops"], "grid": {"lr": [0.01, 0.1]}}
    lab = Lab(tmp_path / "lab", {"plugins": ["stops.py"], "tables": {"t": table}})
    (lab.root / "stops.py").write_text(PLUGIN)

    def run(typed, status=0):
        command = ["noisylab", "run", "t", "--method", "stops", "--set", "lr=0.1"]
        done = subprocess.run(command, cwd=lab.root, env=lab.forking_env(), input=typed, text=True, capture_output=True)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done.stdout + done.stderr

    output = run("p epoch.index * 4242\nquit\n", 1)
    assert "(Pdb) 4242" in output and "will be trained and stored as" in output and " left" in output
    assert "stopped after epoch 1 of 2" in lab.run("noisylab", "status")
    assert "resumed after epoch 1" in run("continue\n")
    assert "1 done" in lab.run("noisylab", "status") and "stops" in (lab.root / "code.lock").read_text()

    before = stored(lab)
    shutil.rmtree(lab.root / "data/shards")
    output = run("p epoch.index * 4242\ncontinue\n")
    assert "(Pdb) 4242" in output and "trains again in a scratch folder" in output and stored(lab) == before
    assert Run(lab.one("state/scratch/runs/*/*/*/*/result")).history == Run(lab.one("runs/*/*/*/*")).history
