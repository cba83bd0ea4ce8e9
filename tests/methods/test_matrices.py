"""Methods with a transition matrix. No matrix here is symmetric, since that would hide a transposition."""

from math import log

import numpy as np
import pytest
import torch
from methods.fixed import LABELS, P, epoch_of, gradients, loss_of, on_probabilities
from pydantic import ValidationError
from toy import METHODS, toy_data, trainer_for, with_logits

from noisylab.errors import NoisylabError
from noisylab.methods.common import predictions
from noisylab.methods.common.anchors import anchor_matrix

WEIGHTS = torch.tensor([[0.0, -1, -2], [-2, 0, 0], [-3, -1, 0]])
T = np.array([[0.720386, 0.193742, 0.085872], [0.073618, 0.617588, 0.308794], [0.036028, 0.204306, 0.759666]])
FORWARD = 0.823545
BACKWARD = {"hard": 1.039793, "soft": 1.003934}
CYCLE = {"hard": 0.767573, "soft": 0.944388}
PAIR = 0.6 * np.eye(3) + 0.4 * np.roll(np.eye(3), 1, axis=1)


def corrected(name, probabilities=P, **settings):
    method, batch = on_probabilities(name, probabilities, **settings)
    if method.correction.forward_matrix is not None:
        method.correction.forward_matrix.weights.data = WEIGHTS.clone()
    method.start_epoch(epoch_of(method, 25))
    return method, batch


def test_the_matrix_of_given_weights():
    np.testing.assert_allclose(corrected("ccr")[0].transition().detach(), T, atol=1e-6)


@pytest.mark.parametrize(
    ("classes", "diagonal", "optimizer"),
    [(2, 0.8935, "sgd"), (10, 0.4824, "sgd"), (14, 0.5, "sgd"), (100, 0.4790, "adam"), (2000, 0.5, "adam")],
)
def test_the_start_and_the_optimisers_follow_the_class_count(classes, diagonal, optimizer):
    method, _ = with_logits("ccr", torch.zeros(1, 2, classes), LABELS)
    assert method.transition()[1, 1].item() == pytest.approx(diagonal, abs=1e-4)
    matrices = [(group.optimizer, group.lr, group.weight_decay) for group in method.groups("train")[1:]]
    assert matrices == [(optimizer, 0.01, 0), ("sgd", 0.01, 0)]


def test_the_backward_matrix_can_have_its_own_rate():
    method, _ = corrected("t_both", matrix_optimizer="adam", matrix_lr=0.1, backward_lr=0.002)
    assert [(group.optimizer, group.lr) for group in method.groups("train")[1:]] == [("adam", 0.1), ("adam", 0.002)]


@pytest.mark.parametrize(
    ("name", "settings", "expected", "form"),
    [
        ("ccr", {}, 2.093610, "hard targets"),
        ("ccr", {"targets": "soft"}, 2.110796, "soft targets"),
        ("ccr", {"cycle_weight": 2}, FORWARD + BACKWARD["hard"] + 2 * CYCLE["hard"], "hard targets"),
        ("t_for", {}, FORWARD, ""),
        ("t_back", {}, BACKWARD["soft"], "soft targets"),
        ("t_both", {}, FORWARD + BACKWARD["soft"], "soft targets"),
        ("t_both", {"targets": "hard"}, FORWARD + BACKWARD["hard"], "hard targets"),
        ("volminnet", {}, FORWARD - 1.261496e-4, ""),
        ("volminnet", {"volume_weight": 1}, FORWARD - 1.261496, ""),
    ],
)
def test_losses_with_learnt_matrices(name, settings, expected, form):
    method, batch = corrected(name, **settings)
    assert loss_of(method, batch) == pytest.approx(expected, abs=2e-6)
    assert method.form(method.settings) == form


@pytest.mark.parametrize(
    ("targets", "term", "expected", "trained"),
    [
        ("hard", "forward", FORWARD, {"network", "T"}),
        ("hard", "backward", BACKWARD["hard"], {"T'"}),
        ("hard", "cycle", CYCLE["hard"], {"network"}),
        ("soft", "forward", FORWARD, {"network", "T"}),
        ("soft", "backward", BACKWARD["soft"], {"network", "T'"}),
        ("soft", "cycle", CYCLE["soft"], {"network"}),
    ],
)
def test_which_term_of_ccr_trains_what(targets, term, expected, trained):
    method, batch = corrected("ccr", targets=targets)
    correction, logits = method.correction, method.network.logits
    (value := correction.terms(logits.softmax(1), batch.labels)[term].mean()).backward()
    parts = {"network": logits, "T": correction.forward_matrix.weights, "T'": correction.backward_matrix.weights}
    assert value.item() == pytest.approx(expected, abs=2e-6)
    assert {name for name, part in parts.items() if part.grad is not None and part.grad.any()} == trained


