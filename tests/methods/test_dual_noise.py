"""The confidence filter, DYR, M-DYR and CORES²."""

from math import log

import numpy as np
import pytest
import torch
from methods.fixed import P, epoch_of, gradients, loss_of, on_probabilities
from toy import METHODS, trainer_for

from noisylab.methods import dyr
from noisylab.methods.common.beta_mixture import fit_mixture, noisy_table
from noisylab.methods.common.objectives import prior_penalty
from noisylab.methods.confidence import (
    ConfidenceLM,
    class_thresholds,
    default_label_threshold,
    filtered_loss,
    without_lowest,
    without_lowest_among,
)
from noisylab.methods.contract import Batch
from noisylab.methods.cores2 import sieved_losses
from noisylab.testing import check_method

MEMBERS = np.array([[[0.7, 0.2, 0.1]], [[0.1, 0.6, 0.3]]])
INFORMATION = 0.2050


def filtering(name, probabilities, labels, index=25, **settings):
    method, batch = on_probabilities(name, probabilities, labels, **settings)
    method.start_epoch(epoch_of(method, index))
    return method, batch


@pytest.mark.parametrize("label", [0, 2])
def test_a_filtered_sample_gives_the_mutual_information_whatever_its_label(label):
    method, batch = filtering("confidence_l", MEMBERS, [label], label_threshold=0.5)
    assert loss_of(method, batch) == pytest.approx(INFORMATION, abs=1e-4)
    expected = [[0.1315, -0.0877, -0.0438], [-0.0806, 0.0538, 0.0269]]
    np.testing.assert_allclose(gradients(method, batch)[:, 0], expected, atol=1e-4)


@pytest.mark.parametrize(("index", "threshold"), [(25, 0.3), (24, 0.5)])
def test_a_kept_sample_gives_each_member_its_own_gradient_as_does_the_warmup(index, threshold):
    method, batch = filtering("confidence_l", MEMBERS, [0], index, label_threshold=threshold)
    assert loss_of(method, batch) == pytest.approx(-log(0.7) - log(0.1))
    np.testing.assert_allclose(gradients(method, batch), MEMBERS - [1, 0, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "settings", "kept"),
    [
        ("confidence_l", {}, [1, 0, 1]),
        ("confidence_m", {"image_fraction": 0.34}, [1, 1, 0]),
        ("confidence_m", {"image_threshold": 0.85}, [0, 1, 0]),
        ("confidence_lm", {"image_fraction": 0.34}, [1, 0, 0]),
        ("confidence_lm", {"image_fraction": 0.34, "penalty": False}, [1, 0, 0]),
    ],
)
def test_the_filters_divide_by_the_whole_batch(name, settings, kept):
    members = np.concatenate([[[[0.8, 0.1, 0.1], [0.05, 0.9, 0.05]]] * 2, MEMBERS], 1)
    method, batch = filtering(name, members, [0, 0, 0], **settings)
    penalties = [0, 0, INFORMATION * settings.get("penalty", True)]
    expected = np.where(kept, -np.log(members[..., 0]).sum(0), penalties).mean()
    assert loss_of(method, batch) == pytest.approx(expected, abs=1e-4)
    assert method.kept.tolist() == kept


def test_a_label_exactly_at_the_threshold_is_filtered():
    method, _ = filtering("confidence_l", MEMBERS, [0], label_threshold=0.25)
    assert method.trusted(torch.tensor([[0.25, 0.75]] * 2), torch.tensor([0, 1])).tolist() == [False, True]


def test_the_default_thresholds():
    assert [default_label_threshold(classes) for classes in (2, 10, 100, 200)] == [0.1, 0.1, 0.02, 0.01]
    assert without_lowest(torch.zeros(256), 0.05).tolist() == [False] * 12 + [True] * 244


def test_the_beta_mixture():
    from scipy.special import betaincinv

    parts = [betaincinv(a, b, (np.arange(n) + 0.5) / n) for a, b, n in ((2, 10, 600), (8, 3, 400))]
    mixture = fit_mixture(np.concatenate(parts))
    np.testing.assert_allclose(mixture, [(0.594765, 0.405235), (0.688333, 1.506443), (2.144765, 0.971072)], atol=1e-6)
    np.testing.assert_allclose(noisy_table(*mixture)[[10, 50, 70]], [0.123053, 0.513333, 0.719957], atol=1e-6)
    assert fit_mixture(np.full(10, 0.5)) is None


def test_the_prior_penalty_is_of_the_mean_prediction():
    logits = torch.tensor([[0.8, 0.1, 0.1], [0.6, 0.3, 0.1]]).log()
    assert prior_penalty(logits).item() == pytest.approx(0.3243, abs=1e-4)


def bootstrapping(name, **settings):
    """The scaled losses are 0.357 and 0.916, so the labels count as noisy with 0.35 and 0.91."""
    method, batch = on_probabilities(name, **settings)
    method.bootstrapping = True
    method.table.copy_(torch.arange(100) / 100)
    return method, batch


@pytest.mark.parametrize(("targets", "guess"), [("hard", np.eye(3)[[0, 2]]), ("soft", P)])
def test_dyr(targets, guess):
    noisy = np.array([[0.35], [0.91]])
    mixed = (1 - noisy) * np.eye(3)[:2] + noisy * guess
    expected = -(mixed * np.log(P)).sum() / 2 + np.log(1 / 3 / P.mean(0)).mean()
    assert loss_of(*bootstrapping("dyr", targets=targets)) == pytest.approx(expected)


