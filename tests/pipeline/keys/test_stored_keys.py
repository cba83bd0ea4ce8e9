"""Stored keys and shards. Where one changes, an upgrade makes users train their cells again.

If an edit changes no result, keep the keys with `scripts/record_syntax.py`. After a correction, write them anew:

    PYTHONPATH=tests python tests/pipeline/keys/test_stored_keys.py
"""

import io
import json
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from toy import METHODS
from workspaces import Lab

from noisylab.utils.files import digest_file

STORED = Path(__file__).with_name("stored_keys.json")


def keys(folder):
    plan = Lab(folder, {"preset": "paper", "tables": {"t": {"methods": list(METHODS)}}}).plan()
    code = {unit: fingerprint for unit, fingerprint in plan.graph.keyed_code.items() if not unit.endswith(".render")}
    return {"code": code, "runs": {cell.method: cell.runs[0].key for cell in plan.table("t").cells}}


def shards(folder):
    """Corrupted images count by their brightness, since another processor may round a pixel differently."""
    lab = Lab(folder)
    lab.snakemake("data")
    exact = {kind: digest_file(lab.one(f"data/shards/**/{kind}*-*/train-00000.tar")) for kind in ("clean", "labels")}
    with tarfile.open(lab.one("data/shards/**/images0-*/train-00000.tar")) as tar:
        images = {member.name: tar.extractfile(member).read() for member in tar if member.name.endswith(".pgm")}
    brightness = {name: round(float(np.mean(Image.open(io.BytesIO(data)))), 2) for name, data in images.items()}
    return {"digests": exact, "brightness": brightness}


def test_the_keys_are_the_stored_ones(tmp_path):
    stored, found = json.loads(STORED.read_text()), keys(tmp_path)
    assert found["code"] == stored["code"]
    assert found["runs"] == stored["runs"]


def test_the_shards_are_the_stored_ones(tmp_path):
    stored, found = json.loads(STORED.read_text()), shards(tmp_path)
    assert found["digests"] == stored["digests"]
    assert found["brightness"] == pytest.approx(stored["brightness"], abs=0.05)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        STORED.write_text(json.dumps(keys(first) | shards(second), indent=1) + "\n")
