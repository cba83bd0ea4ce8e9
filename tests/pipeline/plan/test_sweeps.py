"""`vary` and `grid`: the rows that they give, and the runs behind those."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import METHODS

from noisylab.config.params import Params, TableParams
from noisylab.config.resolve import Resolver
from noisylab.errors import NoisylabError
from noisylab.pipeline.plan.cells import Expander

VARIANTS = {"soft": {"base": "gce", "q": 0.2}, "lone": {"base": "confidence_lm", "ensemble": "single"}}


class Heavy(METHODS["gce"]):
    class Settings(METHODS["gce"].Settings):
        momentum: float = 0.1


def expander(methods=("ce", "gce"), **keys):
    table = TableParams(datasets=["fashion_sample"], noises=["0.4y"], methods=list(methods), **keys)
    return Expander(Resolver(Params(methods=VARIANTS), METHODS | {"heavy": Heavy}), "t", table)


def rows(*methods, **keys):
    cells = expander(*methods, **keys).cells()
    return [" ".join([cell["method"], *map("=".join, cell["varied_settings"].items())]) for cell in cells]


def test_a_grid_reaches_the_runs_that_other_spellings_do(plan_of):
    plan = plan_of("""
        recipes: {slow: {base: cycle, lr: 0.01}}
        methods: {sharp: {base: gce, q: 0.3}}
        tables:
          sweep:
            <<: &data {datasets: [fashion_sample], noises: [0.4y]}
            methods: [ce, gce]
            grid: {lr: [0.01, 0.1], gce.q: [0.3, 0.7]}
          plain: {<<: *data, methods: [ce, sharp], recipe: slow}
          turns: {<<: *data, methods: [gce], recipe: slow, vary: {q: [0.7]}, figure: false}
    """)
    cells = plan.table("sweep").cells
    assert [(cell.method, cell.varied_settings) for cell in cells] == [
        *(("ce", {"lr": lr}) for lr in ("0.01", "0.1")),
        *(("gce", {"lr": lr, "q": q}) for lr in ("0.01", "0.1") for q in ("0.3", "0.7")),
    ]
    runs = plan.runs(["sweep"])
    assert len(runs) == 6 and plan.runs(["plain", "turns"]) == [runs[0], runs[2], runs[3]]
    assert (runs[4].settings.recipe["lr"], runs[4].settings.method.settings["q"]) == (0.1, 0.3)
    assert runs[4].title == "fashion_sample 0.4y gce lr=0.1 q=0.3 seed 0"
    assert plan.target_files("sweep")[-2:] == ["results/sweep.png", "results/sweep.pdf"]
    assert [plan.has_figure(name) for name in ("plain", "turns", "table3", "figure3")] == [False, False, True, False]


@pytest.mark.parametrize(
    ("methods", "keys", "expected"),
    [
        (["ce", "gce"], {"vary": {"gce.lr": [0.1, 1]}}, ["ce", "gce lr=0.1", "gce lr=1.0"]),
        (["gce", "soft"], {"grid": {"soft.q": [0.1]}}, ["gce", "soft q=0.1"]),
        (["ce", "gce"], {"grid": {"lr": ["1e-3", 0.001], "q": 0.5}}, ["ce lr=0.001", "gce lr=0.001 q=0.5"]),
        (
            ["ce", "gce"],
            {"grid": {"lr": [1, 2]}, "vary": {"q": [0.5], "epochs": [3]}},
            ["ce lr=1.0 epochs=3", "ce lr=2.0 epochs=3"]
            + [f"gce lr={lr} {turn}" for lr in (1.0, 2.0) for turn in ("q=0.5", "epochs=3")],
        ),
        (
            ["ce", "gce"],
            {"grid": {"recipe.lr": [1], "epochs": [3], "gce.lr": [2]}},
            ["ce recipe.lr=1.0 epochs=3", "gce recipe.lr=2.0 epochs=3"],
        ),
        (["ce", "gce"], {"grid": {"lr": [1]}, "vary": {"gce.lr": [2]}}, ["ce lr=1.0", "gce lr=2.0"]),
        (["ce", "gce"], {"grid": {"ce.lr": [1], "gce.recipe.lr": [1]}}, ["ce lr=1.0", "gce lr=1.0"]),
        (["ce"], {"vary": {"lr": [1], "recipe.lr": [2]}}, ["ce lr=1.0", "ce recipe.lr=2.0"]),
        (["ce", "heavy"], {"grid": {"ce.momentum": [0.5]}}, ["ce recipe.momentum=0.5", "heavy"]),
        (
            ["heavy"],
            {"grid": {"heavy.recipe.momentum": [0.5], "heavy.momentum": [0.6]}},
            ["heavy recipe.momentum=0.5 momentum=0.6"],
        ),
        (["ce", "gce"], {"grid": {"members": [3, "ensemble"], "lr": 1}}, ["ce lr=1.0", "gce members=3 lr=1.0"]),
        (
            ["lone"],
            {"grid": {"ensemble": ["single", "deep"], "members": [2, 4]}},
            ["lone ensemble=single members=1", "lone ensemble=deep members=2", "lone ensemble=deep members=4"],
        ),
        (["ce"], {"grid": {"network": ["mlp"], "features": ["a/b"]}}, ["ce network=mlp features=a/b"]),
    ],
)
def test_rows(methods, keys, expected):
    assert rows(methods, **keys) == expected


@pytest.mark.parametrize(
    ("keys", "parts"),
    [
        ({"grid": {"gec.q": [1]}}, ["t.grid.gec.q:", "not among this table's methods", "'gce'"]),
        ({"vary": {"soft.q": [1]}}, ["t.vary.soft.q:", "'soft' is not among"]),
        ({"grid": {"ce.q": [1]}}, ["t.grid.ce.q:", "neither the recipe nor ce"]),
        ({"grid": {"gce.epoch": [1]}}, ["t.grid.gce.epoch:", "'epochs'"]),
        ({"grid": {"recipe.epoch": [1]}}, ["t.grid.recipe.epoch:", "'epochs'"]),
        ({"grid": {"gce": {"q": [1]}}}, ["t.grid.gce:", "`gce.SETTING: [...]`"]),
        ({"grid": {"lr": [1], "gce.q": [0.5, -1]}}, ["t.grid.gce.q: -1 should be"]),
        ({"grid": {"epochs": [1]}, "vary": {"recipe.lr": [-1]}}, ["t.vary.recipe.lr: -1 should be"]),
        ({"grid": {"gce.members": [0]}}, ["t.grid.gce.members: 0 should be"]),
        ({"grid": {"ce.members": [2]}}, ["t.grid.ce.members:", "fixed number of networks"]),
        ({"grid": {"lr": [1]}, "vary": {"lr": [2]}}, ["t.vary.lr:", "tables.t.grid.lr gives this setting too"]),
        ({"grid": {"lr": [1], "recipe.lr": [2]}}, ["t.grid.recipe.lr:", "gives this setting too"]),
        (
            {"grid": {"network": ["mlp"], "features": ["a/b", None]}},
            ["t.grid:", "needs `features`", "row with network = mlp, features = null"],
        ),
        ({"grid": {"gce.validation": [0.1, 0.2]}, "tune": "last"}, ["t.tune:", "validation data"]),
    ],
)
def test_a_mistake_names_its_key(keys, parts):
    with pytest.raises(NoisylabError) as caught:
        rows(**keys)
    assert all(part in str(caught.value) for part in parts), caught.value


def test_tuning_a_grid_holds_data_out_for_every_method():
    cells = expander(recipe="dual", grid={"gce.q": [0.3, 0.7]}, tune="last").cells()
    assert [cell["recipe_values"]["validation"] for cell in cells] == [0.1] * 3


def test_a_vast_grid_is_refused_by_its_count(plan_of):
    grid = ", ".join(f"{name}: {list(range(2, 1002))}" for name in ("lr", "epochs", "batch_size", "weight_decay"))
    with pytest.raises(NoisylabError, match="The largest, t, has 1,000,000,000,000"):
        plan_of(f"tables: {{t: {{datasets: [fashion_sample], noises: [clean], methods: [ce], grid: {{{grid}}}}}}}")


KEYS = st.sampled_from(["lr", "ce.lr", "gce.lr", "q", "gce.q", "weight_decay", "gce.recipe.warmup"])
VALUES = st.lists(st.sampled_from([0.1, 0.2, 0.3]), min_size=1, max_size=2, unique=True)


@given(st.dictionaries(KEYS, st.tuples(st.sampled_from(["vary", "grid"]), VALUES), max_size=4))
def test_each_row_runs_with_the_values_that_it_shows_and_is_counted(written):
    keys = {part: {key: values for key, (to, values) in written.items() if to == part} for part in ("vary", "grid")}
    table = expander(**keys)
    cells = table.cells()
    assert len(cells) == table.run_count()
    for cell in cells:
        for name, text in cell["varied_settings"].items():
            assert (cell["recipe_values"] | cell["settings"])[name.removeprefix("recipe.")] == float(text)
    if not keys["vary"] and "ce.lr" not in written:
        plain = [values for key, values in keys["grid"].items() if key in ("lr", "weight_decay")]
        assert sum(cell["method"] == "ce" for cell in cells) == math.prod(map(len, plain))