def test_the_warmup_has_a_confidence_penalty_and_rests_the_matrices():
    method, batch = on_probabilities("ccr")
    method.start_epoch(epoch_of(method, 24))
    (loss := method.loss(batch)).backward()
    assert loss.item() == pytest.approx(-(log(0.7) + log(0.4)) / 2 + (P * np.log(P)).sum() / 2, abs=1e-6)
    assert all(weights.grad is None for weights in method.correction.parameters())


@pytest.mark.parametrize("name", ["t_back", "dividemix_t_back"])
def test_the_backward_term_alone_refuses_hard_targets(name):
    with pytest.raises(ValidationError, match="gives the network no gradient; use soft"):
        METHODS[name].Settings(targets="hard")


def test_the_cycle_weight_changes_the_network_and_at_zero_leaves_t_for():
    def trained(name, **settings):
        (trainer := trainer_for(name, settings=settings)).run()
        return torch.nn.utils.parameters_to_vector([p.contiguous() for p in trainer.methods[0].network.parameters()])

    without = trained("ccr", cycle_weight=0)
    assert torch.equal(without, trained("t_for"))
    assert (trained("ccr") - without).abs().max() > 1e-3


def test_the_volume_is_finite_where_the_determinant_underflows():
    method, batch = with_logits("volminnet", torch.zeros(1, 2, 200), LABELS, volume_weight=1)
    assert loss_of(method, batch) == pytest.approx(log(200) + 199 * log(0.5 - 0.5 / 199), rel=1e-4)


@pytest.mark.parametrize("name", ["ccr", "t_for", "volminnet", "confidence_ccr", "forward", "dual_t", "t_revision"])
def test_pair_noise_is_found_the_right_way_round(name):
    learnt = "matrix_lr" in METHODS[name].Settings.model_fields
    settings = {"matrix_optimizer": "adam", "matrix_lr": 0.1} if learnt else {"first_stage": 1}
    trainer = trainer_for(
        name, toy_data(256, rate=0.3, augment="none"), settings=settings, batch_size=32, epochs=5, warmup=0
    )
    trainer.run()
    matrix, rows = trainer.results()[1]["estimated_matrix"], np.arange(4)
    assert matrix[rows, (rows + 1) % 4].mean() > matrix[rows, rows - 1].mean() + 0.1
    np.testing.assert_allclose(matrix.sum(1), 1, rtol=1e-5)


def test_confidence_ccr_fits_clear_images_and_only_agrees_on_the_rest():
    members = np.array([[P[0], [0.1, 0.4, 0.5]], [P[0], [0.5, 0.4, 0.1]]])
    method, batch = corrected("confidence_ccr", members, image_fraction=0.5)
    back = np.full((3, 3), 0.096255) + (0.807490 - 0.096255) * np.eye(3)
    softened = np.array([np.e, 1, 1]) / (np.e + 2)
    fit = -log((P[0] @ T)[0]) - log((softened @ back)[0]) - 0.3 * log((P[0] @ T @ back)[0])
    information = 0.1 * log(0.1 / 0.3) + 0.5 * log(0.5 / 0.3)
    assert loss_of(method, batch) == pytest.approx((2 * fit + information) / 2, abs=1e-5)
    assert method.kept.tolist() == [1, 0]
    assert torch.equal(gradients(method, batch), gradients(method, batch._replace(labels=torch.tensor([0, 2]))))


def anchored_posteriors():
    """In each class: an outlier, the anchor, and eight less certain samples."""
    certainty = np.array([1.2, 1, *[0.9] * 8])[:, None, None]
    rows = certainty * PAIR + (1 - certainty) * np.where(PAIR == 0.4, 1.0, 0)
    return torch.tensor(rows.reshape(30, 3)).float(), torch.arange(30) % 3


def test_anchors_lie_just_below_the_quantile():
    probabilities, labels = anchored_posteriors()
    before = probabilities.clone()
    np.testing.assert_allclose(anchor_matrix(probabilities, labels, 0.97), PAIR, atol=1e-6)
    np.testing.assert_allclose(anchor_matrix(probabilities, labels, 1), before[:3])
    assert torch.equal(probabilities, before)


def test_a_rare_class_keeps_its_own_anchor_and_an_absent_one_the_identity():
    probabilities = torch.tensor([[0.9, 0.05, 0.05], [0.8, 0.15, 0.05], [0.7, 0.2, 0.1], [0.2, 0.7, 0.1]])
    expected = [[0.8, 0.15, 0.05], [0.2, 0.7, 0.1], [0, 0, 1]]
    np.testing.assert_allclose(anchor_matrix(probabilities, torch.tensor([0, 0, 0, 1]), 0.97), expected, atol=1e-6)


