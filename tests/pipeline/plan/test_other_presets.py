"""A user's recipes under presets that they were not written for."""

import pytest
from workspaces import Lab, build_here

from noisylab.errors import NoisylabError
from noisylab.pipeline.commands.unused import find_unused

pytestmark = pytest.mark.usefixtures("own_tables_only")
TABLE = {"datasets": ["fashion_sample"], "noises": ["clean"], "methods": ["ce"]}


@pytest.mark.parametrize(
    ("recipe", "grid", "expected"),
    [
        ({}, {}, [True]),
        ({"optimizer": "adamw"}, {}, [False]),
        ({"momentum": 0}, {}, [False]),
        ({}, {"optimizer": ["sgd", "adam"]}, [True, False]),
    ],
)
def test_a_presets_nesterov_momentum_goes_with_its_optimiser(tmp_path, recipe, grid, expected):
    lab = Lab(tmp_path, {"preset": "medium", "recipes": {"cycle": recipe}, "tables": {"t": TABLE | {"grid": grid}}})
    assert [job.settings.recipe.get("nesterov", False) for job in lab.plan().runs(["t"])] == expected


def test_unused_skips_only_the_tables_that_another_preset_cannot_build(tmp_path):
    """The features preset has no use for a CNN, and only the paper preset has authors' recipes."""
    recipes = {"cnn": {"base": "cycle", "network": "small_cnn"}}
    lab = Lab(
        tmp_path, {"recipes": recipes, "tables": {"t": TABLE | {"seeds": [0, 1]}, "u": TABLE | {"recipe": "cnn"}}}
    )
    build_here(lab)
    first, second = (job.path for job in lab.plan().runs(["t"]))
    lab.edit({"preset": "paper", "tables": {"t": {"seeds": [0]}, "v": TABLE | {"authors_recipes": True}}})
    assert (lab.root / first).is_dir() and find_unused(lab.plan().workspace) == [second]

    workspace = lab.plan().workspace
    lab.edit({"tables": {"t": {"methods": ["ec"]}}})
    with pytest.raises(NoisylabError, match="unknown method 'ec'"):
        find_unused(workspace)


def test_unused_stops_if_a_table_may_have_runs_under_a_preset_that_cannot_plan_it(tmp_path):
    lab = Lab(
        tmp_path, {"preset": "demo", "tables": {"table2": {"skip": [{"method": "dyr", "noise": "instance-0.3"}]}}}
    )
    with pytest.raises(NoisylabError, match=r"cannot tell which runs the preset \w+ needs.*tables\.table2\.skip"):
        find_unused(lab.plan().workspace)
