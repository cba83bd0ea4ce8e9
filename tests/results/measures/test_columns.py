"""The columns last10, balanced, ece and seconds, and what a metric is given."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from results.synthetic import cell, markdown_rows, records, rewrite, table, write_run
from scipy.special import softmax
from sklearn.metrics import balanced_accuracy_score

from noisylab.plugins.definitions import METRIC_ARGUMENTS
from noisylab.results.measures.catalogue import is_taken
from noisylab.results.measures.run_values import balanced_accuracy, calibration_error
from noisylab.results.run import Run, StoredPredictions
from noisylab.results.tables.table_files import render_table

# Three of class 0 and one of class 1. All are called 0, so the recalls are 1 and 0. The bins' gaps are 0.2 and 0.3.
PREDICTED = [[[0.9, 0.1, 0], [0.9, 0.1, 0], [0.65, 0.35, 0], [0.65, 0.25, 0.1]]], [0, 0, 0, 1]
ALL = ["last", "last10", "balanced", "ece", "seconds"]


def test_the_columns_have_the_values_worked_out_by_hand(tmp_path):
    layout = table([cell(tmp_path, "ce", [60, 60], run={"epochs": 20, "predicted": PREDICTED})], show=ALL)
    expected = [60, 60 * 15.5 / 20, 50, 100 * (0.2 + 0.3) / 4, 90]
    for record in (*records(tmp_path, layout), *records(tmp_path, layout, "runs.csv")):
        assert [float(record[name]) for name in ALL] == pytest.approx(expected)
    assert (
        markdown_rows(tmp_path, layout)[1][1]
        == "60.00 ± 0.00 / 46.50 ± 0.00 / 50.00 ± 0.00 / 12.50 ± 0.00 / 90.0 ± 0.0"
    )
    assert "Entries: last / last 10 / balanced / ECE (%) / seconds" in render_table(layout, tmp_path).text


def test_last10_leaves_out_a_stage_that_is_not_scored(tmp_path):
    one = cell(tmp_path, "ce", [60], run={"epochs": 6})
    folder = tmp_path / one.runs[0].path
    rewrite(folder / "history.json", [epoch | {"scored": epoch["epoch"] > 2} for epoch in Run(folder).history])
    assert records(tmp_path, table([one]))[0]["last10"] == "50.0"


def test_several_classifiers_are_scored_one_by_one_as_in_accuracy(tmp_path):
    predicted = [[[0.9, 0.1], [0.1, 0.9]], [[0.6, 0.4], [0.6, 0.4]]], [0, 1]
    assert records(tmp_path, table([cell(tmp_path, "ce", [75], run={"predicted": predicted})]))[0]["balanced"] == "75.0"


@pytest.mark.filterwarnings("ignore:y_pred contains classes", "ignore:A single label")
@given(st.integers(0, 10**6), st.integers(2, 9), st.integers(1, 60))
def test_the_metrics_agree_with_their_definitions(seed, classes, count):
    rng = np.random.default_rng(seed)
    (labels, predictions), confidences = rng.integers(0, classes, (2, count)), rng.choice([1, *rng.random(9)], count)
    assert balanced_accuracy(labels, predictions) == pytest.approx(100 * balanced_accuracy_score(labels, predictions))
    bins = [(confidences > low / 15) & (confidences <= (low + 1) / 15) for low in range(15)]
    gaps = [b.mean() * abs((labels == predictions)[b].mean() - confidences[b].mean()) for b in bins if b.any()]
    assert calibration_error(labels, predictions, confidences) == pytest.approx(100 * sum(gaps))


@pytest.mark.parametrize("sharpness", [1e-4, 1, 30])
def test_stored_probabilities_keep_the_prediction_the_labels_probability_and_the_sum(sharpness, tmp_path):
    rng = np.random.default_rng(0)
    true = softmax(sharpness * rng.normal(size=(1, 500, 20)), axis=-1).astype(np.float32)
    labels, rows = rng.integers(0, 20, 500), np.arange(500)
    write_run(tmp_path, 50, ["test"], predicted=(true, labels))
    (found,) = StoredPredictions(Run(tmp_path)).of_classifiers("test", METRIC_ARGUMENTS)
    assert (found["probabilities"].argmax(1) == found["predictions"]).all()
    assert (true[0, rows, found["predictions"]] == true[0].max(1)).all()
    np.testing.assert_allclose(found["probabilities"][rows, labels], true[0, rows, labels], rtol=1e-12)
    np.testing.assert_allclose(found["probabilities"], true[0], rtol=0.005, atol=1e-6)
    np.testing.assert_allclose(found["probabilities"].sum(1), 1, atol=2e-3 if sharpness < 1 else 1e-6)


def test_the_files_do_not_depend_on_time_unless_seconds_are_shown(tmp_path):
    one = cell(tmp_path, "ce", [60], run={"predicted": PREDICTED})
    folder, plain, timed = tmp_path / one.runs[0].path, table([one]), table([one], show=ALL, rank=True)
    before = render_table(plain, tmp_path).files
    rewrite(folder / "provenance.json", Run(folder).provenance | {"seconds": 7.0})
    assert render_table(plain, tmp_path).files == before
    assert {"last10", "balanced", "ece"} <= records(tmp_path, plain)[0].keys()
    assert records(tmp_path, timed)[0]["seconds"] == "7.0"
    assert render_table(timed, tmp_path).files["mine.csv"].split("\n")[0].split(",").count("seconds") == 1


def test_a_seed_without_predictions_gives_no_mean_of_the_others_and_no_silent_blank(tmp_path):
    old, new = cell(tmp_path, "ce", [60, 61]), cell(tmp_path, "ce", [60, 61], run={"predicted": PREDICTED})
    mixed = replace(new, runs=[old.runs[0], new.runs[1]])
    assert "balanced" not in records(tmp_path, table([mixed]))[0]
    shown = table([mixed], show=["last", "balanced"])
    assert markdown_rows(tmp_path, shown)[1][1] == "60.50 ± 0.71 / n/a"
    assert (
        "balanced where a run was stored without its test predictions" in render_table(shown, tmp_path).files["mine.md"]
    )


def test_no_metric_can_take_the_name_of_a_column(tmp_path):
    cells = [cell(tmp_path, name, [60, 61], members=n + 1, features="f") for n, name in enumerate(["ce", "gce"])]
    layout = table(cells, show=ALL, baseline="ce", rank=True, tune="last")
    columns = {name for suffix in ("csv", "runs.csv") for name in records(tmp_path, layout, suffix)[0]}
    assert [name for name in columns if not is_taken(name)] == []
