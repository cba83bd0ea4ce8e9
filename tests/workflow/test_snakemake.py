"""The real Snakefile on a tiny grid."""

import json
import resource
import shutil

import numpy as np
import pytest
import webdataset
from safetensors import safe_open
from workspaces import train_here, wait_for

from noisylab.pipeline.plan.pending import WorkspaceState, pending_specs
from noisylab.pipeline.store import artefacts
from noisylab.results.run import Run
from noisylab.shards.read import ShardedSplit


def test_the_table_holds_the_runs_figures_and_says_its_preset(built):
    rows = built.rows()
    assert [(row["preset"], row["method"], row["status"]) for row in rows] == [
        ("demo", m, "done") for m in ("ce", "gce")
    ]
    for row in rows:
        history = Run(built.one(f"runs/*/*/{row['method']}/*")).history
        assert float(row["last"]) == pytest.approx(history[-1]["test"]["test"], abs=0.005)
        assert f"0.2y+0.3x {row['method']} seed 0: test {float(row['last']):.2f} %" in built.output
    for text in (built.output, *((built.root / "results" / name).read_text() for name in ("t.md", "t.tex"))):
        assert "Preset: demo" in text


def test_the_stock_library_reads_every_shard(built):
    def read(pattern):
        return list(webdataset.WebDataset([str(built.one(pattern))], shardshuffle=False).decode("l8"))

    clean = read("data/shards/*/clean-*/train-*.tar")
    split = ShardedSplit(built.one("data/shards/*/clean-*"))
    np.testing.assert_array_equal([sample["pgm"] for sample in clean], split.array()[..., 0])
    by_key = {sample["__key__"]: sample for sample in clean}
    labels, corrupted = read("data/shards/*/0.2y/*/*.tar"), read("data/shards/*/0.3x/*/*.tar")
    assert (len(by_key), len(labels), len(corrupted)) == (120, 120, 36)
    assert sum(sample["cls"] != by_key[sample["__key__"]]["cls"] for sample in labels) == 24
    assert all((sample["pgm"] != by_key[sample["__key__"]]["pgm"]).any() for sample in corrupted)
    manifest = json.loads(built.one("data/shards/*/0.2y/*/manifest.json").read_text())
    assert (manifest["realised_rate"], manifest["true_matrix"][0][0]) == (0.2, pytest.approx(0.8))


def test_all_methods_see_the_same_split_labels_and_corruptions(built):
    first, second = (Run(built.one(f"runs/*/*/{method}/*")).scores() for method in ("ce", "gce"))
    assert len(first["sample"]) == 108 and first["flipped"].any() and first["corrupted"].any()
    for name in ("sample", "label", "flipped", "corrupted"):
        np.testing.assert_array_equal(first[name], second[name])


def test_nothing_is_left_to_do_even_without_snakemakes_folder_and_the_shards(lab):
    for folder in (".snakemake", "data", "state"):
        shutil.rmtree(lab.root / folder)
    lab.plan()
    assert "Nothing to be done" in lab.snakemake()


def test_one_command_builds_several_new_tables(lab):
    lab.edit({"tables": {method: lab.params["tables"]["t"] | {"methods": [method]} for method in ("ce", "gce")}})
    lab.plan()  # Compiling the plan here spares the next command the import of torch.
    lab.snakemake("results/ce.csv", "results/gce.csv")
    assert lab.rows("ce") + lab.rows("gce") == lab.rows()


@pytest.mark.slow
def test_a_changed_setting_trains_one_method_and_status_says_why(lab, built):
    lab.edit({"methods": {"gce": {"q": 0.3}}})
    lab.plan()
    status = lab.run("noisylab", "status")
    assert "results/t.csv (stale): 1 done, 0 running, 0 failed, 1 to do" in status
    assert "gce seed 0: q changed from 0.7 to 0.3" in status
    assert "time left: about" in status
    assert "GCE" in lab.run("noisylab", "table", "t")
    assert lab.run("noisylab", "table", "t", "--format", "tex").startswith("% Needs")
    shutil.rmtree(lab.root / ".snakemake")
    lab.run("snakemake", "--cores", "1")
    assert lab.newly_trained() == ["gce/seed0"]
    assert "(up to date)" in lab.run("noisylab", "status", "t")

    old = next(built.root.glob("runs/*/*/gce/*")).relative_to(built.root)
    assert lab.run("noisylab", "unused").splitlines()[:-1] == [str(old)]
    assert (lab.root / old).exists()
    lab.run("noisylab", "unused", "--delete")
    assert not (lab.root / old).exists() and not (lab.root / "state" / "work" / old).exists()
    assert "Nothing to be done" in lab.snakemake()


