import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisylab.datasets.cuts import long_tail
from noisylab.errors import NoisylabError

OWN = {"datasets": ["mine"]}


def dataset(returned, arguments="", options=""):
    return f"""
import numpy as np, torch
from PIL import Image
from noisylab import extend
labels = np.arange(60) % 3
images = np.random.default_rng(0).integers(0, 256, (60, 12, 12), np.uint8)
@extend.dataset("mine"{options})
def mine({arguments}):
    return {returned}
"""


def both(split):
    return f'{{"train": {split}, "test": {split}}}'


def test_a_dataset_trains_under_noise_and_stays_private(bench):
    lab = bench(dataset(both("(images, labels)")), table=OWN | {"noises": ["0.2y+0.3x"]})
    (job,) = lab.train()
    assert job.inputs["clean"].startswith("private/mine/")
    expected = np.random.default_rng(0).integers(0, 256, (60, 12, 12), np.uint8)
    assert np.array_equal(lab.shards(job).array()[..., 0], expected)
    assert lab.read(job, "summary")["label_auroc"] is not None
    assert lab.plan().table("t").cells[0].dataset_label == "mine"


@pytest.mark.parametrize(("end", "leaks"), [(40, []), (45, ["5 of the 20 test images are also training images"])])
def test_test_images_that_are_trained_on_are_reported(bench, end, leaks):
    splits = f'{{"train": (images[:{end}], labels[:{end}]), "test": (images[40:], labels[40:])}}'
    (plan := bench(dataset(splits), table=OWN).plan()).runs(["t"])
    assert [notice.partition(",")[0] for notice in plan.graph.notices["mine"]] == leaks


def test_each_way_to_give_the_same_data_has_the_same_key(bench):
    ways = [
        "(images, labels)",
        "(images[..., None], labels.tolist())",
        "(torch.from_numpy(images), torch.from_numpy(labels))",
        "[(Image.fromarray(image), str(label)) for image, label in zip(images, labels)]",
        "torch.utils.data.TensorDataset(torch.from_numpy(images), torch.from_numpy(labels))",
    ]
    assert len({bench(dataset(both(way)), table=OWN).keys()["ce"] for way in ways}) == 1


def test_a_change_to_a_file_that_the_function_reads_makes_its_runs_pending(bench):
    lab = bench(dataset(both("(images, np.load(path))"), "path"), table=OWN, datasets={"mine": {"path": "y.npy"}})
    np.save(lab.root / "y.npy", np.arange(60) % 3)
    before = lab.keys()
    assert lab.keys() == before
    np.save(lab.root / "y.npy", np.arange(60) // 20)
    assert lab.keys() != before


def test_images_of_several_sizes_stream_and_own_labels_may_be_unknown(bench):
    split = "([image[: 8 + label] for image, label in zip(images, labels)], np.array(['b', 'a', 'c'])[labels])"
    plugin = dataset(both(split), options=", true_labels=False")
    lab = bench(plugin, table=OWN, recipe={"image_size": 8, "epochs": 1}, workers=0)
    (job,) = lab.train()
    assert lab.shards(job).shape is None
    assert lab.shards(job).manifest.facts["classes"] == ["a", "b", "c"]
    assert "flipped" not in lab.scores(job)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ("images, labels", 'must return {"train"'),
        (both("(images, labels)")[:-1] + ', "valid": ()}', "Did you mean 'validation'"),
        (both("(images / 255, labels)"), "images of float64. Give uint8"),
        (both("(images[:, None], labels)"), r"shape \(1, 12, 12\)"),
        (both("(images, labels[1:])"), "60 train images and 59 labels"),
        (both("(images, labels - 1)"), "the train label -1"),
        (both("(images, labels + 0.5)"), "the train label 0.5"),
        (both("(images, labels * 0)"), "at least two classes"),
        (both("[]"), "not empty"),
        ('{"train": (images, labels), "test": (images, labels + 1)}', "test labels that training lacks: '3'"),
        ("open('absent.npz')", "failed in line 9: FileNotFoundError"),
    ],
)
def test_what_is_no_dataset_is_refused_at_planning(bench, returned, message):
    with pytest.raises(NoisylabError, match=f"the dataset 'mine' of own_lab .*{message}"):
        bench(dataset(returned), table=OWN).keys()


def test_a_function_that_returns_other_data_each_time_stores_nothing(bench):
    lab = bench(dataset(both("(np.random.permutation(images), labels)")), table=OWN)
    with pytest.raises(NoisylabError, match="its function returns other data"):
        lab.train()
    assert not any((lab.root / "private").iterdir())


@pytest.mark.parametrize(
    ("datasets", "message"),
    [
        ({"mine": {"path": "x"}}, "has no argument `path`"),
        ({"mine": {"kind": "folder"}}, "'mine' is a plug-in's"),
        ({"tail": {"base": "cifar1000"}}, "datasets.tail.base: unknown dataset 'cifar1000'. Did you mean 'cifar100'"),
        ({"a": {"base": "b"}, "b": {"base": "a"}}, "a -> b -> a"),
        ({"cifar10": {"base": "cifar100"}}, "Give the variant a name of its own"),
        ({"tail": {"base": "cifar10", "imbalance": 0.01}}, "datasets.tail.imbalance: 0.01 should be greater"),
        ({"tail": {"base": "clothing1m", "share": True}}, "forbid sharing it"),
    ],
)
def test_mistakes_in_params(bench, datasets, message):
    with pytest.raises(NoisylabError, match=message):
        bench(dataset("None"), datasets=datasets).plan()


@pytest.mark.parametrize(("classes", "each", "total"), [(100, 500, 10_847), (10, 5_000, 12_406)])
def test_the_long_tails_of_cifar_have_their_published_sizes(classes, each, total):
    assert len(long_tail(np.arange(classes * each) % classes, 100)) == total


@given(st.lists(st.integers(0, 6), min_size=1, max_size=200), st.floats(1, 50), st.floats(1, 4))
def test_a_steeper_tail_is_part_of_a_flatter_one_and_empties_no_class(labels, imbalance, steeper):
    labels = np.array(labels)
    flat, steep = long_tail(labels, imbalance), long_tail(labels, imbalance * steeper)
    assert set(steep) <= set(flat)
    assert set(labels[steep]) == set(labels)
    assert np.bincount(labels[steep]).max() == np.bincount(labels).max()


def test_a_long_tailed_variant_stands_beside_its_base(bench):
    datasets = {"tail": {"base": "fashion_sample", "imbalance": 100, "train_size": "all"}}
    lab = bench(table={"noises": ["0.2y"]}, recipe={"epochs": 1})
    before = lab.keys()
    lab.edit({"datasets": datasets, "tables": {"t": {"datasets": ["fashion_sample", "tail"]}}})
    base, tail = lab.train()
    assert base.key == before["ce"]
    assert tail.inputs["clean"].startswith("data/shards/tail/")
    assert np.bincount(lab.shards(tail).labels).tolist() == [400, 239, 143, 86, 51, 30, 18, 11, 6, 4]
    assert np.array_equal(lab.shards(tail, split="test").labels, lab.shards(base, split="test").labels)