def test_dual_t_multiplies_the_anchors_by_the_counts():
    probabilities = [[0.8, 0.1, 0.1], [0.6, 0.3, 0.1], [0.1, 0.7, 0.2], [0.1, 0.5, 0.4]]
    method, batch = on_probabilities("dual_t", probabilities, [0, 1, 1, 2], anchor_quantile=1)
    counted = np.array([[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]])  # Class 2 is never predicted.
    expected = np.array(probabilities)[[0, 2, 3]] @ counted
    np.testing.assert_allclose(method.estimate(torch.tensor(probabilities), batch.labels), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["forward", "dual_t"])
def test_the_forward_loss_follows_a_stage_of_cross_entropy(name):
    method, batch = on_probabilities(name)
    method.start_epoch(epoch_of(method, 0, "prepare"))
    assert loss_of(method, batch) == pytest.approx(-(log(0.7) + log(0.4)) / 2)
    assert method.transition() is None
    method.matrix.copy_(torch.from_numpy(PAIR))
    method.start_epoch(epoch_of(method, 1))
    assert loss_of(method, batch) == pytest.approx(-(log(0.46) + log(0.28)) / 2)


def test_forward_with_the_true_matrix_has_one_stage_and_needs_the_matrix():
    (trainer := trainer_for("forward", settings={"true_matrix": True})).run()
    summary, _ = trainer.results()
    assert summary["epochs"] == 4 and summary["matrix_error"] == 0
    with pytest.raises(NoisylabError, match="true matrix of these labels is unknown"):
        on_probabilities("forward", true_matrix=True)


def test_t_revision_differentiates_its_weights_only_in_the_last_stage():
    method, batch = on_probabilities("t_revision")
    method.matrix.copy_(torch.from_numpy(PAIR))
    weights = np.array([0.7 / 0.46, 0.4 / 0.28])
    method.start_epoch(epoch_of(method, 1, stage="reweight"))
    assert loss_of(method, batch) == pytest.approx(-(weights * np.log([0.7, 0.4])).mean())
    np.testing.assert_allclose(gradients(method, batch)[0], weights[:, None] * (P - np.eye(3)[:2]) / 2, atol=1e-6)

    method.start_epoch(epoch_of(method, 1, stage="revise"))
    method.revision.data[0, 0] = 0.1
    (loss := method.loss(batch)).backward()
    assert loss.item() == pytest.approx(-(0.7 / 0.53 * log(0.7) + 0.4 / 0.28 * log(0.4)) / 2)
    assert method.revision.grad[0, 0].item() == pytest.approx(0.7 * 0.7 / 0.53**2 * log(0.7) / 2)


@pytest.mark.parametrize(("accuracies", "best"), [((50, 70.1, 60), 1), ((70.1, 70.1, 0), 1), ((None,) * 3, 2)])
def test_a_stage_starts_from_the_best_network_on_validation_or_else_the_last(accuracies, best):
    method, _ = on_probabilities("t_revision")
    for stage, following, penalty in (("prepare", "reweight", 0), ("reweight", "revise", 0.5)):
        for index, accuracy in enumerate(accuracies):
            method.network.logits.data.fill_(index + penalty)
            method.end_epoch(epoch_of(method, index, stage, validation=accuracy and accuracy * (1 - penalty)))
        method.start_epoch(epoch_of(method, 0, following))
        assert (method.network.logits == best + penalty).all()


def test_predictions_on_a_large_pool_come_in_parts(monkeypatch):
    monkeypatch.setattr(predictions, "LARGEST_TABLE", 6)
    method, _ = on_probabilities("ce", np.tile(P, (3, 1)), LABELS * 3)
    epoch = epoch_of(method, 0, pool=np.arange(1, 6))
    losses = predictions.pool_losses(method.network, epoch, method.task)
    np.testing.assert_allclose(losses, -np.log([0.4, 0.7, 0.4, 0.7, 0.4]), rtol=1e-6)
    probabilities, labels = predictions.pool_predictions(method.network, epoch, method.task)
    assert len(labels) == 2
    np.testing.assert_allclose(probabilities, P[labels], rtol=1e-6)


def test_declared_terms_must_fit_the_settings():
    class Mixed(METHODS["t_for"]):
        Settings = METHODS["ccr"].Settings

    with pytest.raises(NoisylabError, match="Mixed needs both or neither of 'backward' in `terms`"):
        Mixed.resolve(Mixed.Settings(), 10)
