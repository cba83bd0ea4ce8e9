import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisylab.config.params import Params
from noisylab.config.reading import validate
from noisylab.errors import NoisylabError
from noisylab.pipeline.commands.init import SOURCE


def table(extra="", **keys):
    values = {"datasets": "[fashion_sample]", "noises": "[clean]", "methods": "[ce]"} | keys
    return "tables: {t: {" + ", ".join(f"{key}: {value}" for key, value in values.items()) + f", {extra}" + "}}"


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("epoch_scal: 1", ["epoch_scal", "'epoch_scale'"]),
        ("preset: papers", ["preset", "Did you mean 'paper'?"]),
        ("epoch_scale: true", ["epoch_scale", "expected a number"]),
        ("epoch_scale: .nan", ["epoch_scale", "finite"]),
        ("epoch_scale: 0,5", ["epoch_scale", "'0,5'", "number"]),
        ("targets: [tabel1]", ["targets", "'table1'"]),
        ("- a\n- b", ["expected keys with values"]),
        ("preset: demo\npreset: paper", ["line 2", "duplicate key"]),
        ("# a\xa0b\npreset:\xa0demo\nthreads: 1", ["not valid YAML", "Line 2", "U+00A0"]),
        ("methods:\n\tce: {}", ["line 2", "tabs"]),
        ("preset: demo\ntargets: [table1\nthreads: 1", ["line 2 to 3", "not valid YAML"]),
        ("preset: !!python/object/apply:os.getcwd []", ["line 1", "not valid YAML"]),
        (b"preset: demo\n# caf\xe9", ["line 2", "UTF-8"]),
        ("methods: {confidence_lm: {image_fracton: 0.1}}", ["methods.confidence_lm.image_fracton", "'image_fraction'"]),
        (
            "methods: {confidence_lm: {image_fraction: 1.5}}",
            ["methods.confidence_lm.image_fraction", "1.5", "equal to 1"],
        ),
        ("methods: {confidence_lm: {label_threshold: atuo}}", ["label_threshold", "Did you mean 'auto'?"]),
        ("methods: {confidence_ml: {image_fraction: 0.1}}", ["methods.confidence_ml", "Did you mean 'confidence_"]),
        ("methods: {mine: {base: gcee}}", ["methods.mine.base", "'gce'"]),
        ("methods: {a: {base: b}, b: {base: a}}", ["form a cycle", "a -> b -> a"]),
        ("methods: {gce: {base: ce}}", ["methods.gce.base", "built in"]),
        ("methods: {t_back: {targets: hard}}", ["methods.t_back", "soft"]),
        ("methods: {gce: 0.5}", ["methods.gce", "expected keys with values"]),
        ("recipes: {dul: {epochs: 3}}", ["recipes.dul", "'dual'"]),
        ("recipes: {quick: {base: cycle, epoch: 3}}", ["recipes.quick.epoch", "'epochs'"]),
        ("recipes: {dual: {epochs: 2.5}}", ["recipes.dual.epochs", "integer"]),
        ("recipes: {dual: {network: resnet18.a1_in1}}", ["recipes.dual.network", "'resnet18.a1_in1k'"]),
        ("datasets: {cifar_100: {path: x}}", ["datasets.cifar_100", "'cifar100'"]),
        ("datasets: {cifar100: {pth: x}}", ["datasets.cifar100.pth", "'path'"]),
        ("datasets: {cifar100: {labels: x}}", ["datasets.cifar100.labels", "no such key"]),
        ("datasets: {clothing1m: {share: true}}", ["datasets.clothing1m.share", "forbid"]),
        ("datasets: {mine: {kind: folder}}", ["datasets.mine", "'path' is missing"]),
        ("datasets: {../up: {kind: folder, path: x}}", ["datasets.../up", "letters"]),
        ("corruptions: {names: [fogg]}", ["corruptions.names", "'fog'"]),
        ("corruptions: {names: []}", ["corruptions.names", "at least 1"]),
        (table(noises="[1.5x]"), ["tables.t.noises", "between 0 and 1"]),
        ("corruptions: {severity: 6}", ["corruptions.severity", "equal to 5"]),
        ("plugins: [absent.py]", ["plugins", "absent.py does not exist"]),
        ("tables: {tabel1: {seeds: [0, 1]}}", ["tables.tabel1", "'table1'"]),
        (table(methods="[confidence_lmm]"), ["tables.t.methods", "'confidence_lm'"]),
        (table(datasets="[cifar1000]"), ["tables.t.datasets", "'cifar100'"]),
        (table(noises="[1.5y]"), ["tables.t.noises", "1.5", "between 0 and 1"]),
        (table(noises="[asym-0.4]"), ["randmat-0.4", "classmap-0.4"]),
        (table(noises="[human-fine]", datasets="[cifar10]"), ["tables.t.noises", "human-worst"]),
        (table(noises="[human-fine]"), ["tables.t.noises", "fashion_sample lacks", "It has none"]),
        (table(noises="[classmap-0.4]", datasets="[tiny_imagenet]"), ["tables.t.noises", "has none"]),
        (table(methods="[]"), ["tables.t.methods", "at least 1"]),
        (table("sedes: [0]"), ["tables.t.sedes", "'seeds'"]),
        (table("seeds: 3"), ["tables.t.seeds", "[0, 1, 2]"]),
        (table("recipe: duall"), ["tables.t.recipe", "'dual'"]),
        (table("vary: {epoch: [1]}"), ["tables.t.vary.epoch", "'epochs'"]),
        (table("vary: {lr: [0.1, -1]}"), ["tables.t.vary.lr", "greater than 0"]),
        (table("tune: last"), ["tables.t.tune", "`vary`"]),
        (table("tune: true, vary: {lr: [0.1, 1]}"), ["tables.t.tune", "selected", "last"]),
        (table("tune: best, vary: {lr: [0.1, 1]}"), ["tables.t.tune", "last"]),
        (table("tune: last, vary: {validation: [0.1, 0.2]}"), ["tables.t.tune", "validation data"]),
        (table("skip: [{method: ce, noise: 0.4y}]"), ["tables.t.skip", "no cell of ce at 0.4y"]),
        ("plugins: [~nobody_here/x.py]", ["does not exist"]),
        (table("baseline: cee"), ["tables.t.baseline", "'ce'"]),
        ("corruptions: {disjoint: true}\n" + table(noises="[0.8y+0.3x]"), ["corruptions.disjoint", "0.8y+0.3x"]),
    ],
)
def test_a_mistake_gets_one_short_message_with_the_key_and_the_nearest_choice(plan_of, text, parts):
    with pytest.raises(NoisylabError) as caught:
        plan_of(text)
    message = str(caught.value)
    assert all(part in message for part in parts), message
    assert "\n" not in message and len(message) < 260


