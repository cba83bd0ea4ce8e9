"""Units of code and their fingerprints. A unit is a module with all that it imports, under a name that never changes.

tokens.json         each released unit's fingerprint, for good
syntax.json         the hash of each module as it is shipped; `scripts/record_syntax.py` writes it
first_release.json  the hash and the imports of each module of 0.1.0, of which plug-ins' fingerprints are made
"""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from noisylab.files import digest_file, digest_value, read_json
from noisylab.keys.roots import Root
from noisylab.keys.sources import PACKAGE, Module, Sources, package_files
from noisylab.keys.syntax import digests_without_captions

KEY_LENGTH = 16
TRAINING, RENDERING = "noisylab.jobs.train", "noisylab.jobs.render"
JOB_UNITS = {
    kind: f"noisylab.jobs.{kind}" for kind in ("download", "backbone", "pack", "corrupt", "relabel", "features")
}
JOB_UNITS |= {"train": TRAINING, "render": RENDERING}
EVALUATION = "noisylab.jobs.evaluate"
"""Does the job of a run that has corrupted test sets."""
JOB_UNITS |= {"corrupt_tests": "noisylab.jobs.corrupt_tests", "evaluate": EVALUATION}
HUMAN_LABELS, PHOTO_TRAINING = "noisylab.datasets.human", "noisylab.audit.model.training"
OPEN_SET = "noisylab.jobs.open_set"
MOVED = {"noisylab.jobs.relabel": "noisylab.jobs.label_noise", PHOTO_TRAINING: "noisylab.audit.training"}
"""The present module of each unit that no longer lies where its name says."""


@cache
def recorded(name: str) -> dict[str, Any]:
    return dict(read_json(PACKAGE / "keys" / f"{name}.json"))


def module_of(unit: str) -> str:
    """A plug-in's network or noise is a unit of its own, `MODULE:KIND.NAME`."""
    return MOVED.get(unit, unit).partition(":")[0]


def in_library(module: str) -> bool:
    return module.startswith("noisylab.")


def make_key(value: Any) -> str:
    return digest_value(value)[:KEY_LENGTH]


def _in_first_release(names: Iterable[str]) -> dict[str, str]:
    """The hashes that these modules, and all that they imported, had in 0.1.0."""
    modules, found, due = recorded("first_release"), {}, list(names)
    while due:
        if (name := due.pop()) in modules and name not in found:
            found[name], imports = modules[name]
            due += imports
    return found


class Code(Sources):
    def __init__(self, roots: Sequence[Root] = ()) -> None:
        super().__init__(roots)
        self._shipped: dict[str, str] = recorded("syntax")

    def _modules(self, unit: str) -> dict[str, Module]:
        """A method's unit leaves out the loop's modules, since every run has that unit too."""
        is_method = unit.startswith("noisylab.methods.") or not in_library(unit)
        shared = self.closure(module_of(TRAINING)) if is_method else {}
        modules = self.closure_of_part(module_of(unit), unit.partition(":")[2])
        return {name: module for name, module in modules.items() if name not in shared}

    def fingerprint(self, unit: str, *, captions: bool = True) -> str:
        """The unit's token for as long as its modules are the shipped ones. Any edit to them gives another."""
        modules = self._modules(unit)
        digests = {name: module.syntax.digest for name, module in modules.items()}
        if unit == RENDERING:
            others = [path for path in package_files("results") if path.suffix != ".py"]
            return make_key(digests | {path.relative_to(PACKAGE).as_posix(): digest_file(path) for path in others})
        token = recorded("tokens").get(unit)
        own = {} if token else {name: module for name, module in modules.items() if self._is_own(name, unit)}
        if not captions:
            digests |= digests_without_captions({name: (module.path, module.part) for name, module in own.items()})
        if token is None:
            # By name, since it matters which helper holds what. The unit's own name does not.
            parts = {"" if name == module_of(unit) else name: digests[name] for name in own}
            token = make_key(parts | self._library_part(own))
        edited = {
            name: digest for name, digest in digests.items() if name not in own and self._shipped.get(name) != digest
        }
        return make_key([token, edited]) if edited else token

    def _is_own(self, name: str, unit: str) -> bool:
        """Whether a module of a unit with no token counts by its text. In the library, all that 0.1.0 lacked do."""
        return not in_library(name) or (in_library(unit) and name not in recorded("first_release"))

    @staticmethod
    def _library_part(own: dict[str, Module]) -> dict[str, str]:
        """What `own` imports from the library, in a form that no later release changes."""
        imported = {name for module in own.values() for name in module.syntax.imports} - own.keys()
        first, shared = _in_first_release(imported), _in_first_release([TRAINING])
        later = {name: "" for name in imported - first.keys() if name in recorded("syntax")}
        return {name: digest for name, digest in first.items() if name not in shared} | later
