"""A command's files are replaced all together, or not at all."""

import errno
import itertools
import resource
from contextlib import contextmanager
from pathlib import Path

import pytest

from noisylab.audit.api import audit, predict, train
from noisylab.errors import NoisylabError
from noisylab.utils.files import write_files


def contents(folder):
    """With any scratch files, and without the lock, the receipt, .gitignore and what a run keeps in order to resume."""
    assert not list(folder.glob(".checkpoints/*.part"))
    files = (path for path in folder.iterdir() if not path.name.startswith((".noisylab-", ".checkpoints", ".git")))
    return {path.name: path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def model(easy, tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    train(easy.root, folder, **tiny, head_only=True, epochs=1, method="gce")
    return folder


@pytest.fixture(params=["audit", "train", "predict"])
def command(request, model, photos, tiny, tmp_path):
    """Gives the command, its folder with an earlier output, and the new output, in which every file differs."""
    run = {
        "audit": lambda out: audit(photos, out, **tiny),
        "train": lambda out: train(photos, out, **tiny, head_only=True, epochs=1, method="gce"),
        "predict": lambda out: predict(model, photos, out / "p.csv", quiet=True),
    }[request.param]
    (photos / "red/empty.jpg").touch()
    run(out := tmp_path / "out")
    (photos / "red/00.png").write_bytes(b"")
    earlier = out.rename(tmp_path / "earlier")  # The page names its own folder.
    run(out)
    new = contents(out.rename(tmp_path / "new"))
    earlier.rename(out)
    assert new.keys() == contents(out).keys() and not new.items() & contents(out).items()
    return run, out, new


@contextmanager
def failing(step, folder, error):
    """The write or rename of that number in `folder` fails: a write halfway, and Ctrl-C just after a rename."""
    steps, write, replace = itertools.count(), Path.write_bytes, Path.replace

    def write_bytes(path, content):
        if path.parent == folder and next(steps) == step:
            write(path, content[: len(content) // 2])
            raise error
        return write(path, content)

    def rename(path, target):
        due = path.parent == folder and next(steps) == step
        if not due or isinstance(error, KeyboardInterrupt):
            replace(path, target)
        if due:
            raise error

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_bytes)
        patch.setattr(Path, "replace", rename)
        yield


@pytest.mark.slow
def test_a_failure_at_any_step_leaves_the_earlier_output(command):
    run, out, new = command
    before = contents(out)
    # Each file is written, and takes its place after the earlier one has made way. The receipt needs two steps.
    steps = 3 * len(new) + 2
    for step in range(steps):
        error = OSError(errno.ENOSPC, "No space left on device")
        with (
            failing(step, out, error),
            pytest.raises(NoisylabError, match=rf"cannot write {out}/\.?\w+[-.]\w.*No space left"),
        ):
            run(out)
        assert contents(out) == before
        with failing(step, out, KeyboardInterrupt()), pytest.raises(KeyboardInterrupt):
            run(out)
        assert contents(out) == before
    with failing(steps, out, KeyboardInterrupt()):
        run(out)
    assert contents(out) == new


def test_the_systems_limit_on_a_files_size_leaves_the_earlier_output(command):
    run, out, new = command
    before, limits = contents(out), resource.getrlimit(resource.RLIMIT_FSIZE)
    largest = max(new, key=lambda name: len(new[name]))
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(new[largest]) - 1, limits[1]))
    try:
        with pytest.raises(NoisylabError, match=f"cannot write {out / largest}: File too large"):
            run(out)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(out) == before


def test_a_folder_in_a_files_place_is_named_and_kept(tmp_path):
    (tmp_path / "a").write_text("old")
    (tmp_path / "c/mine").mkdir(parents=True)
    with pytest.raises(NoisylabError, match=r"cannot write .*c: Is a directory"):
        write_files(tmp_path, dict.fromkeys("abc", "new"))
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a", "c", "mine"]
    assert (tmp_path / "a").read_text() == "old"
