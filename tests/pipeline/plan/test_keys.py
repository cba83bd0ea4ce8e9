import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from miniatures import write_miniature

from noisylab.datasets.source import AbsentError
from noisylab.errors import NoisylabError
from noisylab.pipeline.commands.init import SOURCE
from noisylab.pipeline.store.locks import DataLock
from noisylab.recipe import Recipe
from noisylab.settings import Settings, added
from noisylab.utils.files import digest_value


def paths(plan, *tables):
    return {job.path for job in plan.runs(tables or ["table1"])}


def test_the_demo_has_the_papers_38_cells_at_the_promised_scale(plan_of):
    plan = plan_of((SOURCE / "params.yaml").read_text())
    table, runs = plan.table("table1"), plan.runs(["table1"])
    assert (len(table.cells), len(runs), table.modified) == (38, 38, [])
    assert {(cell.method == "ce", cell.members) for cell in table.cells} == {(True, 1), (False, 3)}
    assert len({json.dumps(run.settings.recipe) for run in runs}) == 1
    assert runs[0].settings.recipe["epochs"] >= 15 and plan.graph.data("fashion_sample").samples >= 4000
    assert [len(plan.table(f"cycle_table{number}").cells) for number in (1, 2, 3)] == [36] * 3
    assert "instance-0.3 noise stands in for real-world noise" in plan.table("cycle_table4").notes[1]
    assert len(plan_of("tables: {cycle_table4: {noises: [0.4y]}}").table("cycle_table4").notes) == 1


def test_a_setting_changes_the_keys_of_its_method_alone(plan_of):
    before, plan = paths(plan_of("")), plan_of("methods: {confidence_lm: {image_fraction: 0.1}}")
    assert [path.split("/")[3] for path in paths(plan) - before] == ["confidence_lm"] * 5
    assert plan.table("table1").modified == ["methods.confidence_lm.image_fraction"]
    assert plan.table("cycle_table1").modified == []


def test_corruptions_change_only_the_cells_with_image_noise(plan_of):
    before = paths(plan_of(""))
    kept = before & paths(plan_of("corruptions: {names: [pixelate, shot_noise]}"))
    assert {path.split("/")[2] for path in kept} == {"clean"}
    assert {path.split("/")[2] for path in before - paths(plan_of("corruptions: {disjoint: true}"))} == {
        "0.2y+0.3x",
        "0.4y+0.3x",
    }
    assert paths(plan_of("corruptions: {names: [fog, contrast, gaussian_blur]}")) == before


def test_how_jobs_run_is_in_no_key(plan_of):
    running = (
        "{workers: 0, threads: 3, device: cpu, jobs_per_gpu: 4, keep_weights: true, compile: true, max_minutes: 5}"
    )
    assert paths(plan_of(running)) == paths(plan_of(""))


def test_tables_share_cells_whatever_they_call_them(plan_of):
    plan = plan_of("""
        recipes: {same: {base: dual}}
        methods: {twin: {base: confidence_lm, label_threshold: 0.1}}
        tables: {t: {datasets: [fashion_sample], noises: [0.3x+sym-0.40], methods: [twin, ce], recipe: same}}
    """)
    assert len(paths(plan, "t")) == 2 and paths(plan, "t") < paths(plan)


def test_variants_inherit_and_vary_takes_one_setting_at_a_time(plan_of):
    plan = plan_of("""
        epoch_scale: 0.5
        recipes: {cycle: {lr: 0.3}, quick: {base: cycle, epochs: 10}}
        methods: {dyr: {prior_weight: 2}, soft: {base: dyr, targets: soft}}
        tables:
          t: {datasets: [fashion_sample], noises: [clean], methods: [ce, soft], recipe: quick,
              vary: {warmup: [0.1, 1e-1], recipe.warmup: [0.5], members: [2]}}
    """)
    cells = plan.table("t").cells
    assert [(cell.method, cell.varied, cell.setting, cell.members) for cell in cells] == [
        ("ce", "recipe.warmup", "0.5", 1),
        ("soft", "warmup", "0.1", 1),
        ("soft", "recipe.warmup", "0.5", 1),
        ("soft", "members", "2", 2),
    ]
    assert cells[1].settings == {"targets": "soft", "prior_weight": 2.0, "warmup": 0.1}
    recipe = plan.graph.jobs[cells[2].runs[0].path].settings.recipe
    assert (recipe["lr"], recipe["epochs"], recipe["warmup"]) == (0.3, 5, 0.5)


@pytest.mark.parametrize(("asked", "held_out"), [(0, 0.1), (0.2, 0.2)])
def test_tuning_gives_every_method_of_its_table_the_same_hold_out(plan_of, asked, held_out):
    grid = "datasets: [fashion_sample], noises: [0.4y], methods: [ce, gce], recipe: dual, vary: {q: [0.3, 0.7]}"
    plan = plan_of(
        f"recipes: {{dual: {{validation: {asked}}}}}\ntables: {{tuned: {{{grid}, tune: last}}, plain: {{{grid}}}}}"
    )
    for name, share in (("tuned", held_out), ("plain", asked)):
        assert [job.settings.recipe["validation"] for job in plan.runs([name])] == [share] * 3


