import pytest

from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.store.workspace import Workspace


@pytest.fixture
def plan_of(tmp_path):
    """The plan of a params.yaml with this content."""

    def plan(content, **overrides):
        (tmp_path / "params.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        return Plan(Workspace(tmp_path, tmp_path), overrides)

    return plan
