"""Which changes of key the comparison with the release excuses."""

import json

import pytest
from release_comparison.comparing import Comparison

RELEASED = {"warmup": 0.25, "lr": 0.1}
DECLARED = {"corrected": [{"name": "warmup", "before": 0.25, "after": 0.525, "reason": "too early"}]}


def plan_a_run(case, key, identity, options):
    (case / "state/specs").mkdir(parents=True)
    spec = {"kind": "train", "path": f"seed0-{key}", "identity": identity, "options": options}
    (case / "state/specs/run.json").write_text(json.dumps(spec))
    return case


@pytest.mark.parametrize(
    ("change", "options", "unexplained"),
    [
        ({"warmup": 0.525}, DECLARED, None),
        ({"correction.fault": True}, {}, None),
        ({"warmup": 0.525}, {}, "warmup"),
        ({"warmup": 0.6}, DECLARED, "warmup"),
        ({"warmup": 0.525, "lr": 0.2}, DECLARED, "lr"),
        ({"correction.fault": True, "lr": 0.2}, {}, "lr"),
        ({}, DECLARED, "cause unknown"),
    ],
)
def test_each_change_needs_its_own_correction(tmp_path, change, options, unexplained):
    comparison = Comparison()
    release = plan_a_run(tmp_path / "release/case", "old", RELEASED, {})
    comparison.add_case(release, plan_a_run(tmp_path / "tree/case", "new", RELEASED | change, options))
    problem = f"case: seed0-old: changed key with no correction ({unexplained})"
    assert comparison.differences == ([problem] if unexplained else [])
