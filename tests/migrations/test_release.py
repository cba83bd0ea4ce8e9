"""scripts/compare_release.py finds the working tree equal to the last release, and a planted change unequal."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from miniatures import NAMES
from release_comparison.release import REPOSITORY, NoHistoryError, environment, export
from workspaces import rewrite

from noisylab.methods.registry import find_methods

pytestmark = pytest.mark.slow
ELR_RUN = r"method-elr: runs/fashion_sample/0\.3y\+0\.2x/elr/seed0-\w+: "


@pytest.fixture(scope="module", autouse=True)
def history(tmp_path_factory):
    try:
        export(tmp_path_factory.mktemp("history") / "release")
    except NoHistoryError as error:
        pytest.skip(str(error))


@pytest.fixture
def planted(tmp_path):
    """A copy of the working tree in which ELR clamps its probabilities otherwise."""
    for folder in ("src", "scripts", "workflow"):
        shutil.copytree(REPOSITORY / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__"))
    rewrite(tmp_path / "src/noisylab/methods/elr.py", r"MARGIN = .*", "MARGIN = 0.05")
    return tmp_path


def compare(*arguments, status):
    """The lines of the report."""
    command = [sys.executable, REPOSITORY / "scripts/compare_release.py", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout.splitlines()


def record_syntax(checkout):
    script = checkout / "scripts/record_syntax.py"
    subprocess.run([sys.executable, script], cwd=checkout, env=environment(checkout, checkout / "cache"), check=True)


def test_the_working_tree_equals_the_release_on_every_method_reader_and_corruption(tmp_path):
    assert compare("--keep", tmp_path / "work", status=0)[-1] == "Differences: 0"
    cases = tmp_path / "work/tree"
    runs = [weights.relative_to(cases).parts for weights in cases.glob("*/runs/*/*/*/*/weights.safetensors")]
    assert {parts[4] for parts in runs} >= find_methods().keys()
    assert {parts[2] for parts in runs} >= set(NAMES) - {"folder"} | {"listed", "class_folders"}
    manifests = list(cases.glob("corruptions-*/data/shards/*/*/images*/manifest.json"))
    offered = set(json.loads((tmp_path / "work/inputs/offered.json").read_text())["corruptions"])
    assert manifests and offered
    for manifest in manifests:
        assert {name for name, count in json.loads(manifest.read_text())["corruptions"].items() if count} == offered


def test_a_changed_constant_that_is_recorded_as_neutral_fails_by_its_bytes(planted):
    record_syntax(planted)
    lines = compare("--tree", planted, "--only", "method-elr", status=1)
    assert re.fullmatch(ELR_RUN + r"equal keys, other bytes in history\.json, scores\.npz, .*safetensors", lines[1])
    assert lines[-1] == "Differences: 1"


def test_a_changed_constant_that_is_not_recorded_fails_by_its_key(planted):
    lines = compare("--tree", planted, "--only", "method-elr", status=1)
    assert re.fullmatch(ELR_RUN + r"changed key with no correction \(code\.noisylab\.methods\.elr\)", lines[1])
    assert lines[-1] == "Differences: 1"


def test_a_correction_excuses_its_runs_and_a_new_method_is_enrolled(planted):
    with (planted / "src/noisylab/pipeline/keys/corrections.py").open("a") as corrections:
        corrections.write('CORRECTIONS["planted"] = Correction("ELR clamped too little", "methods.elr")\n')
    (planted / "src/noisylab/methods/extra.py").write_text(
        'from noisylab.methods.gce import Gce\n\n\nclass Extra(Gce):\n    name = "extra"\n'
    )
    record_syntax(planted)
    assert compare("--tree", planted, "--only", "method-elr", "method-extra", status=0)[-3:] == [
        "Corrected: 1 by correction.planted",
        "New: 1 case method-extra",
        "Differences: 0",
    ]


def test_a_filter_that_matches_no_case_is_refused():
    assert compare("--only", "plugins", status=2) == []
