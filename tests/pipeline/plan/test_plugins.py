"""The code in a plug-in's key is the code that runs."""

import os
import sys

import pytest

from noisylab.errors import NoisylabError
from noisylab.pipeline.commands.list_methods import describe_methods
from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.plan.pending import WorkspaceState, pending_specs
from noisylab.pipeline.store.workspace import Workspace
from noisylab.plugins.loaded_modules import LoadedModules
from noisylab.plugins.loading import import_plugins
from noisylab.utils.files import write_file

METHOD = "from noisylab.methods.ce import CrossEntropy\n{}\nclass Own(CrossEntropy):\n    name = 'own'\n"
TABLE = """
datasets: {fashion_sample: {train_size: 60, test_size: 30}}
recipes: {cycle: {epochs: 1, widths: [4]}}
device: cpu
tables: {t: {datasets: [fashion_sample], noises: [clean], methods: [ce, own]}}
"""


def forget_modules():
    for name in [name for name in sys.modules if name.startswith("own_")]:
        del sys.modules[name]


@pytest.fixture(autouse=True)
def own_imports(monkeypatch, own_tables_only):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    forget_modules()


@pytest.fixture
def write(tmp_path):
    def files(texts):
        for name, text in texts.items():
            write_file(tmp_path / name, text)
        forget_modules()

    return files


@pytest.fixture
def keys(plan_of):
    """Those of ce and of the plug-in's method."""
    return lambda plugins: [job.key for job in plan_of(f"plugins: [{plugins}]\n{TABLE}").runs(["t"])]


@pytest.mark.parametrize(
    ("plugin", "method", "helper", "statement"),
    [
        ("code/own_method.py", "code/own_method.py", "code/own_helper.py", "import own_helper"),
        ("own_method.py", "own_method.py", "own_outer/__init__.py", "import own_outer.inner.leaf"),
        ("own_package.method", "own_package/method.py", "own_package/helper.py", "from . import helper"),
        ("own_method", "on_path/own_method.py", "on_path/own_helper.py", "import own_helper"),
        ("own_method", "on_path/own_method.py", "own_helper.py", "import own_helper"),
        ("own_method", "on_path/own_method/__init__.py", "on_path/own_helper.py", "import own_helper"),
        ("own_pkg.m", "site-packages/own_pkg/m.py", "site-packages/own_pkg/helper.py", "from . import helper"),
    ],
)
def test_editing_what_a_plugin_imports_changes_its_key_alone(keys, write, tmp_path, plugin, method, helper, statement):
    sys.path += [str(tmp_path / "on_path"), str(tmp_path / "site-packages")]
    write({method: METHOD.format(statement), "own_outer/inner/leaf.py": ""})
    seen = []
    for text in ("WEIGHT = 1", "WEIGHT = 1  # a remark", "WEIGHT = 22"):
        write({helper: text})
        seen.append(keys(plugin))
    assert seen[0] == seen[1]
    assert seen[0][0] == seen[2][0] and seen[0][1] != seen[2][1]


def test_other_installed_packages_are_not_in_the_key(keys, write, tmp_path):
    sys.path.append(str(tmp_path / "site-packages"))
    write({"site-packages/own_method.py": METHOD.format("import own_other"), "site-packages/own_other.py": "X = 1"})
    before = keys("own_method")
    write({"site-packages/own_other.py": "X = 22"})
    assert keys("own_method") == before


def test_a_file_named_like_the_package_around_it_is_in_its_own_key(keys, write):
    write({"own_a/__init__.py": "", "own_a/own_a.py": METHOD.format("X = 1")})
    before = keys("own_a/own_a.py")
    write({"own_a/own_a.py": METHOD.format("X = 22")})
    assert keys("own_a/own_a.py")[1] != before[1]


def test_a_stored_plan_is_not_used_once_python_finds_another_file(keys, write, tmp_path):
    write({"first/own_method.py": METHOD.format("X = 1"), "second/own_method.py": METHOD.format("X = 2")})
    sys.path.append(str(tmp_path / "first"))
    before = keys("own_method")
    sys.path.insert(0, str(tmp_path / "second"))
    forget_modules()
    assert keys("own_method")[1] != before[1]


