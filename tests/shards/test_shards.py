import multiprocessing
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
import webdataset
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from workspaces import wait_for

from noisylab.errors import DamagedError, NoisylabError
from noisylab.shards.manifest import Manifest, write_manifest
from noisylab.shards.read import Images, ShardedSplit
from noisylab.shards.write import Sample, encode_compressed, encode_raw, write_split
from noisylab.training.data.feeds import InputTransform
from noisylab.training.data.streaming import StreamingFeed, crop, fast_crop
from noisylab.utils.files import digest_value, read_json, write_json

COUNT = 103
IMAGES = np.random.default_rng(0).integers(0, 256, (COUNT, 12, 12, 3), dtype=np.uint8)
IMAGES[..., 0] = np.arange(COUNT)[:, None, None]  # The red channel tells which sample an image is.
LABELS = np.arange(COUNT) * 4 // COUNT  # sorted by class


def pack(folder, *, raw=True, workers=1, seen=None):
    def samples(chunk):
        for number in chunk.tolist():
            if seen is not None:
                seen(number)
            image = encode_raw(IMAGES[number]) if raw else encode_compressed(IMAGES[number], lossless=True)
            yield Sample(number, int(LABELS[number]), image, {"origin": f"shoe {number}.0 (red).jpg"})

    write_split(folder, "train", range(COUNT), samples, per_shard=40, workers=workers)
    write_manifest(folder, {"shape": [12, 12, 3] if raw else None})
    return folder


def stream(folder, workers, resize="pillow"):
    split = ShardedSplit(folder)
    transform = InputTransform((0, 0, 0), (1 / 255,) * 3, 8, "resized_crop")
    images = Images(split, None, np.arange(COUNT))
    return StreamingFeed(images, split.labels, transform, torch.device("cpu"), workers, resize)


def pixels(batches):
    return torch.cat([batch.images for batch in batches])


def test_both_readers_give_back_what_was_written(tmp_path):
    split = ShardedSplit(pack(tmp_path))
    np.testing.assert_array_equal(split.array(), IMAGES)
    np.testing.assert_array_equal(split.pixels(57), IMAGES[57])
    assert split.notes(57) == {"origin": "shoe 57.0 (red).jpg"}
    stock = list(webdataset.WebDataset(sorted(map(str, tmp_path.glob("*.tar"))), shardshuffle=False).decode("rgb8"))
    np.testing.assert_array_equal([sample["ppm"] for sample in stock], IMAGES)
    assert [sample["cls"] for sample in stock] == split.labels.tolist() == LABELS.tolist()
    assert stock[2]["json"] == {"origin": "shoe 2.0 (red).jpg"}


def test_the_bytes_depend_on_neither_time_nor_workers(tmp_path, monkeypatch):
    first = Manifest(pack(tmp_path / "first"))
    monkeypatch.setattr("time.time", lambda: 1e9)
    assert Manifest(pack(tmp_path / "second", workers=3)).files == first.files


def test_packing_resumes_and_rewrites_a_shard_that_was_cut(tmp_path):
    def fail_late(number):
        if number == 90:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pack(tmp_path / "broken", seen=fail_late)
    cut = tmp_path / "broken" / "train-00001.tar"
    cut.write_bytes(cut.read_bytes()[:3072])
    again = []
    assert Manifest(pack(tmp_path / "broken", seen=again.append)).files == Manifest(pack(tmp_path / "whole")).files
    assert again == list(range(40, COUNT))


@pytest.mark.parametrize("file", ["train-00001.tar", "train.index.npy", "manifest.json"])
@pytest.mark.parametrize("damage", [lambda data: data[:512], lambda data: data[:600] + b"#" + data[601:], None])
def test_damage_names_the_file_and_never_gives_a_shorter_dataset(tmp_path, file, damage):
    path = pack(tmp_path) / file
    path.unlink() if damage is None else path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(DamagedError, match=file):
        ShardedSplit(tmp_path).array()


