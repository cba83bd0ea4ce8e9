"""On macOS, a process that uses both Faiss and PyTorch crashes."""

import sys

import numpy as np
import pytest

from noisylab.errors import NoisylabError
from noisylab.features import neighbours
from noisylab.utils.new_process import call_in_new_process


def test_a_large_search_gives_the_same_neighbours_in_a_process_that_has_no_torch(monkeypatch, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(neighbours.CELL * neighbours.PROBES + 1, 4)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    expected = neighbours.nearest(vectors, 3)
    monkeypatch.setattr(neighbours, "FAISS_CLASHES_WITH_TORCH", True)
    monkeypatch.setitem(sys.modules, "faiss", None)
    (tmp_path / "torch.py").write_text("raise SystemExit('torch was imported')")
    monkeypatch.syspath_prepend(tmp_path)
    found = neighbours.nearest(vectors, 3)
    np.testing.assert_array_equal(found.rows, expected.rows, strict=True)
    np.testing.assert_array_equal(found.similarity, expected.similarity, strict=True)


def test_a_failure_of_that_process_is_named():
    with pytest.raises(NoisylabError, match=r"the work failed: .*Singular matrix"):
        call_in_new_process("the work", np.linalg.inv, np.zeros((2, 2)))
