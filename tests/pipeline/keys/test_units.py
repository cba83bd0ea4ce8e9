"""Released code keeps its keys, whatever becomes of its text. A user's edit does not."""

import json
import sys

import pytest
from toy import METHODS
from workspaces import Lab, rewrite

from noisylab.datasets.registry import FOLDER, PLUGGED, SOURCES
from noisylab.pipeline.keys import corrections
from noisylab.pipeline.keys.corrections import Correction
from noisylab.pipeline.keys.fingerprints import Code, present_syntax, shipped_syntax
from noisylab.pipeline.keys.roots import Root
from noisylab.pipeline.keys.sources import PACKAGE, library_file
from noisylab.pipeline.keys.units import ROWS, id_of, library_id, short_id, token_of

PLUGIN = """\
from noisylab.methods.ce import CrossEntropy
from noisylab.methods.sample_table import SampleTable
class Own(CrossEntropy):
    name = "own"
    label = "Own"
"""
RELEASED_PLUGIN = "3d8f8c170c861064"
"""What 0.1.0 gave that plug-in."""
DOCUMENTED = """\
from noisylab.testing import check_method
from noisylab import losses, extend
from noisylab.api import load_run
from noisylab.audit.api import score_labels
from noisylab.errors import NoisylabError
from noisylab.methods.contract import Method
from noisylab.methods.promix import ProMix
from noisylab.noise.corruptions import corrupt
from noisylab.noise.labels import add_label_noise
from noisylab.settings import Weight
from noisylab.testing.simulated_cuda import simulated_cuda
"""
RELEASED_DOCUMENTED = "ef7516779e81c1bc"
"""What 0.2.0 gave a plug-in with those imports."""
TOKENS = {unit: token_of(unit) for unit in ROWS if "token" in ROWS[unit]}
PRINT_FINGERPRINTS = """
import json, pathlib, sys
from noisylab.pipeline.keys.fingerprints import Code
from noisylab.pipeline.keys.roots import Root
code = Code([Root(pathlib.Path.cwd())])
print(json.dumps({unit: code.fingerprint(unit) for unit in sys.argv[1:]}))
"""


def test_the_record_of_shipped_modules_is_current():
    assert shipped_syntax() == present_syntax(), "see scripts/record_syntax.py"


def test_every_unit_has_a_token_and_that_is_its_fingerprint():
    names = {*TOKENS, *(source.unit for source in (FOLDER, PLUGGED, *SOURCES.values()))}
    names |= {id_of(method.__module__) for method in METHODS.values()}
    code = Code()
    assert {unit: code.fingerprint(unit) for unit in names} == TOKENS


def test_every_row_names_a_module_that_exists_and_no_public_one_has_moved():
    assert [unit for unit, row in ROWS.items() if library_file(row["module"]) is None] == []
    assert [unit for unit, row in ROWS.items() if "public" in row and row["module"] != unit] == []


def test_every_correction_names_a_module_that_some_unit_reaches():
    assert {id_of(one.module) for one in corrections.CORRECTIONS.values()} <= shipped_syntax().keys()


def test_progress_and_wording_count_only_for_rendering():
    text = library_id("text")
    assert not {text, library_id("progress"), library_id("jobs.reporting")} & shipped_syntax().keys()
    assert text in map(id_of, Code()._modules(library_id("jobs.render")))


def test_a_plugin_with_every_documented_import_keeps_its_fingerprint(tmp_path, monkeypatch):
    (tmp_path / "documented.py").write_text(DOCUMENTED)
    monkeypatch.syspath_prepend(tmp_path)
    assert Code([Root(tmp_path)]).fingerprint("documented") == RELEASED_DOCUMENTED


RESTING_ON = {
    "methods/ce.py": {"methods.ce", "own"},
    "training/optimizer.py": {"jobs.train", "jobs.evaluate", "audit.model.training"},
    "pipeline/jobs/data/label_noise.py": {"jobs.relabel"},
    "datasets/published/cifar_n.py": {"datasets.human"},
    "datasets/cuts.py": {"jobs.pack"},
    "pipeline/plan/graph.py": set(),
}


@pytest.mark.slow
def test_an_edit_changes_the_units_that_rest_on_it_until_it_is_shipped(tmp_path):
    lab = Lab(tmp_path / "lab")
    package = lab.use_own_copy_of_the_package()
    (lab.root / "own.py").write_text(PLUGIN)
    released = TOKENS | {"own": RELEASED_PLUGIN}

    def differing():
        found = json.loads(lab.run(sys.executable, "-c", PRINT_FINGERPRINTS, *released))
        return {short_id(unit) for unit in released if found[unit] != released[unit]}

    def edit(module):
        text = (package / module).read_text()
        (package / module).write_text(f"{text}EDITED = True\n")
        return text

    for module, units in RESTING_ON.items():
        shipped = edit(module)
        assert differing() == units, module
        (package / module).write_text(shipped)
    for module in RESTING_ON:
        edit(module)
    lab.run(sys.executable, PACKAGE.parents[1] / "scripts" / "record_syntax.py")
    assert differing() == set()


def keys_by_cell(folder):
    table = {"noises": ["clean", "0.2y"], "methods": ["ce", "dividemix", "dividemix_ccr"]}
    plan = Lab(folder, {"tables": {"t": table}}).plan()
    return {f"{cell.method} {cell.noise}": cell.runs[0].key for cell in plan.table("t").cells}


@pytest.mark.parametrize(
    ("correction", "changed"),
    [
        (Correction("", "jobs.relabel"), {"ce 0.2y", "dividemix 0.2y", "dividemix_ccr 0.2y"}),
        (Correction("", "training.streaming", lambda identity: identity["pack.side"] is None), set()),
        (
            Correction("", "methods.dividemix", lambda identity: "relabel.rate" not in identity),
            {"dividemix clean", "dividemix_ccr clean"},
        ),
    ],
)
@pytest.mark.usefixtures("own_tables_only")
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
