"""The release comparison lets a run gain its test predictions, and nothing else."""

import pytest
from release_comparison.artefacts import Artefact
from release_comparison.comparing import _changed_files


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ({}, {"predictions.npz": "a"}, []),
        ({}, {"other.npz": "a"}, ["other.npz"]),
        ({"predictions.npz": "a"}, {"predictions.npz": "b"}, ["predictions.npz"]),
        ({"predictions.npz": "a"}, {}, ["predictions.npz"]),
    ],
)
def test_only_a_listed_file_may_be_new(old, new, changed):
    assert _changed_files(Artefact("train", "run", {}, old), Artefact("train", "run", {}, new)) == changed
