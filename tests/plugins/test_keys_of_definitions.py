"""One file holds a network, a noise and a method. An edit reruns what it reaches, and where it can be told no more."""

import pytest
from workspaces import rewrite

METHOD = """
from torch.nn import functional
from noisylab.methods.contract import Method

SMOOTHING = 0.1

def scaled(value):
    return 1 * value

class Mine(Method):
    name = "mine"
    label = "Mine"

    def loss(self, batch):
        return scaled(functional.cross_entropy(self.network(batch.images), batch.labels, label_smoothing=SMOOTHING))
"""
OTHERS = """
import numpy as np
from torch import nn
from noisylab import extend

WIDTH = 8

def flat(size):
    return size * size

@extend.network("tiny")
def tiny(channels, size, classes):
    return nn.Sequential(nn.Flatten(), nn.Linear(flat(size), WIDTH), nn.Linear(WIDTH, classes))

@extend.label_noise("first")
def first(labels, classes, rate, rng):
    return np.where(rng.random(len(labels)) < rate, 0, labels)
"""
TABLE = {"methods": ["ce", "mine"], "noises": ["clean", "first-0.2"], "vary": {"network": ["small_cnn", "tiny"]}}
ALL = {"mine", "tiny", "first"}


def keys(lab):
    """Of the run that has only the method, only the network, and only the noise."""
    cells = {(cell.method, cell.varied_settings["network"], cell.noise): cell for cell in lab.plan().table("t").cells}
    alone = [("mine", "small_cnn", "clean"), ("ce", "tiny", "clean"), ("ce", "small_cnn", "first-0.2")]
    return {name: cells[cell].runs[0].key for name, cell in zip(("mine", "tiny", "first"), alone, strict=True)}


@pytest.mark.parametrize(
    ("extra", "old", "new", "pending"),
    [
        ("", "SMOOTHING = 0.1", "SMOOTHING = 0.2", {"mine"}),
        ("", r"1 \* value", "2 * value", {"mine"}),
        ("", 'label = "Mine"', 'label = "Ours"', set()),
        ("", "WIDTH = 8", "WIDTH = 9", {"tiny"}),
        ("", r"size \* size", "size**2", {"tiny"}),
        ("", "< rate", "<= rate", {"first"}),
        ("", r"(def scaled.*\n.*)1 \* value", r"import math\n\1math.e * value", {"mine"}),
        ("", r"1 \* value", "flat(value)", {"mine"}),
        ("def unused():\n    return 1\n", "return 1\n", "return 2\n", ALL),
        ("np.geterr().get('over')\n", "'over'", "'under'", ALL),
        ("ALIAS = dict(a=flat)\n", r"size \* size", "size**2", ALL),
        ("ALIAS = 'scaled'\n", r"1 \* value", "2 * value", ALL),
        ("def find(name):\n    return globals()[name]\n", "WIDTH = 8", "WIDTH = 9", ALL),
        ("import own_helper\n", "WIDTH = 8", "WIDTH = 9", ALL),
    ],
)
def test_an_edit_reruns_what_it_may_reach(bench, extra, old, new, pending):
    lab = bench(METHOD + OTHERS + extra, table=TABLE)
    lab.write("def width():\n    import own_lab\n    return own_lab.WIDTH\n", "own_helper.py")
    before = keys(lab)
    rewrite(lab.root / "own_lab.py", old, new)
    assert {name for name, key in keys(lab).items() if key != before[name]} == pending


def test_a_helper_of_two_is_in_the_keys_of_both(bench):
    lab = bench(METHOD.replace("1 * value", "flat(value)") + OTHERS, table=TABLE)
    before = keys(lab)
    rewrite(lab.root / "own_lab.py", r"size \* size", "size**2")
    assert {name for name, key in keys(lab).items() if key != before[name]} == {"mine", "tiny"}


def test_adding_a_network_and_a_noise_to_a_methods_file_keeps_its_keys(bench):
    lab = bench(METHOD, table={"methods": ["ce", "mine"]})
    before = lab.keys()
    lab.write(METHOD + OTHERS)
    assert lab.keys() == before
