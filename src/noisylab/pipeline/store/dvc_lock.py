"""What dvc.lock says of runs/ and data/shards/, and what noisylab has deleted from them on purpose."""

from contextlib import suppress

from ruamel.yaml import YAML, YAMLError

from noisylab.pipeline.store.locks import Lock
from noisylab.pipeline.store.workspace import RUNS, SHARDS, Workspace


def locked_outputs(workspace: Workspace) -> dict[str, str]:
    """DVC's hash of each of the two folders, unless dvc.lock lists no file in it."""
    with suppress(OSError, YAMLError, AttributeError, KeyError, TypeError):  # DVC itself reports a broken lock.
        stages = YAML(typ="safe").load(workspace.root / "dvc.lock")["stages"].values()
        outputs = (out for stage in stages for out in stage.get("outs", []))
        return {out["path"]: out["md5"] for out in outputs if out["path"] in (SHARDS, RUNS) and out.get("nfiles")}
    return {}


def _deletions(workspace: Workspace) -> Lock:
    return Lock(workspace.state / "deleted.json")


def note_deleted(workspace: Workspace, *paths: str) -> None:
    """The note holds for the present dvc.lock only. If a later one lists the path, somebody has made it again."""
    locked = locked_outputs(workspace).items()
    notes = {md5: {path: True for path in paths if path.startswith(f"{output}/")} for output, md5 in locked}
    _deletions(workspace).update({md5: deleted for md5, deleted in notes.items() if deleted})


def deleted_on_purpose(workspace: Workspace) -> list[str]:
    notes = _deletions(workspace).entries()
    return [path for md5 in locked_outputs(workspace).values() for path in notes.get(md5, {})]
