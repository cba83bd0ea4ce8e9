"""Stages that step only some of a method's parameters."""

from functools import partial

import pytest
import torch
from toy import METHODS, trainer_for

from noisylab.errors import NoisylabError
from noisylab.methods.contract import Group, Stage
from noisylab.testing import check_method
from noisylab.testing.checks import resumes
from noisylab.training import device


class TwoStages(METHODS["ce"]):
    def stages(self):
        return [Stage("head", 2, scored=False), *super().stages()]

    def body(self):
        return list(self.network.parameters())[:-2]


class HeadFirst(TwoStages):
    def groups(self, stage):
        return [Group(list(self.network.parameters())[-2:])] if stage == "head" else super().groups(stage)


class Thawing(TwoStages):
    def start_epoch(self, epoch):
        for parameter in self.body():
            parameter.requires_grad_(epoch.stage != "head")


class FrozenFirst(TwoStages):
    def groups(self, stage):
        for parameter in self.body():
            parameter.requires_grad_(stage != "head")
        return super().groups(stage)


@pytest.mark.parametrize("optimizer", ["sgd", "adam"])
def test_a_head_only_stage_resumes_to_the_same_weights(optimizer):
    resumes(partial(trainer_for, HeadFirst, optimizer=optimizer))


def test_leaving_the_body_out_of_a_stage_equals_freezing_it():
    left_out, frozen = trainer_for(HeadFirst), trainer_for(FrozenFirst)
    assert left_out.run() and frozen.run()
    torch.testing.assert_close(left_out.weights(), frozen.weights(), equal_nan=True)
    assert left_out.progress.warnings == frozen.progress.warnings == []


def test_parameters_that_thaw_within_a_stage_stop_the_run():
    with pytest.raises(NoisylabError, match=r"unfreezes 'networks\.0\..* after the stage 'train' has begun"):
        trainer_for(Thawing).run()


class Ungrouped(METHODS["ce"]):
    def __init__(self, settings, task):
        super().__init__(settings, task)
        self.own = torch.nn.Parameter(torch.zeros(()))

    def loss(self, batch):
        return super().loss(batch) + self.own * len(batch.labels)


class UngroupedInAllStages(Ungrouped, HeadFirst):
    pass


@pytest.mark.parametrize("method", [Ungrouped, UngroupedInAllStages])
def test_a_parameter_with_a_gradient_and_no_group_fails_the_check_and_the_first_epoch(method):
    with pytest.raises(AssertionError, match=r"in no group, and so are never trained: 'own'\. "):
        check_method(method)
    with pytest.raises(NoisylabError, match="in no group"):
        trainer_for(method).train_epoch()


class Restarting(METHODS["ce"]):
    def start_epoch(self, epoch):
        self.networks[0] = self.task.new_network()


class PlainList(METHODS["ce"]):
    def __init__(self, settings, task):
        super().__init__(settings, task)
        self.heads = [torch.nn.Linear(4, 4)]

    def loss(self, batch):
        return self.heads[0](self.network(batch.images)).square().mean()


@pytest.mark.parametrize(("method", "cure"), [(Restarting, "load a new one's"), (PlainList, "'heads'.*nn.ModuleList")])
def test_layers_that_the_optimiser_cannot_reach_stop_the_run(method, cure):
    with pytest.raises(NoisylabError, match=cure):
        trainer_for(method).train_epoch()


def test_a_parameter_of_an_earlier_stage_is_no_fault_after_a_resume():
    class OnlyAtFirst(Ungrouped, TwoStages):
        def groups(self, stage):
            return [Group(self.parameters(), lr=1e-3)] if stage == "head" else super().groups(stage)

    resumes(partial(trainer_for, OnlyAtFirst))


def test_with_one_stage_a_method_may_use_and_clear_a_gradient_that_no_group_takes():
    class Counting(Ungrouped):
        def end_epoch(self, epoch):
            self.count, self.own.grad = float(self.own.grad), None

    (trainer := trainer_for(Counting, epochs=1)).run()
    assert trainer.methods[0].count == len(trainer.data.train)


def test_a_sample_table_that_is_not_committed_stops_the_run():
    class Forgetting(METHODS["elr"]):
        def end_epoch(self, epoch):
            pass

    with pytest.raises(NoisylabError, match=r"SampleTable 'targets'.*commit\(\)"):
        trainer_for(Forgetting).train_epoch()


@pytest.mark.parametrize("overwrites", [False, True])
def test_a_plugin_that_overwrites_what_it_has_read_is_not_compiled(monkeypatch, overwrites):
    class Own(METHODS["ce"]):
        def loss(self, batch):
            weight = self.kept[batch.index].nan_to_num(1).mean() if overwrites else 1
            self.keep(batch.index, torch.ones_like(batch.labels))
            return weight * super().loss(batch)

    calls = []
    monkeypatch.setattr(device, "compiled", lambda step, *_: lambda *given: calls.append(1) or step(*given))
    (trainer := trainer_for(Own, epochs=1, compiler="inductor")).run()
    assert (len(calls), trainer.progress.compile_error) == ((0, "OverwrittenState") if overwrites else (2, None))