def test_an_edited_table_and_a_deleted_or_damaged_run_come_back_without_training(lab, built):
    (lab.root / "results" / "t.csv").write_text("edited\n")
    shutil.rmtree(lab.one("runs/*/*/ce/*"))
    summary = lab.one("runs/*/*/gce/*/summary.json")
    summary.write_text(summary.read_text().replace('"last": ', '"last": 1'))
    lab.plan()
    assert f"{summary} is damaged" in lab.snakemake()
    assert lab.newly_trained() == []
    assert lab.table() == built.table()


@pytest.mark.slow
def test_asking_for_weights_retrains_only_the_runs_that_lack_them(lab, built):
    lab.edit({"keep_weights": True, "tables": {"t": {"methods": ["ce"]}}})
    train_here(lab)
    assert lab.newly_trained() == ["ce/seed0"]
    lab.edit({"tables": {"t": {"methods": ["ce", "gce"]}}})
    assert lab.build() == ["gce/seed0"]
    assert lab.table() == built.table()
    with safe_open(lab.one("runs/*/*/ce/*/weights.safetensors"), "numpy") as weights:
        assert json.loads(weights.metadata()["noisylab"])["classes"][9].lower() == "ankle boot"
    lab.edit({"keep_weights": False})
    assert "Nothing to be done" in lab.snakemake()


@pytest.mark.slow
def test_a_diverged_run_is_marked_and_spares_the_others(lab, built):
    lab.edit({"tables": {"t": {"methods": ["ce"], "vary": {"weight_decay": [5e-4, 1e30]}}}})
    lab.plan()
    assert lab.build() == ["ce/seed0"]
    done, diverged = lab.rows()
    assert (done["status"], done["last"]) == ("done", built.rows()[0]["last"])
    assert (diverged["status"], diverged["last"]) == ("diverged", "")
    assert "diverged" in (lab.root / "results" / "t.md").read_text()


def forget_run(lab, method="ce"):
    for pattern in (f"runs/*/*/{method}/*", f"state/work/runs/*/*/{method}/*"):
        shutil.rmtree(lab.one(pattern))
    return next(spec for spec in pending_specs(WorkspaceState(lab.plan()), ["t"]) if f"/{method}/" in spec)


@pytest.mark.slow
def test_a_job_runs_by_hand_in_slices_and_mends_a_cut_checkpoint_and_damaged_shards(lab, built):
    spec = forget_run(lab)
    cut, flipped = lab.one("data/shards/*/clean-*/train-*.tar"), lab.one("data/shards/*/0.3x/*/*.tar")
    cut.write_bytes(cut.read_bytes()[:2560])
    flipped.write_bytes(flipped.read_bytes().replace(b"255\n", b"254\n", 1))
    output = lab.run("noisylab", "job", spec, "--max-seconds", "0", ok=False)
    assert f"{cut} is damaged" in output and f"{flipped} is damaged" in output
    assert "paused after epoch 1 of 2" in output
    assert "stopped after epoch 1 of 2" in lab.run("noisylab", "status")

    checkpoint = lab.one("state/work/runs/*/*/ce/*/checkpoint")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    assert f"{checkpoint} is damaged" in lab.run("noisylab", "job", spec, "--max-seconds", "0", ok=False)
    assert "resumed after epoch 1 of 2" in lab.run("noisylab", "job", spec)
    lab.snakemake()
    assert lab.table() == built.table()


