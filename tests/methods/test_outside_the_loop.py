"""A method's own `loss`, where nobody calls `start_epoch`: it is right, or it refuses."""

import copy

import numpy as np
import pytest
import torch
from methods.fixed import P, epoch_of, loss_of, on_probabilities
from toy import METHODS, toy_data, trainer_for

from noisylab.errors import NoisylabError
from noisylab.methods.contract import Method
from noisylab.methods.sample_table import PATIENCE, SampleTable

HOOKS = ("start_epoch", "passes", "end_epoch")
UNSCHEDULED = [name for name, cls in METHODS.items() if all(getattr(cls, h) is getattr(Method, h) for h in HOOKS)]


def fresh(name):
    return on_probabilities(name, np.stack([P] * (1 + METHODS[name].joint)))


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"elr", *UNSCHEDULED}))
def test_a_loss_that_changes_with_the_epoch_refuses(name):
    method, batch = fresh(name)
    with pytest.raises(NoisylabError, match=r"start_epoch has not been called.*noisylab\.losses"):
        method.loss(batch)


@pytest.mark.parametrize("name", ["elr", *UNSCHEDULED])
def test_any_other_is_what_it_would_be_in_the_loop(name):
    alone, batch = fresh(name)
    looped = copy.deepcopy(alone)
    for index in range(3):
        looped.start_epoch(epoch_of(looped, index))
        assert loss_of(alone, batch) == loss_of(looped, batch)
        looped.end_epoch(epoch_of(looped, index))
        torch.testing.assert_close(alone.state_dict(), looped.state_dict(), rtol=0, atol=0, equal_nan=True)


def test_elr_leaves_its_targets_alone_in_evaluation_mode():
    method, batch = fresh("elr")
    method.eval().loss(batch)
    assert not method.targets.values.any()


class OwnStart:
    def start_epoch(self, epoch):
        self.seen = epoch.index


@pytest.mark.parametrize("name", ["elr", "co_teaching", "ccr"])
@pytest.mark.parametrize("mixed_in", [False, True])
def test_a_plugin_need_not_call_its_parents_start_epoch(name, mixed_in):
    library, batch = fresh(name)
    bases, body = ((OwnStart,), {}) if mixed_in else ((), {"start_epoch": OwnStart.start_epoch})
    method = copy.deepcopy(library)
    method.__class__ = type("Plugin", (*bases, METHODS[name]), body)
    for one in (library, method):
        one.start_epoch(epoch_of(one, 0))
    assert method.seen == 0
    assert [loss_of(method, batch) for _ in range(2)] == [loss_of(library, batch)] * 2


def test_a_sample_table_that_is_never_committed_is_an_error():
    committed, forgotten, rows = SampleTable(4, 2), SampleTable(4, 2), (torch.arange(4), torch.ones(4, 2))
    for _ in range(PATIENCE):
        forgotten.write(*rows)
        committed.write(*rows)
        committed.commit()
    committed.write(*rows)
    with pytest.raises(NoisylabError, match=r"no effect until its commit\(\) is called"):
        forgotten.write(*rows)


def test_an_epoch_of_many_passes_is_no_missing_commit():
    assert trainer_for("elr", toy_data(16), epochs=1, epoch_samples=16 * (PATIENCE + 2)).run()
