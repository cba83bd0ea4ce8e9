"""ELR+, SOP, ProMix and DISC, on values that were worked out from their formulas."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from methods.fixed import epoch_of, loss_of, on_probabilities
from toy import toy_data, trainer_for

from noisylab.methods import disc, elr_plus, promix, sop
from noisylab.methods.common.mixing import fmix_mask, fmix_within, mixup_within

P = torch.tensor([[0.7, 0.2, 0.1]])


def near(value):
    return pytest.approx(value, abs=1e-5)


@pytest.mark.parametrize(("refine", "loss"), [(False, -0.842678), (True, -0.841290)])
def test_elr_plus_on_a_mixed_row(refine, loss):
    labels, targets = torch.tensor([[0.75, 0.25, 0]]), torch.tensor([[0.4225, 0.425, 0.1525]])
    assert float(elr_plus.mixed_losses(P.log(), labels, targets, 3, refine=refine)) == near(loss)


def test_elr_plus_takes_its_targets_from_the_average_of_the_other_network():
    method, batch = on_probabilities("elr_plus", [P.tolist(), [[0.6, 0.3, 0.1]]], [0])
    method.start_epoch(epoch := epoch_of(method, 0))
    method.targets[0].values.copy_(torch.tensor([0.5, 0.3, 0.2]))
    loss_of(method, batch)
    method.end_epoch(epoch)
    assert method.targets[0].values[0].tolist() == near([0.53, 0.3, 0.17])


def test_sop_and_its_gradients():
    u, v = torch.tensor([[0.5]], requires_grad=True), torch.tensor([[0.6, 9, 0.1]], requires_grad=True)
    loss, noisy = sop.sop_losses(P.log(), torch.tensor([1]), u, v)
    loss.backward()
    assert noisy[0].tolist() == near([0.386364, 0.511364, 0.102273])
    assert [loss.item(), u.grad.item(), v.grad[0, 0].item()] == near([0.670674 + 0.9722, -2.585859, -1.536])


def test_sop_takes_up_the_wrong_labels_in_a_short_run():
    (trainer := trainer_for("sop", data := toy_data(96, augment="none"), epochs=15)).run()
    taken, flipped = trainer.methods[0].u.detach().square().flatten().numpy(), data.truth.flipped
    assert taken[flipped].mean() > 0.3 > taken[~flipped].mean()


def test_promix_debiases_its_guess():
    shift = 0.8 * torch.tensor([0.5, 0.3, 0.2]).log()
    assert promix.guess(P.log(), shift)[0].tolist() == near([0.785384, 0.145179, 0.069437])


def test_promix_shifts_the_logits_of_both_heads():
    method, batch = on_probabilities("promix", [P.tolist()] * 2, [0])
    method.priors.copy_(torch.tensor([0.5, 0.3, 0.2]))
    method.auxiliary[0] = torch.nn.Identity()
    views = (P.log().repeat(2, 1),) * 2
    loss = method.own_loss(0, views, torch.tensor([True]), batch.labels, batch.images.view(1, 1, 1, 1))
    assert loss.item() == near(2 * 0.229924)


def test_promix_adds_confident_labels_and_then_guesses_while_there_is_room():
    rows = [[0.4, 0.3, 0.3], [0.995, 0.004, 0.001], [0.004, 0.992, 0.004], [0.001, 0.001, 0.998], [0.2, 0.7, 0.1]]
    method, batch = on_probabilities("promix", [rows] * 2, [0] * 5)
    method.small_loss[:, 0] = True
    logits = torch.tensor([rows] * 2).log()
    assert method.reliable(0, logits, batch)[0].int().tolist() == [1, 1, 0, 0, 0]
    method.factors[2] = 0.6
    inside, labels = method.reliable(0, logits, batch)
    assert (inside.int().tolist(), labels.tolist()) == ([1, 1, 0, 1, 0], [0, 0, 0, 2, 0])


def test_promix_takes_as_many_of_each_label():
    losses, labels = torch.tensor([3.0, 1, 2, 9]), torch.tensor([0, 0, 0, 1])
    assert promix.smallest_of_each_label(losses, labels, 2).int().tolist() == [0, 1, 1, 1]


def test_disc_sorts_samples_and_raises_their_thresholds():
    views, labels = torch.stack([P, torch.tensor([[0.5, 0.4, 0.1]])]).repeat(1, 3, 1), torch.arange(3)
    method, _ = on_probabilities("disc", views[0].numpy(), labels)
    method.thresholds.fill_(0.3)
    method.seen.copy_(disc.summarise(views, labels))
    (epoch := epoch_of(method, 0)).count = 200
    method.end_epoch(epoch)
    assert method.sets.tolist() == [disc.CLEAN, disc.HARD, disc.LEFT_OUT]
    assert method.thresholds[0].tolist() == near([0.304, 0.302])
    assert disc.selected_losses(views.log(), labels, method.sets, 1)[1:].tolist() == near([1.641880, 0])


def test_disc_relabels_what_both_views_are_sure_of():
    summary = disc.summarise(torch.tensor([[[0.05, 0.9, 0.05]]] * 2), torch.tensor([0]))
    assert (disc.sort_samples(summary, torch.full((1, 2), 0.3)).item(), summary[0, 5].item()) == (disc.RELABELLED, 1)


@given(st.lists(st.booleans(), min_size=1, max_size=9).filter(any), st.booleans())
def test_a_mixture_holds_only_its_subset(subset, patched):
    subset, targets = torch.tensor(subset), torch.eye(len(subset))
    images = targets[:, :, None, None].repeat(1, 1, 16, 16)
    mixture = fmix_within(subset, images, targets) if patched else mixup_within(subset, images, targets, 4)
    torch.testing.assert_close(mixture.images.mean((2, 3)), mixture.targets, atol=1 / 256, rtol=0)
    assert not mixture.targets[:, ~subset].any()
    assert mixture.targets[mixture.counts].sum(0).tolist() == near(subset.float().tolist())


def test_an_fmix_mask_is_made_of_large_patches():
    torch.manual_seed(0)
    mask = fmix_mask(32, 32, torch.tensor(0.5))
    assert mask.sum() == 512 and (mask[1:] != mask[:-1]).float().mean() < 0.1
