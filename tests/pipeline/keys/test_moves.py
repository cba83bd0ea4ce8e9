"""Moving a module takes one row in units.json. It changes no key, and what was stored keeps its meaning."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from workspaces import Lab, train_here

from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.context import Paused
from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.keys import units
from noisylab.pipeline.keys.fingerprints import Code
from noisylab.pipeline.keys.sources import PACKAGE, library_file
from noisylab.pipeline.keys.units import TABLE, library_id, module_of, short_id

MOVES = {
    "datasets.fashion_mnist": "datasets.zalando.reader",
    "datasets.folder": "datasets.own_folders",
    "features.pixels": "features.working_image",
    "jobs.pack": "pipeline.jobs.write_shards",
    "methods.ce": "methods.baselines.plain",
    "methods.objectives": "methods.shared.terms",
    "pipeline.store.specs": "frozen_specs",
    "training.loop": "training.core.epochs",
}
"""By id: readers, the photo cache's decoder, a job, a method, a shared helper, plumbing, and a corrected module."""
PLUGIN = "from {} import CrossEntropy\nclass Own(CrossEntropy):\n    name = 'own'\n"
PARAMS = {
    "plugins": ["own.py"],
    "keep_weights": True,
    "tables": {
        "t": {"methods": ["ce"]},
        "more": {"datasets": ["fashion_sample"], "noises": ["open-0.2"], "methods": ["gce", "own"]},
        "paused": {"datasets": ["fashion_sample"], "noises": ["0.2y+0.3x"], "methods": ["ce"], "seeds": [1]},
    },
    "datasets": {"fashion_sample": {"outliers": 2}},
}
IDENTITIES = """
import json
from noisylab.audit.scan.cache_keys import versioned
from noisylab.pipeline.keys.corrections import in_reach
from noisylab.pipeline.keys.fingerprints import Code
from noisylab.pipeline.keys.units import ROWS, token_of
code = Code()
found = {unit: [code.fingerprint(unit), in_reach(code, unit)] for unit in ROWS if token_of(unit)}
print(json.dumps(found | {"photo cache": versioned("kind")}))
"""
AFTERWARDS = """
import json, pathlib, sys
from noisylab.api import load_run
from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.plan.plan import Plan
from noisylab.pipeline.store.specs import load_job
from noisylab.pipeline.store.workspace import Workspace
finished, paused, shards = sys.argv[1:]
run, workspace = load_run(finished), Workspace.here()
assert run.predict("test").accuracy == run.summary["test"]["test"]["last"]
for path in (shards, paused):
    run_job(load_job(workspace.spec(path)), workspace)
print(json.dumps([job.path for job in Plan(workspace).runs(["t", "more", "paused"])]))
"""


def move(package, unit, target):
    """As an editor does it: move the file, and change the statements that import it."""
    old, file = module_of(unit), package / f"{target.replace('.', '/')}.py"
    file.parent.mkdir(exist_ok=True)
    (file.parent / "__init__.py").touch()
    (package / library_file(old).relative_to(PACKAGE)).rename(file)
    for source in package.rglob("*.py"):
        source.write_text(re.sub(rf"from {old} import", f"from noisylab.{target} import", source.read_text()))

    table = package / TABLE.relative_to(PACKAGE)
    rows = json.loads(table.read_text())
    rows.setdefault(unit, {"plumbing": units.is_plumbing(old)})["module"] = f"noisylab.{target}"
    table.write_text(json.dumps(rows))


@pytest.mark.slow
def test_moved_modules_keep_every_key_a_finished_run_and_a_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    lab = Lab(tmp_path / "lab", PARAMS)
    (lab.root / "own.py").write_text(PLUGIN.format(module_of(library_id("methods.ce"))))
    (finished,) = train_here(lab)
    plan = lab.plan()
    del sys.modules["own"]
    *_, paused = runs = plan.runs(["t", "more", "paused"])
    for job in plan.graph.jobs.values():
        job.freeze(plan.workspace.spec(job.path))
    with pytest.raises(Paused):
        run_job(paused, plan.workspace, max_seconds=0)
    shards = plan.graph.jobs[runs[1].inputs["images"]].inputs["outliers"]

    package = lab.use_own_copy_of_the_package()
    # The keys of an edited checkout are kept too, and with them what `noisylab neutral` has written into code.lock.
    edited = package / library_file(module_of(library_id("methods.elr"))).relative_to(PACKAGE)
    edited.write_text(f"{edited.read_text()}EDITED = True\n")
    before = json.loads(lab.run(sys.executable, "-c", IDENTITIES))
    assert before[library_id("methods.elr")][0] != units.token_of(library_id("methods.elr"))

    for unit, target in MOVES.items():
        move(package, library_id(unit), target)
    specs, store = (module_of(library_id(name)) for name in ("pipeline.store.specs", "store"))
    for source in package.rglob("*.py"):
        text = source.read_text().replace(f"from {store} import specs", "from noisylab import frozen_specs as specs")
        source.write_text(text)
    sort = [sys.executable, "-m", "ruff", "check", "--quiet", "--isolated", "--select", "I", "--fix", "src"]
    subprocess.run(sort, cwd=package.parents[1], check=True)
    (lab.root / "own.py").write_text(PLUGIN.format(f"noisylab.{MOVES['methods.ce']}"))

    assert json.loads(lab.run(sys.executable, "-c", IDENTITIES)) == before
    script = AFTERWARDS.replace(specs, f"noisylab.{MOVES['pipeline.store.specs']}")
    printed = lab.run(sys.executable, "-c", script, finished, paused.path, shards)
    assert json.loads(printed.splitlines()[-1]) == [job.path for job in runs]
    assert (lab.root / shards / "manifest.json").exists()
    assert "resumed after epoch 1" in Path(plan.workspace.log(paused.path)).read_text()


def test_a_new_module_cannot_take_the_id_of_one_that_has_moved(monkeypatch):
    module = module_of(library_id("methods.gce"))
    monkeypatch.setitem(units.ROWS, units.id_of(module), {"module": f"{module}_elsewhere"})
    with pytest.raises(NoisylabError, match=f"{short_id(module)} is the permanent id of .*_elsewhere"):
        Code().closure(module)
