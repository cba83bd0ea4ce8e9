"""Opening the audit.json of release 0.2.0, which has format 1."""

from pathlib import Path
from typing import Any

from noisylab.errors import DamagedError


def upgraded(stored: dict[str, Any], file: Path) -> dict[str, Any]:
    """The fields of format 2. That release let every flagged photo leave, so each flag counts as certain."""
    try:
        return stored | {
            "inputs": _by_role(stored["inputs"], bool(stored["decisions"])),
            "reading": None,
            "photos": [[*photo, bool(photo[4]), bool(photo[5])] for photo in stored["photos"]],
            "decisions": {"photos": stored["decisions"]},
            "unreadable": {},
        }
    except (IndexError, KeyError, TypeError) as error:
        raise DamagedError(file, "it lacks a part of an audit's record") from error


def _by_role(inputs: list[str], has_decisions: bool) -> dict[str, list[str]]:
    """Format 1 lists those of the labels, the decisions and the weights that were given, in this order.

    It has them as absolute paths, and may then repeat them relative to the audit.
    """
    count = sum(Path(one).is_absolute() for one in inputs)
    files, roles = [inputs[at::count] for at in range(count)], {}
    if files and Path(files[-1][0]).suffix in (".safetensors", ".pt", ".pth", ".bin", ".ckpt"):
        roles["weights"] = files.pop()
    if files and (has_decisions or len(files) > 1):
        roles["decisions"] = files.pop()
    return roles | ({"labels": files[0]} if files else {})
