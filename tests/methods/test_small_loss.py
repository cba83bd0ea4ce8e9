"""Co-teaching, Co-teaching+ and JoCoR."""

import dataclasses
from math import log

import numpy as np
import pytest
import torch
from methods.fixed import epoch_of, gradients, loss_of, on_probabilities
from toy import METHODS, toy_data, trainer_for

from noisylab.methods.common.small_loss import estimate_noise_rate
from noisylab.training.diagnostics import Truth

RIGHT = np.array([[0.9, 0.8, 0.3, 0.1], [0.6, 0.2, 0.7, 0.4]])
"""What each network gives the label, which is 0, of four samples. They disagree on samples 1 and 2."""
FAMILY = ["co_teaching", "co_teaching_plus", "jocor"]


def pair(name, right=RIGHT, index=50, noise_rate=0.5, **settings):
    probabilities = np.stack([right, 1 - right], -1)
    method, batch = on_probabilities(name, probabilities, [0] * right.shape[1], noise_rate=noise_rate, **settings)
    method.start_epoch(epoch_of(method, index))
    return method, batch


def test_each_network_learns_from_the_choice_of_the_other():
    method, batch = pair("co_teaching")
    assert loss_of(method, batch) == pytest.approx(-(log(0.9) + log(0.3)) / 2 - (log(0.6) + log(0.2)) / 2)
    assert gradients(method, batch).any(-1).tolist() == [[True, False, True, False], [True, True, False, False]]
    assert method.kept.tolist() == [1, 0.5, 0.5, 0]


@pytest.mark.parametrize(("index", "kept"), [(0, 10), (6, 9), (12, 8), (24, 6), (99, 6)])
def test_the_dropped_share_rises_over_the_warmup(index, kept):
    method, batch = pair("co_teaching", np.full((2, 10), 0.5), index, noise_rate=0.4)
    method.loss(batch)
    assert method.kept.sum() == kept


@pytest.mark.parametrize(
    ("right", "noise_rate", "expected"),
    [
        (RIGHT, 0.5, -log(0.3) - log(0.2)),
        (RIGHT, 0.6, -(log(0.8) + log(0.3) + log(0.2) + log(0.7)) / 2),  # None would be kept, so all disputed are.
        (RIGHT[[0, 0]], 0.5, -log(0.9) - log(0.8)),  # None is disputed, so this is Co-teaching.
    ],
)
def test_co_teaching_plus_chooses_among_disputed_samples(right, noise_rate, expected):
    assert loss_of(*pair("co_teaching_plus", right, noise_rate=noise_rate)) == pytest.approx(expected)


def test_co_teaching_plus_starts_as_co_teaching():
    assert loss_of(*pair("co_teaching_plus", disagreement_after=0.6)) == loss_of(*pair("co_teaching"))


def test_jocor():
    def divergence(p, q):
        return p * log(p / q) + (1 - p) * log((1 - p) / (1 - q))

    each = [-0.7 * (log(p) + log(q)) + 0.3 * (divergence(p, q) + divergence(q, p)) for p, q in RIGHT.T]
    method, batch = pair("jocor", agreement_weight=0.3)
    assert loss_of(method, batch) == pytest.approx(np.mean(sorted(each)[:2]))
    assert gradients(method, batch).any(-1).tolist() == [[True, False, True, False]] * 2


@pytest.mark.parametrize("name", FAMILY)
def test_the_two_networks_are_scored_apart(name):
    method, batch = pair(name)
    np.testing.assert_allclose(method.predict(batch.images).detach()[..., 0], RIGHT, rtol=1e-6)
    assert method.members(method.settings, 5, 5) == 2


def test_the_estimate_counts_only_confident_samples():
    first = torch.tensor([0.9, 0.9, 0.9, 0.1, 0.5, 0.1, 0.1, 0.1])
    probabilities = torch.stack([first, 1 - first, torch.zeros(8)], 1)
    assert estimate_noise_rate(probabilities, torch.tensor([0, 0, 0, 0, 1, 1, 1, 1])) == pytest.approx(1 / 7)


@pytest.mark.parametrize("name", FAMILY)
@pytest.mark.parametrize(("truth", "settings"), [({"truth": Truth()}, {}), ({}, {"noise_rate": "estimate"})])
def test_an_unknown_noise_rate_is_estimated_and_shown(name, truth, settings):
    data = dataclasses.replace(toy_data(128, augment="none"), **truth)
    (trainer := trainer_for(name, data, settings=settings, warmup=0.75)).run()
    rate = float(trainer.methods[0].forget_rate)
    assert rate == pytest.approx(0.25, abs=0.08)
    assert f"the noise rate was estimated as {rate:.0%}" in trainer.progress.warnings[0]


@pytest.mark.parametrize(("given", "privileged", "rate"), [("known", True, 0.25), (0.125, False, 0.125)])
def test_only_the_true_rate_is_privileged(given, privileged, rate):
    (trainer := trainer_for("co_teaching", settings={"noise_rate": given}, epochs=2)).run()
    assert METHODS["co_teaching"].privileged(trainer.methods[0].settings) == privileged
    assert trainer.results()[0]["kept"] == 1 - rate
    assert not trainer.progress.warnings
