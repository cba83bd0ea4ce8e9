"""How a plug-in's fingerprint names the library modules that it imports. Users' keys hold this, so it never changes.

Release 0.1.0 hashed the syntax of those modules, and later releases keep its result. plugin_keys.json has:

modules   the hash and the imports that a module had in 0.1.0, for those that a plug-in can reach
loop      the modules of 0.1.0's training job, which were left out since every run has that unit too
plumbing  the modules and packages that 0.1.0 and 0.2.0 left out of every key
"""

from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import Any

from noisylab.utils.files import read_json


@cache
def _frozen() -> dict[str, Any]:
    return dict(read_json(Path(__file__).with_suffix(".json")))


def library_part(imported: Collection[str], is_module: Callable[[str], bool]) -> dict[str, str]:
    """`imported` has the permanent ids that the plug-in imports. A module that is newer than 0.1.0 counts by its id."""
    frozen, hashes, pending = _frozen(), {}, list(imported)
    while pending:
        if (name := pending.pop()) in frozen["modules"] and name not in hashes:
            hashes[name], imports = frozen["modules"][name]
            pending += imports
    plumbing = tuple(f"{name}." for name in frozen["plumbing"])
    newer = (name for name in imported if name not in frozen["loop"] and not f"{name}.".startswith(plumbing))
    return dict.fromkeys(filter(is_module, newer), "") | hashes
