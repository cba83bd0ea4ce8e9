"""A user's method or whole table cannot take the name of a built-in one."""

import sys

import pytest

from noisylab.errors import NoisylabError


def test_a_plugin_needs_a_name_of_its_own(plan_of, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    source = "from noisylab.methods.contract import Method\nclass Own(Method):\n    name = 'promix'\n"
    (tmp_path / "own_promix.py").write_text(source)
    with pytest.raises(NoisylabError, match=r"own_promix.py defines the method 'promix'.*another name"):
        plan_of("plugins: [own_promix.py]")
    del sys.modules["own_promix"]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ("methods: {promix: {base: gce}}", "'promix' is built in. Give the variant a name of its own"),
        (
            "tables: {leaderboard: {datasets: [fashion_sample], noises: [clean], methods: [ce]}}",
            "tables.leaderboard: this name is built in",
        ),
    ],
)
def test_a_variant_or_a_whole_table_needs_a_name_of_its_own(plan_of, params, message):
    with pytest.raises(NoisylabError, match=message):
        plan_of(params)


def test_a_papers_table_may_leave_out_the_method_that_it_varies(plan_of):
    plan = plan_of("tables: {cycle_table5: {methods: [ce]}}")
    assert [cell["method"] for cell in plan.graph.compiled["tables"]["cycle_table5"]["cells"]] == ["ce"]
