"""Which cells a table has, and which settings reach them."""

import pytest
from toy import METHODS

from noisylab.errors import NoisylabError
from noisylab.pipeline.plan.pending import render_job
from noisylab.results.measures.catalogue import MEASURES
from noisylab.results.report.page import render_report

pytestmark = pytest.mark.usefixtures("own_tables_only")
TABLE = "tables: {{t: {{datasets: [fashion_sample], noises: [0.4y], {}}}}}\n"
CHILD = """
from noisylab.methods.ccr import Ccr

class Child(Ccr):
    name = "child"

class Slow(Ccr):
    name = "slow"

    class Settings(Ccr.Settings):
        matrix_lr: float = 0.001
"""


def cells(plan_of, table, rest=""):
    return plan_of(TABLE.format(table) + rest).table("t").cells


@pytest.mark.parametrize("classes", [10, 100])
def test_auto_is_worked_out_before_the_key(classes):
    left = {
        (name, key)
        for name, method in METHODS.items()
        for key, value in method.resolve(method.Settings(), classes)
        if value == "auto"
    }
    # With two matrices and many classes, auto stands for two optimisers.
    two = {(name, "matrix_optimizer") for name in ("ccr", "t_both", "confidence_ccr", "dividemix_ccr")}
    assert left == (two if classes == 100 else set())


@pytest.mark.parametrize(
    ("method", "value"),
    [("elr", "target_weight: 3"), ("sl", "reverse_weight: 1"), ("cores2", "beta: 2"), ("ccr", "matrix_start: -2")],
)
def test_spelling_auto_out_is_the_same_cell(plan_of, method, value):
    plain, spelt = cells(plan_of, f"methods: [{method}, spelt]", f"methods: {{spelt: {{base: {method}, {value}}}}}")
    assert plain.runs == spelt.runs


def test_varied_members_name_the_counts_that_run(plan_of):
    found = cells(plan_of, "methods: [ce, jocor, gce], vary: {members: [1, 3, ensemble]}")
    assert [(cell.method, cell.setting, cell.members) for cell in found] == [
        ("ce", "", 1),
        ("jocor", "", 2),
        ("gce", "1", 1),
        ("gce", "3", 3),
    ]


def test_a_subclass_gets_the_presets_values_unless_it_has_its_own(plan_of, tmp_path):
    (tmp_path / "children_of_ccr.py").write_text(CHILD)
    ccr, child, slow = cells(plan_of, "methods: [ccr, child, slow]", "plugins: [children_of_ccr.py]")
    assert ccr.settings["matrix_lr"] == 0.03 and child.settings == ccr.settings
    assert slow.settings == ccr.settings | {"matrix_lr": 0.001}


def test_every_column_can_be_shown(plan_of):
    assert plan_of(TABLE.format(f"methods: [ce], show: [{', '.join(MEASURES)}]")).table("t").show == list(MEASURES)
    with pytest.raises(NoisylabError, match="Did you mean 'selected'"):
        plan_of(TABLE.format("methods: [ce], show: [selcted]"))


@pytest.mark.parametrize(("recipe", "notes"), [("dual", 1), ("cycle", 0)])
def test_a_forced_hold_out_is_noted(plan_of, recipe, notes):
    plan = plan_of(TABLE.format(f"methods: [gce], recipe: {recipe}, vary: {{q: [0.3, 0.7]}}, tune: last"))
    assert plan.table("t").notes == ["For tuning, 10 % of the training set is held out from every method."] * notes


def test_the_report_names_a_table_whose_data_is_absent(plan_of, tmp_path):
    plan = plan_of("""
        datasets: {mine: {kind: folder, path: nowhere}}
        tables: {lost: {datasets: [mine], noises: [clean], methods: [ce]}}
    """)
    page = render_report([], tmp_path, [], render_job(plan, "report").settings.unplanned)["report.html"]
    assert b"cannot be planned are left out: lost." in page
