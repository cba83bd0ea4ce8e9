import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisylab.training.data.hold_out import hold_out_by_content, repeat_rare


@given(seed=st.integers(0, 1000), count=st.integers(1, 300), classes=st.integers(1, 6))
def test_no_group_is_divided_and_no_class_is_emptied(seed, count, classes):
    rng = np.random.default_rng(seed)
    labels, groups = rng.integers(classes, size=count), rng.integers(2 * count, size=count)
    held = hold_out_by_content(labels, groups, list(map(str, groups)), seed)
    assert not set(groups[held]) & set(groups[~held])
    assert set(labels[~held]) == set(labels)


def held_of(labels, seed, names=None):
    names = range(len(labels)) if names is None else names
    return hold_out_by_content(labels, np.arange(len(labels)), list(map(str, names)), seed)


def test_about_a_tenth_is_held_out_but_none_of_a_small_class():
    labels = np.repeat([0, 1, 2], [2000, 2000, 9])
    shares = np.mean([np.bincount(labels, held_of(labels, seed)) / np.bincount(labels) for seed in range(10)], axis=0)
    assert shares.tolist() == pytest.approx([0.1, 0.1, 0], abs=0.005)
    assert (held_of(labels, 0) != held_of(labels, 1)).any()


@given(seed=st.integers(0, 1000), more=st.integers(1, 300))
def test_a_photo_keeps_its_side_when_more_arrive(seed, more):
    labels, order = np.arange(90 + more) % 3, np.random.default_rng(seed).permutation(90 + more)
    later = held_of(labels[order], seed, order)[np.argsort(order)]
    assert later[:90].tolist() == held_of(labels[:90], seed).tolist()


def test_only_rare_classes_are_repeated():
    labels = np.repeat([0, 1, 2, 3], [500, 289, 10, 1])
    assert np.bincount(labels[repeat_rare(labels)]).tolist() == [500, 289, 100, 20]
