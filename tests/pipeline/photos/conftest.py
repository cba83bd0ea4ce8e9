import pytest
from photo_lab import CLEAN, ISSUES, MODEL, add_photos, copy_of
from workspaces import Lab


@pytest.fixture(scope="session")
def built_photos(tmp_path_factory, backbone_folder):
    """All three targets, built by Snakemake from two chunks, and before there is a decisions file."""
    lab = add_photos(Lab(tmp_path_factory.mktemp("photo_lab") / "a lab", {"chunk_size": 25}), backbone_folder)
    lab.run("git", "init", "--quiet")
    lab.output = lab.run("snakemake", "--cores", "8", ISSUES, CLEAN, MODEL)
    return lab


@pytest.fixture
def lab(built_photos, tmp_path, monkeypatch, own_tables_only):
    lab = copy_of(built_photos, tmp_path)
    monkeypatch.setenv("NOISYLAB_CACHE", lab.env["NOISYLAB_CACHE"])
    return lab


@pytest.fixture
def unbuilt(tmp_path, backbone_folder, monkeypatch, own_tables_only):
    lab = add_photos(Lab(tmp_path / "lab"), backbone_folder)
    monkeypatch.setenv("NOISYLAB_CACHE", lab.env["NOISYLAB_CACHE"])
    return lab
