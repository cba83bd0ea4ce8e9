import sys

import pytest

from noisylab.errors import NoisylabError
from noisylab.files import write_file
from noisylab.plan.fingerprint import PACKAGE, Code, fingerprint_source

SOURCE = '''
"""A module."""
class Loss(Base):
    q: float = 0.7
    def value(self, p: float, *, name="é") -> float:
        log(f"{name!r:>{self.width}} is {p:.2f}")
        return (1 - p**self.q) / self.q if p else None
'''


def test_comments_docstrings_formatting_and_signature_types_do_not_count():
    restyled = '''
class Loss(Base):  # a remark
    """Words."""

    q: float = 7e-1
    """More words."""

    def value(
        self, p, *, name='é',
    ):
        log(f'{name!r:>{self.width}}' f' is {p:.2f}')
        return ((1 - p ** self.q) / self.q) if p else None
'''
    assert fingerprint_source(restyled.replace("\n", "\r\n")) == fingerprint_source(SOURCE)


@pytest.mark.parametrize(
    "edit",
    [
        ("0.7", "0.8"),
        ("1 -", "1 +"),
        ("1 -", "1.0 -"),
        ("1 -", "True -"),
        ("q: float", "q: int"),
        ("None", "0"),
        (".2f", ".3f"),
    ],
)
def test_any_edit_that_can_change_a_result_counts(edit):
    assert fingerprint_source(SOURCE.replace(*edit)) != fingerprint_source(SOURCE)


def test_the_fingerprint_is_the_same_on_every_python():
    assert fingerprint_source(SOURCE)[:16] == "ced2b8664fdd6b4f"


def modules(unit):
    return {path.relative_to(PACKAGE).as_posix() for path in Code().closure(unit)}


def test_a_unit_covers_what_it_imports_and_no_other_method():
    assert {"methods/dyr.py", "methods/beta_mixture.py", "methods/objectives.py"} <= modules("noisylab.methods.dyr")
    assert "methods/dividemix.py" in modules("noisylab.methods.dividemix_plugins")
    train = modules("noisylab.jobs.train")
    assert {"training/loop.py", "training/streaming.py", "models/pretrained.py", "shards/read.py"} <= train
    assert "results/run.py" not in train
    assert {name for name in train if name.startswith("methods/")} == {"methods/__init__.py", "methods/contract.py"}
    assert not any(
        name.startswith("training/") for name in modules("noisylab.jobs.pack") | modules("noisylab.jobs.render")
    )


@pytest.fixture
def forget_plugins(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def forget():
        for name in [name for name in sys.modules if name.startswith("own_")]:
            del sys.modules[name]

    yield forget
    forget()


METHOD = "from noisylab.methods.ce import CrossEntropy\n{}\nclass Own(CrossEntropy):\n    name = 'own'\n"
TABLE = "tables: {t: {datasets: [fashion_sample], noises: [clean], methods: [ce, own]}}"


@pytest.mark.parametrize(
    ("plugin", "method", "helper", "statement"),
    [
        ("code/own_method.py", "code/own_method.py", "code/own_helper.py", "import own_helper"),
        ("own_method.py", "own_method.py", "own_outer/__init__.py", "import own_outer.inner.leaf"),
        ("own_package.method", "own_package/method.py", "own_package/helper.py", "from . import helper"),
    ],
)
def test_editing_what_a_plugin_imports_changes_its_key_alone(
    plan_of, tmp_path, forget_plugins, plugin, method, helper, statement
):
    for file in (method, "own_outer/inner/leaf.py"):
        write_file(tmp_path / file, "")
    (tmp_path / method).write_text(METHOD.format(statement))
    keys = []
    for text in ("WEIGHT = 1", "WEIGHT = 1  # a remark", "WEIGHT = 22"):
        (tmp_path / helper).write_text(text)
        forget_plugins()
        keys.append([job.key for job in plan_of(f"plugins: [{plugin}]\n{TABLE}").runs(["t"])])
    assert keys[0] == keys[1]
    assert keys[0][0] == keys[2][0] and keys[0][1] != keys[2][1]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("own_a.py", "x = 1\n1 / 0", "own_a.py, line 2: ZeroDivisionError"),
        ("own_b.py", "def f(:", "SyntaxError.*line 1"),
        ("own_c.py", METHOD.format("").replace("'own'", "'gce'"), "defines the method 'gce'"),
        ("json.py", "", "name of another module"),
        ("own-d.py", "", "a name that Python can import"),
    ],
)
def test_a_broken_plugin_gets_a_message(plan_of, tmp_path, forget_plugins, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(NoisylabError, match=message):
        plan_of(f"plugins: [{name}]")
