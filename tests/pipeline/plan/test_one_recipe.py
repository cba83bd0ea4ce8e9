"""All rows of a table share a recipe, unless it asks for the authors' recipes."""

import json
from pathlib import Path

import pytest
from pydantic import ValidationError
from toy import METHODS

from noisylab.config.params import PRESETS, Params, TableParams
from noisylab.config.resolve import Resolver
from noisylab.config.rules import Rule
from noisylab.errors import NoisylabError
from noisylab.pipeline.commands.status import changes
from noisylab.pipeline.plan.cells import Expander
from noisylab.recipe import Recipe, scaled_epochs
from noisylab.utils.files import digest_value

RELEASED = json.loads(Path(__file__).with_name("released_cells.json").read_text())
"""By preset, dataset, noise and method: the `digest` of what release 0.2.0 gave that cell."""
NO_RECIPE = {"ce", "ce_ensemble", "cleannet", "confidence_ccr", "deepself", "dmi", "hyper_ensemble", "mean_field",
             "prism", "robust", "sl"}  # fmt: skip


def expander(methods, noises="0.4y", datasets="cifar10", params=None, **keys):
    resolver = Resolver(Params(**{"preset": "paper"} | (params or {})), METHODS)
    return Expander(resolver, "t", TableParams(datasets=datasets, noises=noises, methods=methods, **keys))


def cells(*arguments, **keys):
    return expander(*arguments, **keys).cells()


def authors(method, *arguments, **keys):
    (cell,) = cells(method, *arguments, authors_recipes=True, **keys)
    return Recipe.from_keyed(cell["recipe_values"]), cell["settings"]


def digest(cell):
    return digest_value([cell["recipe_values"], cell["settings"], cell["members"]])[:8]


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("dataset", ["cifar10", "clothing1m"])
def test_every_method_and_noise_has_one_recipe(preset, dataset):
    found = cells(list(METHODS), ["clean", "0.8y"], dataset, {"preset": preset})
    assert len({json.dumps(cell["recipe_values"]) for cell in found}) == 1


@pytest.mark.parametrize(
    "when", [{"methods": ["ce"]}, {"kinds": ["pair"]}, {"rate": {"above": 0.5}}, {"noises": ["0.4y"]}]
)
def test_no_rule_can_give_a_recipe_by_method_or_noise(when):
    with pytest.raises(ValidationError, match=next(iter(when))):
        Rule(when={"datasets": ["cifar10"], **when}, recipe={"lr": 0.1})


def test_a_users_recipe_inherits_only_what_its_base_is_on_the_dataset():
    params = {"recipes": {"mine": {"base": "cycle", "lr": 0.05}}}
    found = cells(["ce", "disc"], "0.8y", ["cifar10", "cifar100"], params, recipe="mine")
    shown = [[cell["recipe_values"][key] for key in ("optimizer", "lr", "momentum", "epochs")] for cell in found]
    assert shown == [["sgd", 0.05, 0.9, 70]] * 2 + [["sgd", 0.05, 0.9, 110]] * 2


@pytest.mark.parametrize(
    ("dataset", "noises", "expected"),
    [
        ("cifar10", ["0.18y", "sym-0.2", "0.2y+0.3x", "0.3x"], (0, 0.5, False)),
        ("cifar10", ["0.45y", "0.72y", "0.45y+0.2x", "human-worst"], (25, 0.5, False)),
        ("cifar10", ["0.81y", "0.9y+0.3x"], (25, 0.6, False)),
        ("cifar10", ["classmap-0.4", "pair-0.45+0.3x"], (0, 0.5, True)),
        ("cifar100", ["0.198y", "0.2y+0.3x", "instance-0.2", "open-0.2"], (25, 0.5, False)),
        ("cifar100", ["0.495y", "0.792y", "0.2y+open-0.2", "human-fine"], (150, 0.5, False)),
        ("cifar100", ["0.891y"], (150, 0.6, False)),
    ],
)
def test_dividemix_gets_its_settings_by_the_real_rate_and_kind(dataset, noises, expected):
    found = cells("dividemix", noises, dataset, {"datasets": {"cifar100": {"outliers": "cifar10"}}})
    keys = "unlabelled_weight", "clean_threshold", "confidence_penalty"
    assert [tuple(cell["settings"][key] for key in keys) for cell in found] == [expected] * len(noises)


def test_labels_that_people_got_wrong_do_not_count_as_clean():
    found = cells("promix", "clean", ["cifar10", "clothing1m"])
    assert [cell["settings"]["small_loss_share"] for cell in found] == [0.7, 0.5]


@pytest.mark.parametrize(
    ("method", "dataset", "network", "epochs", "drops", "rate"),
    [
        ("dividemix", "cifar10", "preact_resnet18", 300, [150], 0.02),
        ("volminnet", "cifar10", "resnet18", 80, [30, 60], 0.01),
        ("t_revision", "cifar100", "resnet34", 200, [40, 80], 0.01),
        ("gce", "cifar100", "resnet34", 150, [80, 120], 0.01),
        ("peer_loss", "cifar10", "preact_resnet18", 300, [40, 80, 120, 160, 200, 240, 280], 0.1),
        ("dyr", "cifar100", "preact_resnet18", 120, [30, 80, 110], 0.1),
        ("m_dyr", "cifar100", "preact_resnet18", 300, [100, 250], 0.1),
        ("elr_plus", "cifar100", "preact_resnet18", 250, [200], 0.02),
        ("ccr", "cifar100", "resnet34", 110, [40, 70], 0.01),
        ("confidence_lm", "cifar100", "resnet18", 200, [100, 150], 0.1),
    ],
)
@pytest.mark.parametrize("shared", ["cycle", "dual"])
def test_the_authors_schedules_fall_on_their_epochs(method, dataset, network, epochs, drops, rate, shared):
    recipe, _ = authors(method, "0.4y", dataset, recipe=shared)
    assert (recipe.network, recipe.epochs, recipe.lr) == (network, epochs, rate)
    assert [scaled_epochs(epochs, milestone) for milestone in recipe.milestones] == drops


