"""Corrected results: the presets' values, the runs that each correction concerns, and the reasons that are given."""

import pytest

from noisylab.pipeline.commands.status import changes
from noisylab.pipeline.keys.corrections import PREFIX, matching
from noisylab.pipeline.store.specs import FeatureSettings, plain
from noisylab.recipe import Recipe, scaled_epochs
from noisylab.utils.mappings import flatten

PLUGINS = """
from noisylab.methods.ccr import Ccr
from noisylab.methods.ce import CrossEntropy
from noisylab.methods.contract import Group, Stage

class Twice(Ccr):
    name = "twice"
    def stages(self):
        return [Stage("first", 1), *super().stages()]

class Grouped(CrossEntropy):
    name = "grouped"
    def groups(self, stage):
        return [Group(self.parameters(), lr=0.01)]

class Both(Twice):
    name = "both"
    def groups(self, stage):
        return super().groups(stage)[: 1 if stage == "first" else None]
"""
REVISIONS = """
from noisylab.methods.t_revision import TRevision

class Renamed(TRevision):
    name = "renamed"

class Undetached(TRevision):
    name = "undetached"
    def later_loss(self, logits, labels):
        return super().later_loss(logits, labels) + self.revision.sum()
"""


def cells_of(plan):
    """By table, without looking at any data."""
    return {name: table["cells"] for name, table in plan.graph.compiled["tables"].items()}


def jobs_of(plan_of, table, rest=""):
    plan = plan_of(f"tables: {{t: {{datasets: [fashion_sample], {table}}}}}\n{rest}")
    return {f"{cell.method} {cell.noise}": plan.graph.jobs[cell.runs[0].path] for cell in plan.table("t").cells}


def corrections_of(jobs):
    found = {
        cell: [name.removeprefix(PREFIX) for name in job.identity if name.startswith(PREFIX)]
        for cell, job in jobs.items()
    }
    return {cell: names for cell, names in found.items() if names}


def test_the_paper_preset_has_the_authors_values(plan_of):
    cells = cells_of(plan_of("preset: paper"))
    starts = {
        (cell["recipe"], cell["recipe_values"]["network"], cell["recipe_values"].get("initialization"))
        for table in cells.values()
        for cell in table
    }
    assert starts == {("dual", "resnet18", None), ("cycle", "resnet34", "pytorch"), ("cycle", "resnet50.tv_in1k", None)}
    assert {cell["settings"]["warmup"] for cell in cells["table1"] if "dyr" in cell["method"]} == {0.525}
    assert [cell["settings"]["agreement_weight"] for cell in cells["cycle_table4"] if cell["method"] == "jocor"] == [
        0.85
    ]
    assert {cell["noise"] for cell in cells["ensemble_size"]} == {"0.2y+0.3x", "0.4y+0.3x", "0.4y", "0.6y"}


@pytest.mark.parametrize("recipe", ["dual", "cycle"])
def test_bootstrapping_starts_five_epochs_after_the_first_drop(plan_of, own_tables_only, recipe):
    table = "datasets: [cifar10, cifar100, clothing1m, food101n], noises: [clean], methods: [dyr, m_dyr]"
    cells = cells_of(plan_of(f"preset: paper\ntables: {{t: {{{table}, recipe: {recipe}}}}}"))["t"]
    assert len(cells) == 8
    for cell in cells:
        schedule = Recipe.from_keyed(cell["recipe_values"])
        drop = next(epoch for epoch in range(schedule.epochs) if schedule.decay(epoch, schedule.epochs) < 1)
        assert scaled_epochs(schedule.epochs, cell["settings"]["warmup"]) == drop + 5


@pytest.mark.parametrize("preset", ["paper", "small"])
def test_webvision_gets_the_papers_label_threshold(plan_of, preset):
    (cell,) = (cell for cell in cells_of(plan_of(f"preset: {preset}"))["table2"] if cell["method"] == "confidence_lm")
    assert cell["settings"]["label_threshold"] == 0.02