def test_rates_and_seeds_give_different_label_files(plan_of):
    plan = plan_of(
        "tables: {t: {datasets: [fashion_sample], noises: [0.45y, 0.5y], methods: [ce, gce], seeds: [0, 1]}}"
    )
    assert len({job.inputs["labels"] for job in plan.runs(["t"])}) == 4


def test_every_target_plans_in_the_paper_preset_and_shared_cells_are_one_job(plan_of, tmp_path):
    datasets = {name: write_miniature(name, tmp_path / "raw") for name in ("webvision50", "clothing1m", "food101n")}
    plan = plan_of(json.dumps({"preset": "paper", "datasets": datasets}))
    for name in plan.target_names:
        assert plan.render(name, plan.tables_of([name])).title == plan.target_file(name)
    assert (len(paths(plan)), len(paths(plan, "cycle_table3"))) == (76, 360)
    assert len(paths(plan, "table3")) == 4 * 9 and len(paths(plan, "table3") & paths(plan)) == 2
    assert paths(plan, "cycle_estimators") < paths(plan, "cycle_table1", "cycle_table2", "cycle_table3")
    assert not any(plan.table(name).modified for name in plan.table_names)
    assert plan.table("table2").cells[0].partial_data and not plan.table("table1").cells[0].partial_data

    first = {cell.method: plan.graph.jobs[cell.runs[0].path] for cell in reversed(plan.table("table1").cells)}
    assert first["dyr"].settings.members == 5 and first["dyr"].settings.recipe["network"] == "resnet18"
    assert first["dyr"].options.resources["minutes"] > 3 * first["ce"].options.resources["minutes"]
    clothing = plan.runs(["cycle_table4"])[0]
    assert "resnet50.tv_in1k" in clothing.inputs["backbone"] and clothing.inputs["clean"].startswith("private/")
    told = {
        name: {c.method for c in plan.table(name).cells if c.privileged} for name in ("cycle_table1", "cycle_table4")
    }
    assert told == {"cycle_table1": {"co_teaching", "co_teaching_plus"}, "cycle_table4": set()}


def test_the_features_preset_has_every_cell_of_the_papers_on_whole_datasets(plan_of, tmp_path):
    datasets = {name: write_miniature(name, tmp_path / "raw") for name in ("webvision50", "clothing1m", "food101n")}
    cells, shards = {}, {}
    for preset in ("paper", "features"):
        plan = plan_of(json.dumps({"preset": preset, "datasets": datasets}))
        tables = {name: plan.table(name).cells for name in plan.table_names}
        cells[preset] = {name: [(c.dataset, c.noise, c.method, c.setting) for c in own] for name, own in tables.items()}
        plan.runs(["table2", "table4", "cycle_table4", "cycle_table5", "cycle_weights"])
        shards[preset] = {path for path in plan.graph.jobs if "/clean-" in path}
    assert cells["features"] == cells["paper"]
    assert shards["features"] == shards["paper"] and len(shards["paper"]) == 6
    assert {cell.features for own in tables.values() for cell in own} == {"facebook/dinov2-small"}


@pytest.mark.parametrize("preset", ["small", "features", "paper"])
def test_data_that_needs_a_request_stops_its_own_table_only(plan_of, preset):
    plan = plan_of(f"preset: {preset}")
    with pytest.raises(AbsentError, match=r"datasets\.clothing1m\.path"):
        plan.table("cycle_table4")
    assert len(paths(plan)) == 76


def test_an_unchanged_configuration_plans_without_torch(plan_of, tmp_path):
    expected = min(paths(plan_of("epoch_scale: 2")))
    program = (
        "import sys; from noisylab.workflow.pipeline import Plan, Workspace;"
        "print(min(job.path for job in Plan(Workspace.here()).runs(['table1'])), 'torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.split() == [expected, "False"]


def test_fetched_weights_are_held_to_their_first_content(plan_of):
    lock = DataLock(plan_of("").workspace)
    lock.pin("weights of x", "1")
    lock.pin("weights of x", "1")
    with pytest.raises(NoisylabError, match=r"not the ones in data\.lock"):
        lock.pin("weights of x", "2")


def test_a_setting_added_later_stays_out_of_the_key_at_its_old_value():
    class Before(Settings):
        q: float = 0.7

    class After(Before):
        clip: bool = added(True, as_before=False)

    assert After(clip=False).keyed() == Before().keyed() != After().keyed()
    assert After.from_keyed(Before().keyed()) == After(clip=False)


recipes = st.fixed_dictionaries(
    {},
    optional={
        "lr": st.sampled_from([0.1, 1e-3, 1]),
        "epochs": st.integers(14, 16),
        "milestones": st.sampled_from([(), (0.5,)]),
    },
)


@given(recipes, recipes)
def test_keys_are_equal_exactly_when_the_settings_are(first, second):
    as_text = {name: str(value) if name != "milestones" else value for name, value in reversed(second.items())}
    same_key = digest_value(Recipe(**first).keyed()) == digest_value(Recipe(**as_text).keyed())
    assert same_key == (Recipe(**first) == Recipe(**second))
