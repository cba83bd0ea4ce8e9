"""Settings that only the authors' recipes turn on."""

import math

import pytest
from toy import trainer_for, with_logits


@pytest.mark.parametrize(("floor", "expected"), [(0, 40), (1e-8, -math.log(1e-8))])
def test_cals_floor_bounds_the_loss_of_a_label_that_is_ruled_out(floor, expected):
    method, batch = with_logits("cal", [[[40.0, 0.0]]], [1], probability_floor=floor)
    method.sieving = True
    assert method.loss(batch).item() == pytest.approx(expected)


@pytest.mark.parametrize("name", ["ptd", "t_revision", "dual_t"])
def test_a_plain_first_stage_is_sgd_without_momentum_at_a_constant_rate(name):
    plain = trainer_for(name, settings={"first_stage": 0.75, "plain_first_stage": True}, milestones=(0.3,))
    reference = trainer_for("ce", momentum=0, milestones=())
    for trainer in (plain, reference) * 3:
        trainer.train_epoch()
    assert plain.progress.history[-1]["loss"] == pytest.approx(reference.progress.history[-1]["loss"], rel=1e-5)
    assert plain.methods[0].groups(plain.schedule[3][0].name)[0].momentum is None


def test_joint_optimisation_relabels_at_its_own_rate():
    own, usual = trainer_for("joint_opt", settings={"relabel_lr": 0.01}), trainer_for("joint_opt", lr=0.01)
    own.train_epoch()
    usual.train_epoch()
    assert own.progress.history == usual.progress.history
    assert own.methods[0].groups("train")[0].lr is None