@pytest.mark.slow
def test_a_write_that_fails_names_its_file_and_leaves_no_stale_table(lab, built):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    forget_run(lab)
    shutil.rmtree(lab.root / "data")
    output = lab.snakemake(ok=False, preexec_fn=limit_file_size)
    assert "cannot write" in output and "train-00000.tar: File too large" in output
    assert not list(lab.root.glob("results/t.*")) and not list(lab.root.glob("data/shards/*/*/*"))
    assert "1 failed" in lab.run("noisylab", "status")
    lab.run("snakemake", "--cores", "1", "results/t.csv")  # One core gives the bytes that `built` has from eight.
    assert lab.newly_trained() == ["ce/seed0"]
    assert lab.table() == built.table()


@pytest.mark.slow
def test_a_second_command_waits_for_the_first_and_trains_nothing_twice(lab, built):
    forget_run(lab)
    log = lab.root.parent / "background.log"
    with artefacts.lock(lab.plan().workspace, lab.plan().runs(["t"])[0].path):  # As a killed command's job holds it.
        both = [lab.start("snakemake", "--cores", "1", "results/t.csv") for _ in range(2)]
        for line in ("another snakemake command is building", "another process is doing this job"):
            wait_for(lambda: line in log.read_text())  # noqa: B023
        assert "gce" not in lab.snakemake("-n")  # A command that only looks does not wait.
    assert [process.wait() for process in both] == [0, 0], log.read_text()
    assert log.read_text().count("Nothing to be done") == 1
    assert lab.newly_trained() == ["ce/seed0"]
    assert lab.table() == built.table()


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("presett: demo", [], "params.yaml: presett: unknown key. Did you mean 'preset'?"),
        ("targets: [table1", [], "not valid YAML"),
        (None, ["results/tabel1.csv"], "there is no table or figure 'tabel1'. Did you mean 'table1'?"),
        (None, ["results/table1.png"], "or has `figure: false`. Did you mean 'results/table1.csv'?"),
        (None, ["results/t.csv", "--config", "epoch_scale=0"], "epoch_scale: 0 should be greater than 0"),
    ],
)
def test_a_mistake_stops_snakemake_with_one_line(lab, text, arguments, message):
    if text:
        (lab.root / "params.yaml").write_text(text)
    elif "--config" not in arguments:
        lab.plan()
    output = lab.snakemake(*arguments, ok=False)
    assert message in output.splitlines()[-1]
    assert "Traceback" not in output and len(output.splitlines()) < 6


def test_a_queued_job_refuses_code_that_was_edited_after_planning(lab):
    package = lab.use_own_copy_of_the_package()
    spec = forget_run(lab)
    with (package / "methods" / "ce.py").open("a") as module:
        module.write("EDITED = True\n")
    assert "noisylab.methods.ce has changed since this job was planned" in lab.run("noisylab", "job", spec, ok=False)
    assert not list(lab.root.glob("runs/*/*/ce/*"))


@pytest.mark.slow
def test_code_that_is_edited_while_a_job_starts_is_refused_too(lab):
    plugin = lab.root / "restless.py"
    plugin.write_text(
        "import os, pathlib\nfrom noisylab.methods.ce import CrossEntropy\n"
        "class Restless(CrossEntropy):\n    name = 'restless'\n"
        "if 'EDIT' in os.environ:\n    pathlib.Path(__file__).write_text('EDITED = True')\n"
    )
    lab.edit({"plugins": ["restless.py"], "tables": {"t": {"methods": ["restless"]}}})
    spec, lab.env["EDIT"] = lab.specs()[0], "1"
    assert "restless has changed since this job was planned" in lab.run("noisylab", "job", spec, ok=False)


def test_status_gives_the_reason_for_a_correction(lab):
    with (lab.use_own_copy_of_the_package() / "pipeline" / "keys" / "corrections.py").open("a") as module:
        module.write("CORRECTIONS['made-up'] = Correction('q was squared', 'methods.gce')\n")
    status = lab.run("noisylab", "status")
    assert "1 done" in status and "gce seed 0: corrected: q was squared" in status
