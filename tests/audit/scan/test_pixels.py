"""The photo commands on 16-bit images, and what their cache may reuse and show."""

import io
import json
import os
import re
import shutil
import sqlite3
import stat
from contextlib import closing

import numpy as np
import pytest
from exported_files import finished_run
from picture_files import png16, profile
from PIL import Image

from noisylab.audit.api import audit, export, predict, train
from noisylab.audit.inputs import Inputs
from noisylab.audit.review.pictures import thumbnail
from noisylab.audit.scan import cache_keys as kinds
from noisylab.audit.scan.cache import open_cache
from noisylab.audit.scan.scanner import open_scanner
from noisylab.datasets.source import Reading
from noisylab.errors import NoisylabError
from noisylab.features import precision
from noisylab.features.journal import Journal
from noisylab.migrations.model_decoding import decode_for_model
from noisylab.pipeline.commands.init import SOURCE
from noisylab.pipeline.keys import sources
from noisylab.pipeline.keys.corrections import CORRECTIONS, Correction
from noisylab.pipeline.keys.roots import Root
from noisylab.utils.progress import Reporter


def texture(high, seed):
    """The same kind of picture at any brightness, so that only a common scale tells the classes apart."""
    coarse = Image.fromarray(np.random.default_rng(seed).random((6, 6), np.float32))
    return png16((np.asarray(coarse.resize((32, 32), Image.Resampling.BILINEAR)) * high).round())


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    root = tmp_path_factory.mktemp("scans")
    for seed, (folder, high) in enumerate([("train/dim", 1_020), ("train/bright", 4_090)] * 12):
        (root / folder).mkdir(parents=True, exist_ok=True)
        (root / folder / f"{seed}.png").write_bytes(texture(high, seed))
    (root / "test/bright").mkdir(parents=True)
    for seed in (100, 101, 102):
        (root / f"test/bright/{seed}.png").write_bytes(texture(6_000, seed))  # Fitted too, these would widen the range.
    return root


def test_a_model_keeps_the_range_of_its_training_images(scans, tiny, tmp_path, capsys):
    options = tiny | {"method": "ce", "compare": False, "epochs": 10}
    train(scans, tmp_path / "model", **options | {"quiet": False})
    assert "scaled from 0 (black) to 4095 (white)" in capsys.readouterr().err
    stored = json.loads((tmp_path / "model/model.json").read_text())["preprocessing"]["value_range"]
    assert (stored["low"], stored["high"]) == (0, 4_095)
    for name, high in (("dim", 1_020), ("bright", 4_090)):  # Alone, each would be fitted to the same brightness.
        (tmp_path / "new.png").write_bytes(texture(high, 200))
        assert predict(tmp_path / "model", tmp_path / "new.png", quiet=True).rows[0].label == name
    [row] = predict(tmp_path / "model", tmp_path / "new.png", value_range=(0, 16_383), quiet=True).rows
    assert row.label == "dim"
    train(scans, tmp_path / "model", **options, value_range=(-100, 5_000))
    assert json.loads((tmp_path / "model/model.json").read_text())["preprocessing"]["value_range"]["low"] == -100


def test_an_audit_shows_and_caches_by_the_range(scans, tiny, tmp_path):
    options = tiny | {"cache": tmp_path / "cache"}
    first, again, other = (
        audit(scans, tmp_path / "out", **options, value_range=one) for one in (None, (0, 4_095), (0, 1_023))
    )
    assert (first.computed, again.computed, other.computed) == (27, 0, 27)
    for value_range, brightest in ((None, 64), ((0, 2_040), 128)):
        inputs = inputs_for(scans, options, reading=Reading(value_range=value_range))
        with open_scanner(inputs, Reporter(quiet=True)) as scanner:
            digests, _ = scanner.scan(["train/dim/0.png", "train/bright/1.png"])
            place = {digests["train/dim/0.png"]: "train/dim/0.png"}
            [shown] = scanner.derive("", "thumbnail/1", place, thumbnail).values()
        assert np.asarray(Image.open(io.BytesIO(shown))).max() == pytest.approx(brightest, rel=0.15)


@pytest.mark.slow
def test_the_range_goes_from_params_through_a_run_into_its_onnx_file(scans, tmp_path, monkeypatch):
    mine = {"kind": "folder", "path": str(scans), "image_size": 16, "value_range": [-100, 5_000]}
    table = {"t": {"datasets": ["mine"], "noises": ["clean"]}}
    _, run = finished_run(
        tmp_path, {"datasets": {"mine": mine}, "recipes": {"cycle": {"validation": 0}}, "tables": table}
    )
    export(run, tmp_path / "model", quiet=True)
    rows = predict(tmp_path / "model", scans / "train", quiet=True).rows
    assert [row.confidence for row in rows] == pytest.approx(np.load(run / "scores.npz")["max_confidence"], abs=2e-3)
    export(tmp_path / "model", tmp_path / "model.onnx", quiet=True)
    shutil.copy(scans / "train" / rows[0].path, tmp_path / "scan.png")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (SOURCE / "docs/images.md").read_text(), re.S)[1], example := {})
    assert (example["low"], example["high"], example["label"]) == (-100, 5_000, rows[0].label)
    assert example["confidence"] == pytest.approx(rows[0].confidence, abs=0.02)


