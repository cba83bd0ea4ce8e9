"""Matrices that are counted from posteriors."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from noisylab.methods.common import counting


def counted(counts):
    """One-hot classes and given labels that have this table of counts."""
    counts = torch.tensor(counts)
    cells = torch.arange(counts.numel()).repeat_interleave(counts.flatten())
    return torch.eye(len(counts))[cells // len(counts)], cells % len(counts)


def test_the_matrix_has_true_classes_as_rows():
    matrix = counting.count_matrix(*counted([[700, 300], [0, 1_000]]))
    assert matrix.flatten().tolist() == pytest.approx([705 / 1010, 305 / 1010, 5 / 1010, 1005 / 1010])


def test_errors_that_go_both_ways_or_that_chance_explains_are_no_flips():
    matrix = counting.one_way_matrix(*counted([[600, 500, 5], [100, 800, 300], [0, 290, 700]]), 0)
    assert matrix.flatten().tolist() == pytest.approx([0.6, 0.4, 0, 0, 1, 0, 0, 0, 1])


def test_uniform_noise_between_classes_of_uneven_size_is_no_flip():
    matrix = counting.one_way_matrix(*counted([[8_000, 2_000], [100, 400]]), 0.4)
    assert matrix.flatten().tolist() == pytest.approx([0.8, 0.2, 0.2, 0.8])


@pytest.mark.parametrize("classes", [5, 20])
@pytest.mark.parametrize("share", [0.1, 0.4])
def test_the_share_of_random_labels_is_found_though_the_top_class_is_often_wrong(classes, share):
    torch.manual_seed(0)
    true, drawn = torch.randint(classes, (2, 20_000))
    logits = torch.randn(len(true), classes) + 5 * torch.eye(classes)[true] + 5 * torch.eye(classes)[true - 1]
    assert (logits.argmax(1) == true).float().mean() < 0.55
    labels = torch.where(torch.rand(len(true)) < share, drawn, true)
    assert counting.share_at_random(logits, labels) == pytest.approx(share, abs=0.02)


@given(st.integers(1, 6), st.integers(1, 300), st.floats(0, 30), st.integers(0, 99))
def test_every_label_stays_possible_in_every_class(classes, samples, scale, seed):
    generator = torch.Generator().manual_seed(seed)
    logits = scale * torch.randn(samples, classes, generator=generator)
    labels = torch.randint(1 + seed % classes, (samples,), generator=generator)
    matrix = counting.one_way_matrix(logits.softmax(1), labels, counting.share_at_random(logits, labels))
    assert matrix.min() > 0 and matrix.sum(1).tolist() == pytest.approx([1] * classes)
