"""A plug-in's metrics, and what a new column makes pending."""

import json

import numpy as np
import pytest
from sklearn.metrics import log_loss

from noisylab import extend
from noisylab.api import load_run, load_runs
from noisylab.errors import NoisylabError
from noisylab.pipeline.commands.status import describe
from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.plan.pending import WorkspaceState, pending_specs
from noisylab.pipeline.store import artefacts
from noisylab.pipeline.store.specs import load_job
from noisylab.results import PREDICTIONS, PROBABILITIES
from noisylab.shards.manifest import Manifest, write_manifest

METHOD = """
from noisylab.methods.ce import CrossEntropy

class Own(CrossEntropy):
    name = "own"
"""
METRICS = """
import numpy as np
from sklearn.metrics import f1_score
from noisylab import extend

@extend.metric("nll", higher_is_better=False, label="NLL & co", digits=4)
def nll(probabilities, labels):
    return -np.log(probabilities[np.arange(len(labels)), labels]).mean()

@extend.metric("macro_f1")
def macro_f1(labels, predictions):
    return f1_score(labels, predictions, average="macro")
"""


def build(lab, name="t"):
    """Through the frozen specs, as the workflow does. Gives the kinds of job that were pending."""
    plan = lab.plan()
    jobs = [load_job(lab.root / spec) for spec in pending_specs(WorkspaceState(plan), [name])]
    for job in jobs:
        run_job(job, plan.workspace)
    return [job.kind for job in jobs]


def as_an_earlier_release_stored_it(lab):
    plan = lab.plan()
    (job,) = plan.runs(["t"])
    for folder in (lab.root / job.path, artefacts.kept_copy(plan.workspace, job.path)):
        facts = {name: value for name, value in Manifest(folder).facts.items() if name != "files"}
        for file in (folder / PREDICTIONS, folder / PROBABILITIES, *folder.glob("done*")):
            file.unlink()
        write_manifest(folder, facts)
        artefacts.mark(folder)
    return lab.root / job.path


def test_adding_or_editing_a_metric_rebuilds_the_table_and_trains_nothing(bench):
    lab = bench(METHOD, table={"methods": ["own"]}, keep_weights=True)
    assert "train" in build(lab)
    lab.write(METHOD + METRICS)
    lab.edit({"tables": {"t": {"show": ["last", "balanced", "ece", "nll", "macro_f1"]}}})
    assert build(lab) == ["render"] and build(lab) == []
    frame, (row,) = load_runs(lab.root), lab.rows()
    predicted = load_run(frame.path[0]).predict("test")
    expected = log_loss(predicted.given_labels, predicted.probabilities, labels=range(10))
    assert float(row["nll"]) == pytest.approx(expected, abs=1e-4)
    for name in ("last10", "balanced", "ece", "nll", "macro_f1"):
        assert frame[name][0] == pytest.approx(float(row[name]), abs=1e-4)
    assert r"NLL \& co" in (lab.root / "results/t.tex").read_text()

    lab.write(METHOD + METRICS.replace("-np.log(", "-np.log2("))
    assert build(lab) == ["render"]
    assert float(lab.rows()[0]["nll"]) == pytest.approx(expected / np.log(2), abs=1e-4)

    for body, message in (
        ("1 / 0", r"'nll' of own_lab failed on the test set 'test' of .* in line 13: ZeroDivisionError"),
        ("np.inf", "must give one finite number, and gives inf"),
        ("labels", r"gives an array of shape \(60,\)"),
    ):
        lab.write(METHOD + METRICS.replace("return -np.log(", f"return {body}  # "))
        with pytest.raises(NoisylabError, match=message):
            build(lab)


