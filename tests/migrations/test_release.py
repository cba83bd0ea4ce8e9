"""scripts/compare_release.py finds the working tree equal to the last release, and a planted change unequal."""

import json
import re
import subprocess
import sys

import pytest
from miniatures import NAMES
from release_comparison.release import REPOSITORY, NoHistoryError, environment, export
from workspaces import copy_sources, rewrite

from noisylab.methods.registry import find_methods

pytestmark = pytest.mark.slow
RUN = r"methods: runs/fashion_sample/0\.3y\+0\.2x/{}/seed0-\w+: "


@pytest.fixture(scope="module", autouse=True)
def history(tmp_path_factory):
    try:
        export(tmp_path_factory.mktemp("history") / "release")
    except NoHistoryError as error:
        pytest.skip(str(error))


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


def test_planted_changes_fail_by_bytes_or_by_key_unless_they_are_corrections_or_new_methods(tmp_path):
    copy_sources(tmp_path, "src", "scripts", "workflow")
    methods = tmp_path / "src/noisylab/methods"
    rewrite(methods / "elr.py", r"MARGIN = .*", "MARGIN = 0.05")  # Recorded as neutral, which it is not.
    rewrite(methods / "gce.py", r"mean\(\) / q", "mean()")
    with (tmp_path / "src/noisylab/pipeline/keys/corrections.py").open("a") as corrections:
        corrections.write('CORRECTIONS["planted"] = Correction("GCE was too steep", "methods.gce")\n')
    (methods / "extra.py").write_text(
        'from noisylab.methods.gce import Gce\n\n\nclass Extra(Gce):\n    name = "extra"\n'
    )
    record_syntax(tmp_path)
    with (methods / "sl.py").open("a") as unrecorded:
        unrecorded.write("\n\nEDITED = True\n")

    chosen = "--only", "methods", "--methods", "elr", "gce", "extra", "sl"
    _, by_bytes, by_key, _, *counts = compare("--tree", tmp_path, *chosen, status=1)
    assert re.fullmatch(
        RUN.format("elr") + r"equal keys, other bytes in history\.json, scores\.npz, .*safetensors", by_bytes
    )
    assert re.fullmatch(RUN.format("sl") + r"changed key with no correction \(code\.noisylab\.methods\.sl\)", by_key)
    new = "New: 1 runs/fashion_sample/0.3y+0.2x/extra/seed0"
    assert counts == ["Corrected: 1 by correction.planted", new, "Differences: 2"]


def test_a_filter_that_matches_no_case_is_refused():
    assert compare("--only", "plugins", status=2) == []
