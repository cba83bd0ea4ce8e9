import numpy as np
import pytest
import torch
from methods.fixed import epoch_of, loss_of, on_probabilities
from toy import trainer_for

from noisylab.methods import dividemix
from noisylab.methods.common.gaussian_mixture import clean_probability
from noisylab.methods.contract import Batch

PLUGINS = ["dividemix_ccr", "dividemix_volminnet", "dividemix_t_for", "dividemix_t_back"]
INPUTS = np.array([[0.7, 0.2, 0.1], [0.5, 0.3, 0.2], [0.1, 0.4, 0.5], [0.2, 0.2, 0.6], [0.3, 0.6, 0.1]])
"""Two views of a labelled sample, two of an unlabelled one, and a row for the plug-in."""
ORDER = [2, 0, 3, 1]


class Power(torch.nn.Module):
    """Its logits are a multiple of its input, so an input of log p predicts p to that power."""

    def __init__(self, power):
        super().__init__()
        self.power = power

    def forward(self, images):
        return self.power * images


def normalised(values):
    return values / values.sum(-1, keepdims=True)


def step(name, monkeypatch, **settings):
    """The second network's step, half-way through the first of two epochs of the ramp."""
    monkeypatch.setattr(dividemix, "mixup_draw", lambda alpha, like: (torch.tensor(0.25), torch.tensor(ORDER)))
    method, _ = on_probabilities(name, np.stack([INPUTS] * 2), [1] * 5, ramp=0.02, **settings)
    method.networks = torch.nn.ModuleList([Power(3), Power(1)])
    method.start_epoch(epoch_of(method, 25))
    method.learner, method.mixing, method.clean[1, 0] = 1, True, 0.8
    rows = 4 if name == "dividemix" else 5
    parts = torch.tensor(np.log(INPUTS)).float(), torch.tensor([1, 1, 0, 0, 2]), torch.tensor([0, 0, 1, 1, 2])
    return method, Batch(*(part[:rows] for part in parts), torch.tensor(0.5))


def expected_loss(unlabelled_weight):
    refined = normalised((0.8 * np.eye(3)[1] + 0.2 * INPUTS[:2].mean(0)) ** 2)
    guessed = normalised(np.vstack([INPUTS[2:4], normalised(INPUTS[2:4] ** 3)]).mean(0) ** 2)
    targets = np.array([refined, refined, guessed, guessed])
    targets = 0.75 * targets + 0.25 * targets[ORDER]
    mixed = normalised(INPUTS[:4] ** 0.75 * INPUTS[ORDER] ** 0.25)
    prior = np.log(1 / 3 / mixed[: 4 if unlabelled_weight else 2].mean(0)).mean()
    error = ((mixed[2:] - targets[2:]) ** 2).sum() / 6
    return -(targets[:2] * np.log(mixed[:2])).sum() / 2 + 0.25 * unlabelled_weight * error + prior


@pytest.mark.parametrize("weight", [25, 0])
def test_the_loss(weight, monkeypatch):
    method, batch = step("dividemix", monkeypatch, unlabelled_weight=weight)
    assert loss_of(method, batch) == pytest.approx(expected_loss(weight), rel=1e-5)


@pytest.mark.parametrize("name", PLUGINS)
def test_a_plugin_adds_its_loss_on_the_last_rows(name, monkeypatch):
    matrix, p = normalised(np.where(np.eye(3), 1, 1 / (1 + np.exp(2)))), INPUTS[4]
    forward, backward = -np.log(p @ matrix)[2], -np.log(normalised(np.exp(np.eye(3)[2])) @ matrix)
    added = {
        "dividemix_ccr": forward + backward[1] - 0.3 * np.log(p @ matrix @ matrix)[1],
        "dividemix_volminnet": forward + 1e-4 * np.log(np.linalg.det(matrix)),
        "dividemix_t_for": forward,
        "dividemix_t_back": p @ backward,
    }
    method, batch = step(name, monkeypatch, plugin_weight=2)
    assert loss_of(method, batch) == pytest.approx(expected_loss(25) + 2 * added[name], rel=1e-5)