def test_the_authors_recipes_have_the_details_of_their_code():
    found = {name: authors(name) for name in ("promix", "disc", "sop_plus", "cal", "ptd")}
    assert [name for name, (recipe, _) in found.items() if recipe.validation] == ["ptd"]
    assert [found[name][0].initialization for name in ("promix", "disc")] == ["kaiming"] * 2
    assert (found["sop_plus"][0].final_lr, found["promix"][0].final_lr) == (2e-4, 5e-5)
    assert found["cal"][1]["probability_floor"] == 1e-8 and found["ptd"][1]["plain_first_stage"]
    disc, _ = authors("disc", "0.72y")
    late = [(disc.momentum_in(epoch, 200), disc.decay(epoch, 200)) for epoch in (119, 120, 160)]
    assert (disc.optimizer, late) == ("adam", [(0.9, 1), (0.1, 1), (0.1, 0.5)])


@pytest.mark.parametrize("dataset", ["cifar10", "cifar100"])
def test_a_method_with_no_authors_recipe_keeps_the_tables_and_is_named(dataset):
    table = expander(list(METHODS), "0.4y", dataset, recipe="dual", authors_recipes=True)
    recipes = {cell["method"]: cell["recipe_values"] for cell in table.cells()}
    assert table.notes[1] == f"On {dataset}, these have none and use the recipe dual: {', '.join(sorted(NO_RECIPE))}."
    assert all(recipes[name] == cells("ce", recipe="dual")[0]["recipe_values"] for name in NO_RECIPE)


def test_what_the_user_wrote_wins_over_the_authors():
    params = {"recipes": {"cycle": {"epochs": 7}}, "methods": {"mine": {"base": "m_dyr", "warmup": 0.5}}}
    recipe, settings = authors("mine", params=params)
    assert (recipe.epochs, recipe.network, settings["warmup"]) == (7, "preact_resnet18", 0.5)
    with pytest.raises(NoisylabError, match=r"`nesterov` needs.*the authors' recipe of jocor"):
        authors("jocor", params={"recipes": {"cycle": {"nesterov": True}}})


def test_a_preset_with_no_authors_recipes_says_so():
    with pytest.raises(NoisylabError, match=r"tables\.t\.authors_recipes: the preset demo has no authors' recipes"):
        authors("dividemix", params={"preset": "demo"})


@pytest.mark.parametrize("by_authors", [False, True])
def test_tuning_gives_every_method_the_same_search_and_validation_data(by_authors):
    methods = ["ce", "dmi", "dyr", "dividemix", "disc"]  # DMI has a setting `lr`, and DYR one named `warmup`.
    found = cells(methods, grid={"lr": [0.01, 0.1], "warmup": [0.1, 0.2]}, tune="last", authors_recipes=by_authors)
    tried = [(cell["method"], *map(cell["recipe_values"].get, ("lr", "warmup", "validation"))) for cell in found]
    assert tried == [(name, lr, warmup, 0.1) for name in methods for lr in (0.01, 0.1) for warmup in (0.1, 0.2)]


def test_a_published_result_goes_with_the_recipe_that_made_it():
    def comparable(dataset, noise, **keys):
        found = cells(["ce", "gce", "ccr", "dividemix"], noise, dataset, **keys)
        return [cell["method"] for cell in found if cell["as_published"]]

    assert comparable("cifar10", "0.4y") == ["ce", "gce", "ccr", "dividemix"]
    assert comparable("cifar10", "0.4y", authors_recipes=True) == ["ce", "ccr"]
    assert comparable("clothing1m", "clean") == ["ce", "gce", "ccr"]
    assert comparable("clothing1m", "clean", authors_recipes=True) == ["ce", "gce", "ccr", "dividemix"]


def keeping(cell):
    """The `grid` and `methods` that give a cell the values which `noisylab status` reports as its former ones."""
    grid, settings = {}, {}
    for value in cell["corrected"]:
        part, _, name = value["name"].rpartition(".")
        if f"{name}: " in value["reason"] and part == "train.recipe":
            grid[f"{cell['method']}.recipe.{name}"] = [value["before"]]
        elif f"{name}: " in value["reason"]:
            settings[name] = value["before"]
    return grid, {cell["method"]: settings}


@pytest.mark.parametrize("column", RELEASED)
def test_the_values_that_status_gives_keep_the_runs_of_the_last_release(column):
    preset, dataset, noise = column.split()
    grid, methods = {}, {}
    for cell in cells(list(RELEASED[column]), noise, dataset, {"preset": preset}):
        grid, methods = (ours | more for ours, more in zip((grid, methods), keeping(cell), strict=True))
    kept = cells(list(RELEASED[column]), noise, dataset, {"preset": preset, "methods": methods}, grid=grid)
    assert {cell["method"]: digest(cell) for cell in kept} == RELEASED[column]


def test_status_gives_one_reason_with_the_former_recipe(plan_of):
    table = "preset: paper\nepoch_scale: 0.1\ntables: {t: {datasets: [cifar10], noises: [0.4y], methods: [elr_plus]}}\n"
    former = "{network: preact_resnet18, epochs: 200, lr: 0.02, weight_decay: 0.0005, milestones: [0.75]}"
    old, new = (plan_of(table + rest).runs(["t"])[0] for rest in (f"recipes: {{cycle: {former}}}", ""))
    reason = "corrected: this method did not have the recipe of the table's other rows, but"
    assert changes(old.identity, new) == [f"{reason} {former}"]
