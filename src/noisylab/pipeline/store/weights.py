"""The header of a run's weights. Runs are pushed, so a private dataset's class names stay behind in private/."""

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from noisylab.errors import DamagedError
from noisylab.pipeline.store import artefacts
from noisylab.pipeline.store.artefacts import SELECTED_WEIGHTS, WEIGHTS
from noisylab.pipeline.store.workspace import PRIVATE, SHARDS, Workspace
from noisylab.shards.manifest import Manifest, write_manifest
from noisylab.utils.files import check_format, read_versioned, replacing, write_json

FORMAT = 2
"""Of a header that has `class_count` in place of `classes`. One with the names still has format 1."""
NAMES_FORMAT = 1
ENTRY = "noisylab"
_LENGTH_BYTES = 8


def _read_header(file: BinaryIO) -> dict[str, Any]:
    return dict(json.loads(file.read(int.from_bytes(file.read(_LENGTH_BYTES), "little"))))


def read_facts(path: Path) -> dict[str, Any]:
    """What noisylab wrote into the header of this safetensors file."""
    try:
        with path.open("rb") as file:
            facts = dict(json.loads(_read_header(file)["__metadata__"][ENTRY]))
    except (ValueError, KeyError, TypeError, MemoryError, OverflowError):
        raise DamagedError(path, "its header cannot be read") from None
    check_format(path, facts.get("format"), FORMAT)
    return facts


def without_names(facts: Mapping[str, Any]) -> dict[str, Any]:
    others = {name: value for name, value in facts.items() if name != "classes"}
    return others | {"format": FORMAT, "class_count": len(facts["classes"])}


def _within_area(shards: str) -> str:
    """DATASET/clean-KEY. Shards move between data/shards/ and private/ when `share` changes, and keep this part."""
    return "/".join(shards.split("/")[-2:])


def _names_file(workspace: Workspace, shards: str) -> Path:
    return workspace.home / PRIVATE / f"{_within_area(shards)}.classes.json"


def keep_names(workspace: Workspace, shards: str, classes: list[str]) -> None:
    """Store the class names of the clean `shards` beside them, so that a run's names outlast its shards."""
    workspace.restrict_access(PRIVATE)
    write_json(_names_file(workspace, shards), {"format": NAMES_FORMAT, "classes": classes})


def find_names(workspace: Workspace, shards: str) -> list[str] | None:
    """The class names of the clean `shards`, if this workspace has the names or the shards."""
    with suppress(DamagedError):
        return list(read_versioned(_names_file(workspace, shards), NAMES_FORMAT)["classes"])
    for area in (PRIVATE, SHARDS):
        with suppress(DamagedError):
            return list(Manifest(workspace.root / area / _within_area(shards)).facts["classes"])
    return None


def _replace_facts(path: Path, facts: Mapping[str, Any]) -> None:
    """The tensors are copied byte for byte."""
    with path.open("rb") as old, replacing(path) as scratch, scratch.open("wb") as new:
        header = _read_header(old) | {"__metadata__": {ENTRY: json.dumps(facts)}}
        text = json.dumps(header, separators=(",", ":")).encode()
        text += b" " * (-len(text) % _LENGTH_BYTES)  # safetensors aligns the tensors
        new.write(len(text).to_bytes(_LENGTH_BYTES, "little") + text)
        shutil.copyfileobj(old, new)


def withdraw_names(workspace: Workspace, path: str, shards: str) -> bool:
    """Take the class names out of both copies of the run at `path`. True if either had them.

    A damaged copy is left alone, since a new manifest would make it pass for a whole one.
    """
    changed = False
    for folder in (workspace.root / path, artefacts.kept_copy(workspace, path)):
        with suppress(DamagedError, FileNotFoundError):
            if "classes" in read_facts(folder / WEIGHTS):
                with artefacts.lock(workspace, path):
                    _withdraw_names_from(folder, workspace, path, shards)
                changed = True
    return changed


def _withdraw_names_from(folder: Path, workspace: Workspace, path: str, shards: str) -> None:
    manifest, staged = Manifest(folder), workspace.work(path) / "nameless"
    manifest.verify()
    artefacts.discard(staged)
    staged.mkdir()
    for name in manifest.files:
        artefacts.copy_file(str(folder / name), str(staged / name))
        if name in (WEIGHTS, SELECTED_WEIGHTS) and "classes" in (facts := read_facts(staged / name)):
            keep_names(workspace, shards, facts["classes"])
            _replace_facts(staged / name, without_names(facts))
    write_manifest(staged, {name: value for name, value in manifest.facts.items() if name != "files"})
    artefacts.move(staged, folder)