@pytest.mark.parametrize("workers", [0, 2])
def test_damage_met_while_streaming_reaches_the_trainer_as_it_is(tmp_path, workers):
    path = pack(tmp_path, raw=False) / "train-00001.tar"
    path.write_bytes(path.read_bytes()[:600] + b"##" + path.read_bytes()[602:])
    with pytest.raises(DamagedError) as caught:
        list(stream(tmp_path, workers).batches(np.array_split(np.arange(COUNT), 5)))
    assert caught.value.path == path


def test_streaming_serves_each_sample_once_and_alike_with_any_workers(tmp_path):
    pack(tmp_path, raw=False)
    steps = np.array_split(np.random.default_rng(0).permutation(COUNT), 7)
    passes = [torch.cat([batch.images for batch in stream(tmp_path, n).batches(steps, (1,))]) for n in (0, 2, 4)]
    assert passes[0][:, 0, 0, 0].round().tolist() == np.concatenate(steps).tolist()
    assert torch.equal(passes[0], passes[1]) and torch.equal(passes[0], passes[2])
    assert not torch.equal(passes[0], torch.cat([batch.images for batch in stream(tmp_path, 0).batches(steps, (2,))]))
    assert pickle.dumps(stream(tmp_path, 0).load)  # Workers are spawned, not forked, on some systems.


def test_the_workers_outlive_whole_abandoned_and_interleaved_passes_and_end_with_the_feed(tmp_path):
    def workers():
        return {child.pid for child in multiprocessing.active_children()} - others

    others = {child.pid for child in multiprocessing.active_children()}
    alone, feed = stream(pack(tmp_path, raw=False), 0), stream(tmp_path, 2)
    first, second = np.array_split(np.arange(COUNT), 9), np.array_split(np.arange(COUNT)[::-1].copy(), 9)
    expected = [pixels(alone.batches(first, (1,))), pixels(alone.batches(second))]
    assert torch.equal(pixels(feed.batches(first, (1,))), expected[0])
    started = workers()
    next(feed.batches(first, (2,)))
    assert torch.equal(pixels(feed.batches(second)), expected[1])
    both = zip(*zip(feed.batches(first, (1,)), feed.batches(second), strict=True), strict=True)
    assert all(map(torch.equal, map(pixels, both), expected))
    assert len(started) == 2 and workers() == started
    del feed
    wait_for(lambda: not workers(), 60)


def test_a_killed_worker_is_named(tmp_path):
    feed, steps = stream(pack(tmp_path, raw=False), 1), np.array_split(np.arange(COUNT), 9)
    others = set(multiprocessing.active_children())
    list(feed.batches(steps))
    (worker,) = set(multiprocessing.active_children()) - others
    worker.kill()
    with pytest.raises(NoisylabError, match="lower `workers`"):
        list(feed.batches(steps))


def test_workers_end_with_a_killed_job():
    program = """
import multiprocessing, os, torch
from noisylab.training.data.workers import Workers
feeds = [Workers(torch.zeros, 2, pin=False) for _ in range(2)]
assert [len(batch) for feed in feeds for batch in feed.map([1, 2])] == [1, 2, 1, 2]
print(len(multiprocessing.active_children()), flush=True)
os.kill(os.getpid(), 9)
"""
    # This returns only when every process that holds the pipe has ended.
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=300)
    assert (done.stdout, done.returncode) == ("4\n", -9)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.tuples(*[st.integers(1, 300)] * 2), st.none() | st.lists(st.floats(0, 0.999), min_size=5, max_size=5))
def test_the_fast_resize_gives_pillows_crop_but_for_rounding(shape, draw):
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8))
    usual, fast = (np.asarray(way(image, 64, "resized_crop", draw), int) for way in (crop, fast_crop))
    assert usual.shape == fast.shape and np.abs(usual - fast).max() <= 1


def test_a_newer_format_is_refused_and_not_taken_for_damage(tmp_path):
    content = read_json(pack(tmp_path) / "manifest.json") | {"format": 2}
    del content["digest"]
    write_json(tmp_path / "manifest.json", content | {"digest": digest_value(content)})
    with pytest.raises(NoisylabError, match="Upgrade noisylab") as caught:
        Manifest(tmp_path)
    assert not isinstance(caught.value, DamagedError)