def test_balanced_epochs_retrain_only_cores2_and_methods_that_are_told_of_noise(plan_of, own_tables_only):
    table = "noises: [clean, 0.4y], methods: [ce, cores2, jocor, guessing, forward, told, dividemix]"
    rest = "methods: {guessing: {base: jocor, noise_rate: estimate}, told: {base: forward, true_matrix: true}}\n"
    assert corrections_of(jobs_of(plan_of, table, rest)) == {}
    assert corrections_of(jobs_of(plan_of, table, rest + "recipes: {cycle: {epoch_samples: 100}}")) == {
        **{f"cores2 {noise}": ["cores2-prior-of-pool"] for noise in ("clean", "0.4y")},
        **{f"{method} 0.4y": ["told-noise-of-pool"] for method in ("jocor", "told")},
    }


def test_piled_up_gradients_retrain_only_plugins_that_may_leave_a_parameter_out_of_a_stage(
    plan_of, own_tables_only, tmp_path
):
    (tmp_path / "with_stages.py").write_text(PLUGINS)
    (tmp_path / "revisions.py").write_text(REVISIONS)
    table = "noises: [clean], methods: [t_revision, dmi, joint_opt, twice, grouped, both, renamed, undetached]"
    assert corrections_of(jobs_of(plan_of, table, "plugins: [with_stages.py, revisions.py]")) == {
        "both clean": ["gradients-between-stages"],
        "undetached clean": ["gradients-before-revision"],
    }


def jocor(plan_of, preset, weight=None):
    by_hand = f"methods: {{jocor: {{agreement_weight: {weight}}}}}" if weight else ""
    return jobs_of(plan_of, "noises: [0.4y], methods: [jocor], recipe: dual", f"preset: {preset}\n{by_hand}")[
        "jocor 0.4y"
    ]


def test_a_presets_corrected_value_is_given_as_the_reason_and_joins_no_key(plan_of, own_tables_only):
    old, new = jocor(plan_of, "paper", 0.1), jocor(plan_of, "paper")
    assert changes(old.identity, new) == [
        "corrected: the preset's agreement_weight was the default of the authors' script, and not their best"
    ]
    assert corrections_of({"old": old, "new": new}) == {}
    assert jocor(plan_of, "paper", 0.85).key == new.key != old.key


@pytest.mark.parametrize(
    ("preset", "before", "after"), [("paper", 0.3, 0.85), ("paper", 0.1, 0.3), ("demo", 0.1, 0.85)]
)
def test_a_users_own_change_is_not_called_a_correction(plan_of, own_tables_only, preset, before, after):
    found = changes(jocor(plan_of, preset, before).identity, jocor(plan_of, preset, after))
    assert found == [f"agreement_weight changed from {before} to {after}"]


def test_entering_or_leaving_a_corrections_scope_is_not_called_a_correction(plan_of, own_tables_only):
    whole, pooled = (
        jobs_of(plan_of, "noises: [clean], methods: [cores2]", rest)["cores2 clean"]
        for rest in ("", "recipes: {cycle: {epoch_samples: 100}}")
    )
    assert changes(whole.identity, pooled) == ["recipe.epoch_samples changed from null to 100"]
    assert changes(pooled.identity, whole) == ["recipe.epoch_samples changed from 100 to null"]
    released = {name: value for name, value in pooled.identity.items() if not name.startswith(PREFIX)}
    assert changes(released, pooled) == [
        "corrected: with epoch_samples, CORES² counted its prior over all labels, and not over the epoch's"
    ]


@pytest.mark.parametrize(
    ("backbone", "precision", "corrected"),
    [
        ("vit_base_patch14_dinov2.lvd142m", "auto", True),
        ("facebook/dinov2-large", "int8", True),
        ("facebook/dinov2-base", "float32", False),
        ("facebook/dinov2-small", "auto", False),
    ],
)
def test_only_a_large_dinov2_that_may_have_run_in_int8_is_embedded_again(backbone, precision, corrected):
    identity = flatten(plain(FeatureSettings(backbone, None, None, precision)), "features.")
    assert bool(matching(["large-dinov2-in-int8"], identity)) == corrected