@pytest.mark.parametrize("weights", ["none", "kept", "misleading"])
def test_a_run_without_predictions_is_pending_only_for_a_table_that_shows_them(weights, bench, monkeypatch):
    lab = bench(keep_weights=weights != "none")
    lab.edit({"tables": {"more": lab.params["tables"]["t"] | {"show": ["balanced", "ece"]}}})
    build(lab, "more")
    fresh, folder = lab.table("more"), as_an_earlier_release_stored_it(lab)
    assert lab.newly_trained() == ["ce/seed0"]
    provenance = (folder / "provenance.json").read_bytes()
    lab.edit({"keep_weights": False, "tables": {"t": {"show": ["last10", "seconds"]}}})
    assert build(lab) == ["render"]
    assert float(lab.rows()[0]["seconds"]) == json.loads(provenance)["seconds"]
    assert not load_runs(lab.root).has_predictions[0]

    reason = "it trains again" if weights == "none" else "they are computed from its weights"
    assert f"a column needs test predictions that this run did not store, so {reason}" in "".join(
        describe(WorkspaceState(lab.plan()), "more", every_run=True)
    )
    if weights == "misleading":
        monkeypatch.setattr("noisylab.training.loop.Trainer.load", lambda *arguments, **options: None)
    assert build(lab, "more") == ["train", "render"] and build(lab, "more") == []
    assert lab.table("more") == fresh
    assert lab.newly_trained() == ["ce/seed0"] * (weights != "kept")
    assert (folder / artefacts.WEIGHTS).exists() == (weights != "none")
    assert weights != "kept" or (folder / "provenance.json").read_bytes() == provenance


@pytest.mark.parametrize(
    ("plugin", "table", "message"),
    [
        (METRICS, {"show": ["macro_f"]}, "tables.t.show: unknown column 'macro_f'. Did you mean 'macro_f1'"),
        (METRICS, {"show": ["macro_f1"], "rank": True}, "to rank by 'macro_f1'.*higher_is_better"),
        (METRICS.replace('"nll"', '"ece"'), {}, "'ece' of own_lab has a name that a built-in column uses"),
        (METRICS.replace("nll(probabilities", "nll(logits"), {}, "has the argument `logits`. It gets, by name"),
    ],
)
def test_mistakes_are_named_before_anything_trains(plugin, table, message, bench):
    with pytest.raises(NoisylabError, match=message):
        bench(plugin, table=table).plan()


@pytest.mark.parametrize("options", [{"digits": -1}, {"digits": 2.5}, {"label": 3}, {"higher_is_better": "no"}])
def test_a_wrong_option_is_named(options):
    with pytest.raises(NoisylabError, match=f"`{next(iter(options))}="):
        extend.metric("mine", **options)


def test_the_noise_figure_is_a_target_of_a_table_with_two_rates(bench):
    lab = bench()
    with pytest.raises(NoisylabError, match="needs two rates of one kind of noise"):
        lab.plan().target_name("results/t.noise.png")
    lab.edit({"tables": {"t": {"noises": ["clean", "0.4y"]}}})
    plan = lab.plan()
    assert plan.target_files(plan.target_name("t.noise.pdf")) == ["results/t.noise.png", "results/t.noise.pdf"]
    assert plan.tables_of(["t.noise"]) == ["t"] and plan.target_name("results/t.runs.csv") == "t"


def test_corrupted_test_sets_get_the_columns_from_weights_of_an_earlier_release(bench):
    lab = bench(METRICS, keep_weights=True)
    build(lab)
    as_an_earlier_release_stored_it(lab)
    lab.newly_trained()
    for severities in ([5], [3, 5]):
        asked = {"show": ["last", "balanced", "nll"], "corrupted_tests": {"names": "fog", "severities": severities}}
        lab.edit({"tables": {"t": asked}})
        assert "train" in build(lab) and build(lab) == [] and lab.newly_trained() == []
    (clean, fog), frame = lab.rows(), load_runs(lab.root).set_index("test_set")
    assert frame.ece["fog-3"] != frame.ece["fog-5"]
    assert float(fog["ece"]) == pytest.approx(frame.ece[["fog-3", "fog-5"]].mean(), abs=1e-4)
    assert clean["nll"] and not fog["nll"] and frame.macro_f1.notna().all()
    assert "No value is given for NLL" in (lab.root / "results/t.md").read_text()
