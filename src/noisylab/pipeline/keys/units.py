"""The permanent ids of this package's modules, by which keys and stored files name code wherever it has moved since.

An id is the name that a module first had. units.json has a row for each id that has moved or that needs one of these:

module    where it lies now
token     it is a unit, which is a module with all that it imports, and this is its fingerprint for good
plumbing  it moves, checks or reports bytes and cannot change a number. For a package, so do its modules without a row
only_in   the library's imports of it are followed only for this unit, which every job that runs it has
public    the docs show it, so plug-ins import it and it must stay where it is
"""

import json
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from noisylab.utils.files import digest_value

KEY_LENGTH = 16
TABLE = Path(__file__).with_name("units.json")
_LIBRARY = "noisylab."


class Row(TypedDict):
    module: str
    token: NotRequired[str]
    plumbing: NotRequired[bool]
    only_in: NotRequired[str]
    public: NotRequired[bool]


ROWS: dict[str, Row] = json.loads(TABLE.read_bytes())
# Where two modules have been merged, the result goes by the id that has a token.
_IDS = {ROWS[name]["module"]: name for name in sorted(ROWS, key=lambda name: "token" in ROWS[name])}


def in_library(name: str) -> bool:
    return name.startswith(_LIBRARY)


def library_id(name: str) -> str:
    """From a short id such as `jobs.train`. The source spells ids so, to keep them apart from the names of modules."""
    return _LIBRARY + name


def short_id(unit: str) -> str:
    return unit.removeprefix(_LIBRARY)


def id_of(module: str) -> str:
    return _IDS.get(module, module)


def module_of(unit: str) -> str:
    """A plug-in's network or noise is a unit of its own, `MODULE:KIND.NAME`."""
    return ROWS[unit]["module"] if unit in ROWS else unit.partition(":")[0]


def token_of(unit: str) -> str | None:
    return ROWS[unit].get("token") if unit in ROWS else None


def is_plumbing(module: str) -> bool:
    """By its own row, or else by that of the nearest package around it."""
    while module and module not in _IDS:
        module = module.rpartition(".")[0]
    return bool(module) and ROWS[_IDS[module]].get("plumbing", False)


def is_followed(module: str, start: str) -> bool:
    """Whether the library's imports of `module` count in the unit whose module is `start`."""
    only_in = ROWS[_IDS[module]].get("only_in") if module in _IDS else None
    return only_in is None or module_of(only_in) == start


def make_key(value: Any) -> str:
    return digest_value(value)[:KEY_LENGTH]
