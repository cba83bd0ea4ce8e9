import pytest
from toy import METHODS

from noisylab.config.params import PRESETS
from noisylab.config.preset import load_preset
from noisylab.errors import NoisylabError


@pytest.mark.parametrize("preset", PRESETS)
def test_it_has_every_method(preset):
    table, _ = load_preset(preset).paper_tables()["leaderboard"]
    assert table.methods == sorted(METHODS) and set(table.one_seed) < set(METHODS)


def test_one_line_adds_a_method_with_all_seeds(plan_of):
    params = "methods: {mine: {base: gce}}\ntables: {leaderboard: {also: mine, seeds: [4, 3], one_seed: [ce]}}"
    plan = plan_of(params)
    seeds = {cell.method: [run.seed for run in cell.runs] for cell in plan.table("leaderboard").cells}
    assert (seeds["mine"], seeds["ce"], len(seeds)) == ([3, 4], [3], len(METHODS) + 1)
    assert "results/leaderboard.png" in plan.target_files("leaderboard")


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("also: gcee", r"also: unknown method 'gcee'.*gce"),
        ("one_seed: gcee", r"one_seed: unknown row 'gcee'.*gce"),
        ("skip: [{method: ce, noise: clean}]", "needs every method in every column"),
    ],
)
def test_mistakes_are_named(plan_of, key, message):
    with pytest.raises(NoisylabError, match=message):
        plan_of(f"tables: {{leaderboard: {{{key}}}}}")


def test_classes_that_are_set_aside_only_cost_it_the_human_labels(plan_of):
    plan = plan_of("preset: small\ndatasets: {cifar100: {outliers: 20}}")
    assert "human-fine" not in {cell["noise"] for cell in plan.graph.compiled["tables"]["leaderboard"]["cells"]}