def test_earlier_models_see_what_they_were_trained_on():
    file = png16(np.array([[0, 1_023]]))
    assert [decode_for_model(file, version, None, None).max() for version in (1, 2)] == [4, 255]


def inputs_for(root, options, **others):
    named = (options.get(name) for name in ("backbone", "weights", "image_size", "cache"))
    return Inputs(root, None, None, *named, **others)


@pytest.fixture
def scan(tiny, kit, tmp_path):
    """Scans two photos, and gives the scanner."""
    kit.fill(tmp_path / "photos", {"red": 2})

    def scan(**options):
        kinds.code_version.cache_clear()
        inputs = inputs_for(tmp_path / "photos", tiny | {"cache": tmp_path / "cache"} | options)
        with open_scanner(inputs, Reporter(quiet=True)) as scanner:
            digests, _ = scanner.scan(["red/00.png", "red/01.png"])
            scanner.found, scanner.changes = scanner.features(list(digests.values())), scanner.reader.changes()
        return scanner

    yield scan
    kinds.code_version.cache_clear()


def test_an_old_cache_serves_all_but_the_photos_whose_pixels_change(scan, kit, tmp_path):
    assert scan().changes == []
    kit.draw("red", 1).save(tmp_path / "photos/red/01.png", icc_profile=profile(1))
    first = scan()
    with closing(sqlite3.connect(tmp_path / "cache/photos.sqlite")) as connection, connection:
        kept = first.backbone.kind, "measures/2/448", "miniature/2/448"  # As 0.2.0 named them, by digest alone.
        connection.execute("DELETE FROM records WHERE kind NOT IN (?, ?, ?)", kept)
        connection.execute("UPDATE records SET digest = substr(digest, 1, 64)")
    second = scan()
    assert second.computed == 1 and second.changes and (second.found == first.found).all()


def test_the_cache_follows_edits_and_corrections(scan, tmp_path, monkeypatch):
    copy = shutil.copytree(sources.PACKAGE, tmp_path / "src/noisylab", ignore=shutil.ignore_patterns("*.npz", "*.pyc"))
    monkeypatch.setattr(sources, "_LIBRARY", Root(copy.parent, "noisylab"))
    assert scan().computed == 2
    for module, line, computed in (
        ("datasets/images/decoder.py", "# A remark.", 0),
        ("methods/gce.py", "EDITED = 1", 0),
        ("datasets/images/bit_depths.py", "EDITED = 1", 2),
        ("features/transformer.py", "EDITED = 1", 2),
        ("audit/scores/measures.py", "EDITED = 1", 2),
        ("audit/scan/scanner.py", "EDITED = 1", 2),
    ):
        (copy / module).write_text(f"{(copy / module).read_text()}\n{line}\n")
        assert scan().computed == computed, module
    monkeypatch.setitem(CORRECTIONS, "fault", Correction("It was wrong.", "features.extractor"))
    assert scan().computed == 2


def test_features_of_another_precision_are_not_reused(scan, backbone_folder, monkeypatch):
    def on(*flags):
        monkeypatch.setattr(precision, "cpu_flags", lambda: frozenset(flags))
        return scan(backbone=str(backbone_folder), weights=None, image_size=None)

    if not precision.has_onednn():
        pytest.skip("needs a processor that runs int8")
    exact, seven_bits, eight_bits, again = on(), on("avx2"), on("avx2", "avx_vnni"), on()
    assert [one.computed for one in (exact, seven_bits, eight_bits, again)] == [2, 2, 2, 0]
    assert (again.found == exact.found).all() and (seven_bits.found != exact.found).any()
    assert exact.backbone.kind == seven_bits.backbone.kind  # So a model's key is the same on every machine.


def open_to_others(folder):
    return [path.name for path in folder.iterdir() if stat.S_IMODE(path.stat().st_mode) & 0o077]


def test_no_other_user_can_read_the_cache(scan, tmp_path):
    before = os.umask(0)
    try:
        (cache := tmp_path / "cache").mkdir()
        scan()
        assert open_to_others(cache) == []
        (cache / "photos.sqlite-journal").touch()
        (cache / "notes.txt").touch()
        for path in cache.iterdir():
            path.chmod(0o777)
        with open_cache(cache) as opened:
            opened._connection.execute("INSERT INTO records VALUES ('a', 'b', 'c')")
            assert (cache / "photos.sqlite-journal").stat().st_size and open_to_others(cache) == ["notes.txt"]
        (tmp_path / "features/old").mkdir(parents=True)
        Journal(tmp_path / "features/old"), Journal(tmp_path / "features/new")
        assert open_to_others(tmp_path / "features") == []
    finally:
        os.umask(before)


def test_a_cache_that_cannot_be_closed_is_refused(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    (tmp_path / "photos.sqlite").touch()
    (tmp_path / "photos.sqlite").chmod(0o666)
    monkeypatch.setattr(type(tmp_path), "chmod", refuse)
    with pytest.raises(NoisylabError, match=r"other users can read .*photos\.sqlite.*--cache"), open_cache(tmp_path):
        pass
