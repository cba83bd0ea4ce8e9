import ast

import pytest

from noisylab.pipeline.keys.fingerprints import Code
from noisylab.pipeline.keys.sources import PACKAGE
from noisylab.pipeline.keys.syntax import digest_tree

SOURCE = '''
"""A module."""
class Loss(Base):
    q: float = 0.7
    def value(self, p: float, *, name="é") -> float:
        log(f"{name!r:>{self.width}} is {p:.2f}")
        return (1 - p**self.q) / self.q if p else None
'''


def fingerprint_source(source):
    return digest_tree(ast.parse(source))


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
    return {module.path.relative_to(PACKAGE).as_posix() for module in Code().closure(unit).values()}


def test_a_unit_covers_what_it_imports_and_no_other_method():
    assert {"methods/dyr.py", "methods/common/beta_mixture.py", "methods/common/objectives.py"} <= modules(
        "noisylab.methods.dyr"
    )
    assert "methods/dividemix.py" in modules("noisylab.methods.dividemix_plugins")
    train = modules("noisylab.pipeline.jobs.training.train")
    assert {
        "training/loop.py",
        "training/data/streaming.py",
        "models/backbones/pretrained.py",
        "shards/read.py",
    } <= train
    assert "results/run.py" not in train
    assert {name for name in train if name.startswith("methods/")} == {"methods/contract.py", "methods/sample_table.py"}
    assert not any(
        name.startswith("training/")
        for name in modules("noisylab.pipeline.jobs.data.pack") | modules("noisylab.pipeline.jobs.rendering.render")
    )
