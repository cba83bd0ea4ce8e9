import pytest
from miniatures import write_miniature
from workspaces import Lab

from noisylab.pipeline.store.specs import Bundle
from noisylab.workflow.bundling import MOST_LOCAL_RUNS, deal

PLUGIN = """
from noisylab.methods.contract import Method

class Broken(Method):
    name = label = "broken"

    def loss(self, batch):
        raise ValueError("planted")

class Holding(Method):
    name = label = "holding"

    def start_epoch(self, epoch):
        self.epoch = epoch

    def loss(self, batch):
        return self.network(batch.images).square().mean()
"""


@pytest.mark.slow
def test_a_bundle_goes_on_after_streamed_runs_and_tries_first_those_that_have_had_no_turn(tmp_path):
    folder = write_miniature("folder", tmp_path / "raw") | {"image_size": "native"}
    table = {"datasets": ["mine"], "noises": ["clean"], "methods": ["broken", "holding", "ce"]}
    recipes = {"cycle": {"image_size": 32, "batch_size": 2}}
    params = {"plugins": ["mine.py"], "datasets": {"mine": folder}, "recipes": recipes, "tables": {"t": table}}
    lab = Lab(tmp_path / "lab", params)
    (lab.root / "mine.py").write_text(PLUGIN)
    lab.specs()
    Bundle([run.target for run in lab.plan().runs(["t"])], 60).freeze(lab.root / "bundle.json")
    (log := lab.plan().workspace.log(lab.plan().runs(["t"])[0].path)).parent.mkdir(parents=True)
    log.touch()  # As if an earlier try had got no further than the first run.
    output = lab.run("noisylab", "bundle", "bundle.json", ok=False)
    assert output.index("ce seed 0") < output.index("ValueError") and "1 of the 3 runs in this job failed" in output
    assert "ValueError: planted" in output and output.count("The other runs of this job continue") == 1
    assert lab.newly_trained() == ["ce/seed0", "holding/seed0"]


def test_many_runs_are_dealt_into_whole_rounds():
    assert [len(runs) for runs in deal(list(range(147)), MOST_LOCAL_RUNS, 2)] == [25, 25, 25, 24, 24, 24]