@pytest.mark.parametrize("warm", [True, False])
def test_m_dyr(warm, monkeypatch):
    monkeypatch.setattr(dyr, "mixup_draw", lambda alpha, like: (torch.tensor(0.75), torch.tensor([1, 0])))
    method, batch = bootstrapping("m_dyr")
    method.networks[0], method.bootstrapping = torch.nn.Identity(), warm
    mixed = P**0.75 * P[::-1] ** 0.25
    mixed /= mixed.sum(1, keepdims=True)
    targets = np.array([[1, 0, 0], [0, 0.09, 0.91]]) if warm else np.eye(3)[:2]
    fit = -((0.75 * targets + 0.25 * targets[::-1]) * np.log(mixed)).sum() / 2
    expected = fit + warm * np.log(1 / 3 / mixed.mean(0)).mean()
    assert loss_of(method, batch._replace(images=torch.tensor(P).log().float())) == pytest.approx(expected)


def test_the_sieve():
    logits = torch.tensor([[0.7, 0.2, 0.1]] * 3).log()
    losses, passed = sieved_losses(logits, torch.arange(3), torch.full((3,), 1 / 3), torch.tensor(2.0))
    np.testing.assert_allclose(losses, [-2.489124, -1.236361, -0.543214], atol=1e-6)
    assert passed.tolist() == [True, False, False]


def test_cores2_averages_what_passes_and_takes_its_prior_from_that():
    method, batch = filtering("cores2", P[[0, 0, 0]], [0, 1, 2], index=40)
    assert loss_of(method, batch) == pytest.approx(-2.489124)
    assert gradients(method, batch)[0].any(1).tolist() == [True, False, False]
    method.end_epoch(epoch_of(method, 40))
    assert method.prior.tolist() == [1, 0, 0]


@pytest.mark.parametrize(("index", "prior"), [(20, [0.5, 0.25, 0.25]), (40, [2 / 3, 1 / 3, 0])])
def test_cores2_counts_its_prior_over_the_epochs_pool(index, prior):
    """Of the pool only the last sample fails the sieve. The three outside it are never seen."""
    probabilities = np.array([[0.7, 0.2, 0.1]] * 5 + [[0.1, 0.8, 0.1]] * 2)
    method, batch = on_probabilities("cores2", probabilities, [0, 0, 0, 0, 0, 1, 2])
    pool = np.arange(3, 7)
    method.start_epoch(epoch_of(method, 0, pool=pool))
    assert method.prior.tolist() == [0.5, 0.25, 0.25]
    method.start_epoch(epoch := epoch_of(method, index, pool=pool))
    method.loss(Batch(*(part[pool] for part in batch[:3]), batch.progress))
    method.end_epoch(epoch)
    assert method.prior.tolist() == pytest.approx(prior)


@pytest.mark.parametrize(("index", "beta", "sieving"), [(10, 0, False), (30, 40 / 29, False), (39, 2, True)])
def test_the_schedule_of_cores2(index, beta, sieving):
    method, _ = filtering("cores2", P, [0, 1], index)
    assert (float(method.beta), method.sieving) == (pytest.approx(beta), sieving)
    assert method.decay(epoch_of(method, index)) == pytest.approx(1 / (1 + beta))


def test_among_survivors_the_image_filter_takes_its_share_of_those_that_the_label_filter_kept():
    rows = [[0.9, 0.05, 0.05], [0.8, 0.1, 0.1], [0.01, 0.5, 0.49], [0.01, 0.49, 0.5], [0.7, 0.2, 0.1], [0.6, 0.2, 0.2]]
    kept = {}
    for among in ("batch", "survivors"):
        settings = {"image_fraction": 0.34, "image_filter_among": among}
        method, batch = filtering("confidence_lm", np.array([rows]), [0] * 6, **settings)
        method.loss(batch)
        kept[among] = method.kept.tolist()
    assert kept == {"batch": [1, 1, 0, 0, 1, 1], "survivors": [1, 1, 0, 0, 1, 0]}
    nobody = torch.zeros(4, dtype=torch.bool)
    assert not without_lowest_among(torch.rand(4), nobody, 0.5).any()


def test_a_floor_lowers_the_threshold_of_a_class_just_enough():
    confidence, labels = torch.tensor([0.9, 0.8, 0.01, 0.004, 0.003, 0.002, 0.001]), torch.tensor([0, 0, 0, 2, 2, 2, 2])
    thresholds = class_thresholds(confidence, labels, 3, 0.02, 0.5)
    assert thresholds[:2].tolist() == pytest.approx([0.02, 0.02])
    assert (confidence > thresholds[labels]).tolist() == [True, True, False, True, True, False, False]


def test_with_a_floor_no_class_is_lost():
    def least_kept(floor):
        trainer = trainer_for("confidence_l", settings={"label_threshold": 1, "class_floor": floor})
        trainer.run()
        return min(trainer.progress.history[-1]["kept_by_class"])

    assert least_kept(0) == 0 and least_kept(0.5) > 0.2


def test_the_floor_and_the_filter_among_survivors_keep_the_contract():
    check_method(METHODS["confidence_lm"], class_floor=0.3, image_filter_among="survivors", image_fraction=0.1)


def test_the_penalty_weight_scales_only_the_penalty():
    fit, penalty, trusted = torch.full((2, 2), 5.0), torch.full((2, 2), 0.25), torch.tensor([True, False])
    assert filtered_loss(fit, penalty, trusted, ConfidenceLM.Settings(penalty_weight=3)) == (10 + 1.5) / 2
    assert filtered_loss(fit, penalty, trusted, ConfidenceLM.Settings(penalty_weight=3, penalty=False)) == 5
