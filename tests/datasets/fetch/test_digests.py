import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from miniatures import write

from noisylab.datasets.fetch import digests
from noisylab.datasets.fetch.digests import file_digest, file_digests
from noisylab.errors import NoisylabError


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


@pytest.fixture
def opened(monkeypatch):
    """The files that get hashed. All count as old enough to be cached."""
    paths, measure = [], digests._measure
    monkeypatch.setattr(digests, "SETTLE_NS", 0)
    monkeypatch.setattr(digests, "_measure", lambda path, kind: paths.append(path) or measure(path, kind))
    return paths


def test_only_new_files_are_opened_again(tmp_path, opened):
    names = [write(tmp_path / "data" / str(number), str(number)).name for number in range(600)]
    file_digests(tmp_path / "data", names[:500], tmp_path / "cache")
    file_digests(tmp_path / "data", names[:5], tmp_path / "cache")
    found = file_digests(tmp_path / "data", [*names, "gone", ".", "\0"], tmp_path / "cache")
    assert found == [*map(sha256, names), None, None, None]
    assert len(opened) == 600


def test_a_replacement_of_equal_size_and_time_is_seen(tmp_path, opened):
    path, other = write(tmp_path / "a", "old"), write(tmp_path / "b", "new")
    os.utime(other, ns=(0, path.stat().st_mtime_ns))
    assert file_digest(path, tmp_path / "cache") == sha256("old")
    other.replace(path)
    assert file_digest(path, tmp_path / "cache") == sha256("new")


def test_an_edit_within_one_tick_of_the_clock_is_seen(tmp_path, monkeypatch):
    path = write(tmp_path / "a", "old")
    frozen = path.stat()
    monkeypatch.setattr(digests, "_status", lambda _: frozen)
    monkeypatch.setattr(digests, "time", SimpleNamespace(time_ns=lambda: frozen.st_ctime_ns + 1, monotonic=float))
    assert file_digest(path, tmp_path / "cache") == sha256("old")
    write(path, "new")
    assert file_digest(path, tmp_path / "cache") == sha256("new")


def test_a_damaged_or_unwritable_cache_only_costs_time(tmp_path, opened):
    path = write(tmp_path / "a", "text")
    file_digest(path, tmp_path / "cache")
    [store] = (tmp_path / "cache" / "digests").iterdir()
    write(store, store.read_bytes()[:-1] + b"?")
    assert file_digest(path, tmp_path / "cache") == file_digest(path, cache=path) == sha256("text")
    assert file_digest(path, tmp_path / "cache", "md5") == hashlib.md5(b"text").hexdigest()


def test_writers_at_the_same_time_agree(tmp_path, opened):
    names = [write(tmp_path / str(number), str(number)).name for number in range(200)]
    parts = [names[start::7] for start in range(7)] * 2 + [names]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda part: file_digests(tmp_path, part, tmp_path / "cache"), parts))
    assert found == [list(map(sha256, part)) for part in parts]


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(NoisylabError, match="gone: it does not exist"):
        file_digest(tmp_path / "gone", tmp_path)