def keys(plan, name="table1"):
    return [job.path for job in plan.runs([name])]


def test_spellings_of_one_setting_give_one_key(plan_of):
    spelled = [keys(plan_of(f"recipes: {{dual: {{lr: {lr}}}}}")) for lr in ("1e-3", "0.001", "'1.0E-3'")]
    assert spelled[0] == spelled[1] == spelled[2] == keys(plan_of("", recipes={"dual": {"lr": "0.001"}}))
    assert not set(spelled[0]) & set(keys(plan_of("")))


def test_a_file_saved_on_windows_gives_the_same_plan(plan_of):
    text = (SOURCE / "params.yaml").read_text().replace("0.05", "0.07")
    plain, windows = keys(plan_of(text)), text.replace("\n", "\r\n")
    assert keys(plan_of(codecs.BOM_UTF8 + windows.encode())) == keys(plan_of(windows.encode("utf-16"))) == plain
    assert plain != keys(plan_of(""))


def test_sections_left_empty_are_absent(plan_of):
    assert keys(plan_of("methods:\n  ce:\ndatasets:\n  cifar100:\ntables:\nplugins:")) == keys(plan_of(""))


names = st.sampled_from([*Params.model_fields, "path", "noises", "vary", "seeds", "skip", "names", "x", 3, None])
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
)


@given(st.dictionaries(names, values, max_size=3))
def test_any_content_is_accepted_or_gets_a_message(content):
    try:
        assert validate(Params, content).preset in ("demo", "small", "paper")
    except NoisylabError as error:
        assert str(error).startswith("params.yaml: ")