@pytest.mark.parametrize("penalty", [False, True])
def test_the_warmup(penalty):
    method, batch = on_probabilities("dividemix", np.stack([INPUTS] * 2), [0] * 5, confidence_penalty=penalty)
    method.start_epoch(epoch_of(method, 0))
    expected = -np.log(INPUTS[:, 0]).mean() + penalty * (INPUTS * np.log(INPUTS)).sum(1).mean()
    assert loss_of(method, batch) == pytest.approx(expected, rel=1e-5)


def test_the_prediction_sums_logits():
    method, batch = on_probabilities("dividemix", np.stack([INPUTS, INPUTS[::-1]]), [0] * 5)
    np.testing.assert_allclose(method.predict(batch.images).detach(), normalised(INPUTS * INPUTS[::-1]), rtol=1e-5)


def split_by(right, **settings):
    right = np.array(right)
    return on_probabilities("dividemix", np.stack([right, 1 - right], -1), [0] * right.shape[1], **settings)[0]


def test_each_network_trains_on_the_split_of_the_other_within_the_pool():
    method = split_by([[0.5, 0.9, 0.9, 0.9, 0.1, 0.1], [0.5, 0.1, 0.1, 0.1, 0.9, 0.9]])
    passes = method.passes(epoch_of(method, 25, pool=np.arange(1, 6)))
    for learner, labelled, unlabelled in [(0, {4, 5}, {1, 2, 3}), (1, {1, 2, 3}, {4, 5})]:
        steps = np.array(next(passes)).reshape(-1, 4, 2)
        assert [network.training for network in method.networks] == [learner == 0, learner == 1]
        assert set(steps[:, 0].flat) == labelled and set(steps[:, 2].flat) <= unlabelled
        assert (steps[:, 0] == steps[:, 1]).all() and (steps[:, 2] == steps[:, 3]).all()
    np.testing.assert_array_equal(method.kept, [np.nan, *[0.5] * 5])


@pytest.mark.parametrize(("loss_epochs", "expected"), [(1, [1, 1, 0, 0]), (3, [1, 0, 1, 0])])
def test_losses_can_be_averaged_over_epochs(loss_epochs, expected):
    method = split_by([[0.9, 0.1, 0.9, 0.1]] * 2, loss_epochs=loss_epochs)
    for index in (25, 26):
        method.divide(epoch_of(method, index))
    for network in method.networks:
        network.logits.data = network.logits.data[[0, 2, 1, 3]]
    assert method.divide(epoch_of(method, 27)).tolist() == [expected] * 2


def test_equal_losses_give_a_warning_and_a_plain_pass():
    method, warnings = split_by([[0.5] * 4] * 2), []
    passes = [sorted(np.concatenate(steps)) for steps in method.passes(epoch_of(method, 25, warn=warnings.append))]
    assert passes == [[0, 1, 2, 3]] * 2
    assert "kept 0% of the labels" in warnings[0]


def test_where_every_label_is_kept_the_same_samples_serve_as_unlabelled():
    method = split_by([[0.5] * 2] * 2)
    (rows,) = method.mixed_steps(epoch_of(method, 25), np.ones(2, bool))
    assert sorted(rows[4:]) == [0, 0, 1, 1]


def test_the_mixture_equals_that_of_scikit_learn():
    from sklearn.mixture import GaussianMixture

    rng = np.random.default_rng(0)
    values = np.concatenate([rng.beta(1, 12, 600), rng.beta(5, 3, 400)])
    mixture = GaussianMixture(2, max_iter=10, tol=1e-2, reg_covar=5e-4, random_state=0).fit(values[:, None])
    expected = mixture.predict_proba(values[:, None])[:, mixture.means_.argmin()]
    np.testing.assert_allclose(clean_probability(values), expected, atol=0.01)


def trained(name, **settings):
    (trainer := trainer_for(name, settings=settings, epochs=3)).run()
    return trainer.methods[0]


@pytest.mark.parametrize("name", PLUGINS)
def test_a_plugin_of_weight_zero_equals_dividemix_and_of_weight_one_does_not(name):
    plain, plugged = trained("dividemix").networks.state_dict(), trained(name)
    torch.testing.assert_close(trained(name, plugin_weight=0).networks.state_dict(), plain, rtol=0, atol=0)
    assert not any(torch.equal(weights, plain[key]) for key, weights in plugged.networks.named_parameters())
    assert all(weights.std() > 0 for weights in plugged.corrections.parameters())
