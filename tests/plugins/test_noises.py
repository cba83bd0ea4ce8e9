import numpy as np
import pytest

from noisylab.datasets.published.fashion_sample import FILE
from noisylab.errors import NoisylabError
from noisylab.noise.names import parse_noise


def noise(body, arguments=""):
    return (
        "import numpy as np\nfrom noisylab import extend\n@extend.label_noise('to_first')\n"
        f"def to_first(labels, classes, rate, rng{arguments}):\n    {body}\n"
    )


TO_FIRST = noise("labels[rng.random(len(labels)) < rate] = 0; return labels")
ASIDE = {"fashion_sample": {"outliers": 2}}


def test_a_plugged_noise_joins_image_noise_and_gets_the_diagnostics(bench):
    lab = bench(TO_FIRST, table={"noises": ["0.3x + To_First-0.40"], "methods": ["co_teaching"], "seeds": [0, 1]})
    first, second = lab.train()
    assert "/to_first-0.4+0.3x/" in first.path
    true, scores = lab.shards(first).labels, lab.scores(first)
    given = lab.shards(first, "labels").labels
    assert set(given[given != true]) == {0}
    assert 0.2 < (given != true).mean() < 0.5
    assert not np.array_equal(given, lab.shards(second, "labels").labels)
    assert np.array_equal(scores["flipped"], (given != true)[np.isin(lab.shards(first).samples, scores["sample"])])
    assert scores["true_matrix"][3, 0] == pytest.approx((given[true == 3] == 0).mean())
    assert all(lab.read(first, "summary")[name] is not None for name in ("label_auroc", "image_auroc", "flipped_kept"))


def test_a_noise_may_look_at_the_images(bench):
    lab = bench(noise("return np.where(images.mean((1, 2, 3)) > 100, 0, labels)", ", images"))
    lab.edit({"tables": {"t": {"noises": ["to_first-1"]}}})
    (job,) = lab.train()
    bright = lab.shards(job).array().mean((1, 2, 3)) > 100
    assert bright.any()
    assert np.array_equal(lab.shards(job, "labels").labels, np.where(bright, 0, lab.shards(job).labels))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("labels[:5] = 0", "a label for each of the 120 samples, not None"),
        ("return labels + 1", "label 10 is outside the classes 0 to 9"),
        ("return labels", "changes no label at a rate of 0.2"),
        ("return labels / 1", "whole numbers, not float64"),
        ("return np.random.permutation(labels)", "Draw random numbers from `rng` only"),
        ("return labels[len(labels)]", "failed in line 5: IndexError"),
    ],
)
def test_wrong_labels_are_refused(bench, body, message):
    with pytest.raises(NoisylabError, match=f"the label noise 'to_first' of own_lab .*{message}"):
        bench(noise(body), table={"noises": ["to_first-0.2"]}).train()


@pytest.mark.parametrize(
    ("plugin", "name", "params", "message"),
    [
        (TO_FIRST, "to_frist-0.2", {}, "tables.t.noises: unknown noise 'to_frist-0.2'. Did you mean 'to_first-0.2'"),
        (TO_FIRST, "to_first-20", {}, "Did you mean 'to_first-0.2'"),
        (TO_FIRST, "to_first-0.2+0.3x", {"corruptions": {"disjoint": True}}, "cannot fall on different samples"),
        (TO_FIRST.replace("'to_first'", "'pair'"), "clean", {}, "has a name that is built in"),
        (TO_FIRST.replace("'to_first'", "'To-first'"), "clean", {}, "only small letters, digits and _"),
        (None, "open-0.2", {}, "datasets.fashion_sample.outliers: open-set noise needs this"),
        (None, "open-0.2+0.3x", {"datasets": ASIDE}, "more than one image noise"),
        (None, "open-0.2", {"datasets": {"fashion_sample": {"outliers": "cifar"}}}, "Did you mean 'cifar10'"),
        (None, "open-0.2", {"datasets": {"fashion_sample": {"outliers": "fashion_sample"}}}, "give their number"),
        (None, "open-0.2", {"datasets": {"fashion_sample": {"outliers": "clothing1m"}}}, "clothing1m is private"),
        (None, "open-0.2", {"datasets": {"fashion_sample": {"outliers": 9}}}, "fewer than two classes"),
    ],
)
def test_mistakes_stop_planning(bench, plugin, name, params, message):
    with pytest.raises(NoisylabError, match=message):
        bench(plugin, table={"noises": [name]}, **params).plan()


def test_spellings_of_open_set_noise():
    assert parse_noise("OPEN-.20 + sym-0.4").name == "0.4y+open-0.2"
    assert parse_noise("open-0") == parse_noise("clean")


def test_open_set_noise_from_classes_that_are_set_aside(bench):
    lab = bench(table={"noises": ["open-0.25", "0.2y+open-0.25"], "methods": ["co_teaching"]}, datasets=ASIDE)
    alone, both = lab.train()
    assert alone.inputs["images"] == both.inputs["images"]
    clean, replaced, stored = lab.shards(alone), lab.shards(alone, "images"), np.load(FILE)
    assert len(clean.manifest.facts["classes"]) == 8
    assert set(lab.shards(alone, split="test").labels) == set(range(8))
    numbers = [replaced.notes(row)["outlier"] for row in range(len(replaced))]
    assert len(set(numbers)) == 30
    assert set(stored["train_labels"][numbers]) == {8, 9}
    assert np.array_equal(replaced.array(), stored["train_images"][numbers])
    scores = lab.scores(alone)
    assert np.array_equal(scores["flipped"], np.isin(scores["sample"], replaced.samples))
    assert np.array_equal(scores["corrupted"], scores["flipped"])
    assert lab.scores(both)["flipped"].sum() > scores["flipped"].sum()


def test_outliers_of_another_dataset_are_fitted_and_counted(bench):
    plugin = """
import numpy as np
from noisylab import extend
@extend.dataset("red")
def red():
    part = np.broadcast_to(np.uint8([255, 0, 0]), (40, 40, 50, 3)), np.arange(40) % 2
    return {"train": part, "test": part}
"""
    datasets = {"fashion_sample": {"outliers": "red"}, "red": {"share": True}}
    lab = bench(plugin, table={"noises": ["open-0.25"]}, datasets=datasets)
    (job,) = lab.train()
    images = lab.shards(job, "images").array()
    assert images.shape == (30, 28, 28, 1)
    assert np.abs(images.astype(int) - 76).max() <= 1
    lab.write(plugin.replace("255, 0", "0, 255"))
    assert lab.keys()["ce"] != job.key
    lab.edit({"tables": {"t": {"noises": ["open-0.5"]}}})
    with pytest.raises(NoisylabError, match=r"60 images must be replaced, but there are only 40 .* 0.33 or less"):
        lab.train()


def test_a_real_rate_that_is_far_from_the_named_one_is_reported(bench, capsys):
    bench(noise("return (labels + (np.arange(120) < 6)) % classes"), table={"noises": ["to_first-0.2"]}).train()
    assert "'to_first' of own_lab changes 5.0 % of the labels at a rate of 0.2" in capsys.readouterr().err


def test_a_noise_without_its_rate_is_named(bench):
    with pytest.raises(NoisylabError, match=r"give it a rate, as in 'to_first-0\.4'"):
        bench(noise("return labels"), table={"noises": ["to_first"]}).plan()
