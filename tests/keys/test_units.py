"""Released code keeps its keys, whatever becomes of its text. A user's edit does not."""

import json
import sys

import pytest
from toy import METHODS
from workspaces import Lab, rewrite

from noisylab.datasets.registry import FOLDER, PLUGGED, SOURCES
from noisylab.keys import corrections, units
from noisylab.keys.corrections import Correction
from noisylab.keys.sources import package_syntax

PLUGIN = """\
from noisylab.methods.ce import CrossEntropy
from noisylab.methods.sample_table import SampleTable
class Own(CrossEntropy):
    name = "own"
    label = "Own"
"""
RELEASED_PLUGIN = "3d8f8c170c861064"
"""What 0.1.0 gave that plug-in."""
PRINT_FINGERPRINTS = """
import json, pathlib, sys
from noisylab.keys.roots import Root
from noisylab.keys.units import Code, recorded
code = Code([Root(pathlib.Path.cwd())])
print(json.dumps({unit: code.fingerprint(unit) for unit in [*recorded("tokens"), "own"]}))
"""


def test_the_record_of_shipped_modules_is_current():
    assert units.recorded("syntax") == package_syntax(), "see scripts/record_syntax.py"


def test_every_unit_has_a_token_and_that_is_its_fingerprint():
    names = {*units.JOB_UNITS.values(), *(source.reader for source in (FOLDER, PLUGGED, *SOURCES.values()))}
    names |= {
        units.HUMAN_LABELS,
        units.OPEN_SET,
        units.PHOTO_TRAINING,
        *(method.__module__ for method in METHODS.values()),
    }
    code = units.Code()
    assert {unit: code.fingerprint(unit) for unit in names - {units.RENDERING}} == units.recorded("tokens")


def test_every_correction_names_a_module_that_exists():
    assert {one.module for one in corrections.CORRECTIONS.values()} <= package_syntax().keys()


@pytest.mark.parametrize(
    ("module", "changed"),
    [
        ("methods/gce.py", {"methods.gce"}),
        ("methods/sample_table.py", {"methods.elr", "methods.elr_plus", "methods.joint_opt", "own"}),
        ("training/optimizer.py", {"jobs.train", "jobs.evaluate", "audit.model.training"}),
        ("jobs/label_noise.py", {"jobs.relabel"}),
        ("plan/graph.py", set()),
    ],
)
def test_an_edit_changes_the_units_that_rest_on_it_until_it_is_shipped(tmp_path, module, changed):
    lab = Lab(tmp_path / "lab")
    package = lab.use_own_copy_of_the_package()
    (lab.root / "own.py").write_text(PLUGIN)
    released = units.recorded("tokens") | {"own": RELEASED_PLUGIN}

    def differing():
        found = json.loads(lab.run(sys.executable, "-c", PRINT_FINGERPRINTS))
        return {unit.removeprefix("noisylab.") for unit in released if found[unit] != released[unit]}

    with (package / module).open("a") as file:
        file.write("EDITED = True\n")
    assert differing() == changed
    lab.run(sys.executable, units.PACKAGE.parents[1] / "scripts" / "record_syntax.py")
    assert differing() == set()


def keys_by_cell(folder):
    table = {"noises": ["clean", "0.2y"], "methods": ["ce", "dividemix", "dividemix_ccr"]}
    plan = Lab(folder, {"tables": {"t": table}}).plan()
    return {f"{cell.method} {cell.noise}": cell.runs[0].key for cell in plan.table("t").cells}


@pytest.mark.parametrize(
    ("correction", "changed"),
    [
        (Correction("", "noisylab.jobs.label_noise"), {"ce 0.2y", "dividemix 0.2y", "dividemix_ccr 0.2y"}),
        (Correction("", "noisylab.training.streaming", lambda identity: identity["pack.side"] is None), set()),
        (
            Correction("", "noisylab.methods.dividemix", lambda identity: "relabel.rate" not in identity),
            {"dividemix clean", "dividemix_ccr clean"},
        ),
    ],
)
def test_a_correction_changes_the_keys_of_the_jobs_that_met_the_fault(tmp_path, monkeypatch, correction, changed):
    before = keys_by_cell(tmp_path / "before")
    monkeypatch.setitem(corrections.CORRECTIONS, "made-up", correction)
    assert {cell for cell, key in keys_by_cell(tmp_path / "after").items() if key != before[cell]} == changed


@pytest.mark.parametrize(
    ("use", "kept"), [("", True), ("    def title(self):\n        return self.label\n", False)], ids=["shown", "read"]
)
def test_a_plugins_label_is_in_its_key_only_if_its_code_reads_it(tmp_path, use, kept):
    lab = Lab(tmp_path, {"plugins": ["own.py"], "tables": {"t": {"methods": ["own"]}}})
    (tmp_path / "own.py").write_text(PLUGIN + use)
    before = lab.specs()[-2]
    rewrite(tmp_path / "own.py", '"Own"', '"Other"')
    assert "/own/seed0-" in before and (lab.specs()[-2] == before) == kept
