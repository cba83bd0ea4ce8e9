"""Scanning and embedding in chunks. tests/workflow/test_slurm.py runs them on a cluster."""

import hashlib
import shutil

import numpy as np
import pytest
from filelock import FileLock, Timeout
from hypothesis import given
from hypothesis import strategies as st
from photo_fixtures import draw
from photo_lab import ISSUES, MODEL, build_photos_here, embedded, pending, steps
from PIL import Image

from noisylab.audit.scan.cache import open_cache
from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.photos import shared_cache
from noisylab.pipeline.jobs.runner import run_job
from noisylab.pipeline.photos.chunks import split_into_chunks
from noisylab.pipeline.photos.planner import pending_photo_specs
from noisylab.pipeline.plan.pending import WorkspaceState
from noisylab.pipeline.store.locks import Lock
from noisylab.pipeline.store.workspace import Workspace

FOLDERS = st.dictionaries(st.text("abc/", max_size=4), st.integers(0, 60).map(str), max_size=40)


@given(FOLDERS, st.integers(1, 9), st.data())
def test_each_image_is_in_one_chunk_and_finishing_some_leaves_the_others_as_they_were(digests, size, data):
    chunks = split_into_chunks(digests, (), size)
    assert sorted(digest for chunk in chunks for digest in chunk.values()) == sorted(set(digests.values()))
    assert all(0 < len(chunk) <= size and chunk.items() <= digests.items() for chunk in chunks)
    finished = [chunk for chunk in chunks if data.draw(st.booleans())]
    done = {digest for chunk in finished for digest in chunk.values()}
    assert split_into_chunks(digests, done, size) == [chunk for chunk in chunks if chunk not in finished]


def test_a_finished_chunk_is_never_done_again_even_if_a_photo_is_added_before_it(unbuilt):
    lab = unbuilt
    lab.edit({"chunk_size": 15})
    jobs = pending(lab, ISSUES, MODEL)
    assert steps(jobs) == ["setup", "chunk", "chunk", "chunk", "audit", "files", "classifier", "files"]
    assert {job.path for job in jobs[1:4]} <= {*jobs[6].inputs.values()}
    pending_photo_specs(WorkspaceState(plan := lab.plan()), plan.photo_targets)
    for job in jobs[:2]:
        run_job(job, plan.workspace)
    draw("blue", 300).save(lab.root / "photos/secret-blue/0.png")
    left = [path for job in pending(lab, ISSUES) for path in job.options.files]
    assert len(left) == 27 and set(left).isdisjoint(jobs[1].options.files)
    assert build_photos_here(lab, ISSUES) == ["setup", "chunk", "chunk", "audit", "files"]
    assert embedded(lab) == 42

    (lab.root.parent / "cache/photos.sqlite").unlink()
    draw("blue", 301).save(lab.root / "photos/secret-blue/1.png")
    assert sum(len(job.options.files) for job in pending(lab, ISSUES)) == 43


def test_chunks_of_16_bit_images_use_the_range_of_the_whole_dataset(unbuilt):
    lab = unbuilt
    shutil.rmtree(lab.root / "photos")
    for name, factor in (("dark", 7), ("bright", 15)):
        (lab.root / "photos" / name).mkdir(parents=True)
        for number in range(8):
            values = np.asarray(draw("red", 20 * factor + number).convert("L"), np.uint16) * factor
            Image.fromarray(values).save(lab.root / "photos" / name / f"{number}.png")
    (lab.root / "photos/dark/broken.png").write_bytes(b"not an image")
    lab.edit({"chunk_size": 9})
    assert steps(pending(lab, ISSUES)).count("chunk") == 2
    build_photos_here(lab, ISSUES)
    assert embedded(lab) == 16 and "computed the features of 0 photos" in lab.logs()
    assert "dark/broken.png" in (lab.root / "audits/mine/rejected.csv").read_text()


def test_a_chunk_has_the_database_open_only_while_it_holds_the_locks(tmp_path, monkeypatch):
    workspace, folder, digest = Workspace(tmp_path, tmp_path), tmp_path / "cache", hashlib.sha256().hexdigest()
    locks, opened = [FileLock(place / shared_cache.LOCK, timeout=0) for place in (workspace.state, folder)], []

    def open_if_locked(place):
        for lock in locks:
            with pytest.raises(Timeout):
                lock.acquire()
        opened.append(place)
        return open_cache(place)

    monkeypatch.setattr(shared_cache, "open_cache", open_if_locked)
    cache = shared_cache.CacheInTurns(workspace, folder)
    assert cache.missing("kind", [digest]) == {digest}
    cache.put([("kind", digest, b"value")])
    assert cache.missing("kind", [digest]) == set() and opened == [folder] * 3
    with locks[0], locks[1], open_cache(folder) as plain:
        assert plain.get("kind", digest) == b"value"


def test_a_backbone_given_by_name_is_fetched_before_the_audit_and_held_to_the_lock(unbuilt, monkeypatch):
    lab = unbuilt
    monkeypatch.setattr("noisylab.models.backbones.hub.download", lambda *_: lab.root / "backbone")
    lab.edit({"datasets": {"mine": {"backbone": "owner/tiny"}}})
    assert build_photos_here(lab, ISSUES) == ["setup", "audit", "files"]
    lock = Lock(lab.root / "data.lock")
    assert "weights of owner/tiny" in lock.entries()
    lock.update({"weights of owner/tiny": {"digest": "that of another machine"}})
    draw("blue", 300).save(lab.root / "photos/secret-blue/0.png")
    assert steps(pending(lab, ISSUES)) == ["audit", "files"]
    with pytest.raises(NoisylabError, match="fetched weights of owner/tiny are not the ones in"):
        build_photos_here(lab, ISSUES)
