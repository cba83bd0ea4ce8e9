"""Mistakes that are easy to make with a method of one's own."""

import sys

import pytest

from noisylab.errors import NoisylabError
from noisylab.pipeline.commands.neutral import declare_neutral, edited_units
from noisylab.pipeline.jobs.training import train as training
from noisylab.pipeline.jobs.training.reporting import provenance

OWN = {"methods": ["own"]}
LOSSES = "functional.cross_entropy(self.network(batch.images), batch.labels, reduction='none')"


def method(returned=f"{LOSSES}.mean()", top="", settings="pass"):
    return f"""
from torch.nn import functional
from noisylab.methods.contract import Method
{top}
class Own(Method):
    name = "own"

    class Settings(Method.Settings):
        {settings}

    def loss(self, batch):
        return {returned}
"""


@pytest.mark.parametrize(
    ("plugin", "message"),
    [
        (method(LOSSES), r"one number, such as a mean, not the shape \(\d+,\)"),
        (method("None"), "one number, such as a mean, not None"),
        (method(f"{LOSSES}.mean().detach()"), "gives no gradient"),
        (method(settings="power = 1.0"), r"line 8: each setting needs a type.*`power = 1\.0`\.$"),
        (None, "unknown method 'own'.*list its file under `plugins`"),
    ],
    ids=["vector", "nothing", "detached", "untyped", "unlisted"],
)
def test_the_message_names_the_cause(bench, plugin, message):
    with pytest.raises(NoisylabError, match=message):
        bench(plugin, table=OWN).train()


@pytest.mark.parametrize(
    ("folder", "module", "listed", "advice"),
    [
        ("own_lib", "own_core", "own_lib/own_core.py", "its file"),
        ("", "own_lib.own_core", "own_lib.own_core", "`own_lib.own_core`"),
    ],
)
def test_a_helper_in_another_folder_of_the_workspace_must_be_listed(bench, folder, module, listed, advice):
    lab = bench(table=OWN, plugins=["methods/own_lab.py"])
    for name in ("methods", "own_lib"):
        (lab.root / name).mkdir()
    top = f"import sys; sys.path.append({str(lab.root / folder)!r}); import {module}"
    lab.write(method(f"{module}.SCALE * {LOSSES}.mean()", top), "methods/own_lab.py")
    lab.write("SCALE = 1", "own_lib/own_core.py")
    with pytest.raises(NoisylabError, match=rf"lib/own_core\.py, which noisylab cannot track.*also list {advice}"):
        lab.train()
    lab.edit({"plugins": ["methods/own_lab.py", listed]})
    (job,) = lab.train()
    lab.write("SCALE = 2", "own_lib/own_core.py")
    assert lab.keys()["own"] != job.key


def test_neutral_never_guesses_between_versions(bench, monkeypatch):
    def train(factor, day):
        lab.write(method(f"{factor} * {LOSSES}.mean()"))
        sys.modules.pop("own_lab", None)
        monkeypatch.setattr(training, "provenance", lambda *given: provenance(*given) | {"finished": f"2020-01-0{day}"})
        return lab.train()[0]

    lab = bench(method(), table=OWN, recipe={"epochs": 1})
    good, _ = train(1, day=1), train(-1, day=2)
    for factor in ("1", "1.0"):  # The bug is undone, and then the code is refactored too.
        lab.write(method(f"{factor} * {LOSSES}.mean()"))
        with pytest.raises(NoisylabError, match=r"with --as:\n.*1 run, the last finished at 2020-01-02\n.*2020-01-01"):
            declare_neutral(lab.plan(), "own_lab", None)
    assert not (lab.root / "code.lock").exists()
    declare_neutral(lab.plan(), "own_lab", edited_units(lab.plan())["own_lab"][-1].fingerprint)
    assert lab.keys()["own"] == good.key
