"""Defining a method enrols it here."""

import random
from functools import partial

import pytest
import torch
from toy import METHODS, trainer_for

from noisylab.testing import check_method
from noisylab.testing.checks import CHECKS, is_deterministic

ENSEMBLES = "dropout", "batch", "mean_field", "swag", "hyper"
VARIANTS = {name: (name, {}) for name in METHODS}
VARIANTS |= {f"confidence_lm-{kind}": ("confidence_lm", {"ensemble": kind}) for kind in ENSEMBLES}
every_variant = pytest.mark.parametrize(("name", "settings"), VARIANTS.values(), ids=VARIANTS)


# `resumes` and `is_blind` need two runs to agree too, so `is_deterministic` only gives a better message.
@pytest.mark.parametrize("check", [check for check in CHECKS if check is not is_deterministic])
@every_variant
def test_the_contract(name, settings, check):
    check(partial(trainer_for, name, settings=settings))


class Idle(METHODS["ce"]):
    def loss(self, batch):
        return 0 * super().loss(batch)


class Unseeded(METHODS["ce"]):
    def loss(self, batch):
        return super().loss(batch) * (1 + random.random() / 10)


class Forgetful(METHODS["ce"]):
    steps = 0

    def loss(self, batch):
        self.steps += 1
        return super().loss(batch) * (1 + self.steps / 1000)


class Fragile(METHODS["ce"]):
    def loss(self, batch):
        return super().loss(batch) * batch.labels.float().std() / batch.labels.float().std()


class Indexing(METHODS["ce"]):
    def loss(self, batch):
        return torch.nn.functional.cross_entropy(self.network(batch.images), batch.labels, reduction="none")[
            batch.labels >= 0
        ].mean()


class Overwriting(METHODS["ce"]):
    def loss(self, batch):
        loss = super().loss(batch) * self.kept[batch.index].nan_to_num(1).mean()
        self.keep(batch.index, torch.ones_like(batch.labels))
        return loss


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (Overwriting, "reads and then writes 'kept'"),
        (Idle, "easy task"),
        (Unseeded, "one seed"),
        (Forgetful, "resumed"),
        (Fragile, "identical"),
        (Indexing, "mask instead of indexing"),
    ],
)
def test_each_kind_of_fault_is_caught(method, message):
    with pytest.raises(AssertionError, match=message):
        check_method(method)


def losses(trainer):
    assert trainer.run() and not trainer.progress.diverged
    return [epoch["loss"] for epoch in trainer.progress.history]


@every_variant
def test_bfloat16_gives_the_float32_loss(name, settings):
    if name == "prism":  # The cost of a pair jumps at the margin.
        settings = {"metric_weight": 0.1}
    # With weights that hardly move, rounding is not amplified from epoch to epoch.
    exact, rounded = (
        losses(trainer_for(name, settings=settings, lr=1e-5, precision=p)) for p in ("float32", "bfloat16")
    )
    assert rounded != exact
    assert rounded == pytest.approx(exact, rel=0.05, abs=0.05)


@pytest.fixture
def whole_graphs(monkeypatch, caplog):
    """A graph break or a changed shape is an error, and the loop's fallback is seen."""
    torch._dynamo.reset()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, fullgraph=True))
    torch._dynamo.utils.counters.clear()
    with torch._inductor.config.patch(fallback_random=True):
        yield torch._dynamo.utils.counters["stats"]
    assert not [record.message for record in caplog.get_records("call") if "compilation failed" in record.message]


@pytest.mark.slow
@every_variant
def test_each_step_is_one_graph_with_fixed_shapes_and_the_eager_loss(name, settings, whole_graphs):
    backend = "inductor" if name in ("confidence_lm", "ccr") and not settings else "aot_eager"
    options = {"settings": settings, "members": 2, "widths": (4,)}
    compiled = losses(trainer_for(name, compiler=backend, **options))
    assert compiled == pytest.approx(losses(trainer_for(name, **options)), rel=1e-3, abs=1e-4)
    # One for each phase of the method, and for each network where they take turns; never one for each member or epoch.
    assert 1 <= whole_graphs["unique_graphs"] <= (4 if "dividemix" in name else 3)