def test_swapping_two_helpers_changes_the_key_and_what_runs(keys, write, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    write({"own_method.py": METHOD.format("import own_a, own_b")})
    seen = []
    for first, second in ((0, 1), (1, 0)):
        write({"own_a.py": f"W = {first}", "own_b.py": f"W = {second}"})
        for name in ("own_a.py", "own_b.py"):  # One size and one time, as after a checkout and two renames.
            os.utime(tmp_path / name, (1e9, 1e9))
        seen.append(keys("own_method.py")[1])
        assert first == sys.modules["own_a"].W
    assert seen[0] != seen[1]


def test_two_plugins_with_helpers_of_one_name_are_refused(keys, write, tmp_path):
    write({"ours/own_a.py": METHOD.format("import own_losses"), "ours/own_losses.py": "W = 1"})
    write({"theirs/own_b.py": "", "theirs/own_losses.py": "V = 5"})
    assert keys("ours/own_a.py, theirs/own_b.py")
    write({"theirs/own_b.py": "from own_losses import V"})
    with pytest.raises(NoisylabError) as caught:
        keys("ours/own_a.py, theirs/own_b.py")
    assert f"loads {tmp_path}/ours/own_losses.py instead of {tmp_path}/theirs/own_losses.py" in str(caught.value)


@pytest.mark.parametrize(
    ("helper", "statement", "taken"),
    [
        ("json.py", "import json", "json/__init__.py"),
        ("json/extra.py", "import json.extra", "json/__init__.py"),
        ("time.py", "import time", "a module of its own"),
    ],
)
def test_a_helper_that_an_installed_module_hides_is_refused(keys, write, tmp_path, helper, statement, taken):
    write({"own_method.py": METHOD.format(statement), helper: ""})
    with pytest.raises(NoisylabError) as caught:
        keys("own_method.py")
    assert f"{taken} instead of {tmp_path / helper}" in str(caught.value)


LATE = """
    def loss(self, batch):
        importlib.import_module("own_helper")
        return super().loss(batch)
"""


@pytest.mark.parametrize(
    "text",
    [
        METHOD.format("import importlib; importlib.import_module('own_helper')"),
        METHOD.format("import importlib") + LATE,
        METHOD.format("import os, sys; sys.path.append(os.path.dirname(__file__) + '/lib'); import own_deep"),
    ],
    ids=["importlib", "importlib in the loss", "sys.path"],
)
def test_training_refuses_a_helper_that_is_not_in_the_key(plan_of, write, tmp_path, text):
    def train():
        plan = plan_of(f"plugins: [own_method.py]\n{TABLE}")
        pending_specs(WorkspaceState(plan), ["t"])
        job = plan.runs(["t"])[1]
        forget_modules()
        run_job(job, plan.workspace)

    write({"own_method.py": text, "own_helper.py": "", "lib/own_deep.py": ""})
    for _ in range(2):  # Nothing that the first try left lets the second pass.
        with pytest.raises(NoisylabError, match=r"own_(helper|deep)\.py, which noisylab cannot track"):
            train()
    assert not list(tmp_path.glob("runs/**/summary.json"))
    write({"own_method.py": METHOD.format("import importlib, own_helper") + LATE})
    train()
    assert len(list(tmp_path.glob("runs/**/summary.json"))) == 1


def test_an_environment_and_the_cache_in_a_plugins_folder_are_not_its_code(write, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "compiled"))
    workspace = Workspace(tmp_path, tmp_path)
    folders = [".venv/lib/site-packages", "state/cache/kernels", "compiled", "lib"]
    write({"own_method.py": "", **{f"{folder}/own_{n}.py": "" for n, folder in enumerate(folders)}})
    sys.path += [str(tmp_path / folder) for folder in folders]
    loaded = LoadedModules(workspace, ["own_method.py"], "own_method")
    for name in ("own_0", "own_1", "own_2", "own_3"):
        __import__(name)
    with pytest.raises(NoisylabError, match=r"lib/own_3\.py"):
        loaded.check()


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("own_a.py", "x = 1\n1 / 0", "own_a.py, line 2: ZeroDivisionError"),
        ("own_b.py", "def f(:", "own_b.py, line 1: SyntaxError"),
        ("own_c.py", METHOD.format("").replace("'own'", "'gce'"), "defines the method 'gce'"),
        ("json.py", "", "name of another module"),
        ("own-d.py", "", "a name that Python can import"),
        ("own_e.py", METHOD.format("") + "    class Settings:\n        x: int = 1", r"Own\.Settings must extend"),
        ("own_f.py", METHOD.format("").replace("name =", "nmae ="), "the class Own sets no name"),
        ("own_g.py", METHOD.format("").replace("'own'", "'../../x'"), "'../../x', but a name becomes part of paths"),
        ("own_h.py", METHOD.format("").replace("'own'", "'own',"), "a name becomes part of paths"),
        ("own_i.py", METHOD.format("") + "    label = 'Own',", r"Own\.label must be a string"),
    ],
)
def test_a_broken_plugin_gets_a_message(plan_of, write, name, text, message):
    write({name: text})
    with pytest.raises(NoisylabError, match=message):
        plan_of(f"plugins: [{name}]")


def test_a_package_that_only_imports_its_method_is_told_what_to_list(keys, write):
    write({"own_pkg/__init__.py": "from own_pkg.m import Own", "own_pkg/m.py": METHOD.format("")})
    with pytest.raises(NoisylabError, match=r"only imports the method 'own'. List the module .* own_pkg\.m,"):
        keys("own_pkg")
    assert keys("own_pkg, own_pkg.m") == keys("own_pkg.m")


def test_a_resolve_that_changes_its_own_result_is_refused_at_planning(keys, write):
    # It settles at the second step, so training alone, which starts from the first, could not tell.
    resolve = """
    class Settings(CrossEntropy.Settings):
        w: float = 4

    @classmethod
    def resolve(cls, settings, classes):
        return settings.model_copy(update={"w": max(settings.w / 2, 1.0)})
"""
    write({"own_method.py": METHOD.format("") + resolve})
    with pytest.raises(NoisylabError, match=r"Own\.resolve changes its own result: w goes from 2.0 to 1.0"):
        keys("own_method.py")


def test_a_subclass_of_a_library_method_has_neither_its_label_nor_its_citation(write, tmp_path):
    workspace = Workspace(tmp_path, tmp_path)
    source = "from noisylab.methods.ccr import Ccr\nclass Mine(Ccr):\n    name = 'mine'"
    write({"own_method.py": source, "params.yaml": "plugins: [own_method.py]"})
    (module,) = import_plugins(workspace, ["own_method.py"])
    assert (module.Mine.label, module.Mine.citation) == ("mine", "")
    assert next(describe_methods(workspace, "mine")) == "mine"
