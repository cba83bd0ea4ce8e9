"""What stands for a unit of code in a key: its token, and whatever has been edited since it was shipped."""

from collections.abc import Mapping
from functools import cache

from noisylab.migrations.plugin_keys import library_part
from noisylab.pipeline.keys.sources import PACKAGE, Module, Sources, library_file, package_files
from noisylab.pipeline.keys.syntax import digests_without_captions
from noisylab.pipeline.keys.units import ROWS, TABLE, id_of, in_library, library_id, make_key, module_of, token_of
from noisylab.utils.files import digest_file, read_json

RECORD = TABLE.with_name("syntax.json")
"""The hash of each module as it is shipped, by id. `scripts/record_syntax.py` writes it."""


@cache
def shipped_syntax() -> dict[str, str]:
    return dict(read_json(RECORD))


def present_syntax() -> dict[str, str]:
    """What the record must hold: the modules that a unit reaches, or a plug-in through the public ones."""
    sources, starts = Sources(), [row["module"] for row in ROWS.values() if "token" in row or "public" in row]
    modules = {name: module for start in starts for name, module in sources.closure(start).items()}
    return dict(sorted((id_of(name), module.syntax.digest) for name, module in modules.items()))


def edits(modules: Mapping[str, Module]) -> dict[str, str]:
    """The hashes, by id, of those library modules that are not as they were shipped."""
    digests = {id_of(name): module.syntax.digest for name, module in modules.items()}
    return {name: digest for name, digest in digests.items() if shipped_syntax().get(name) != digest}


class Code(Sources):
    def _modules(self, unit: str) -> dict[str, Module]:
        """A method's unit leaves out the loop's modules, since every run has that unit too."""
        is_method = unit.startswith(library_id("methods.")) or not in_library(unit)
        shared = self.closure(module_of(library_id("jobs.train"))) if is_method else {}
        modules = self.closure_of_part(module_of(unit), unit.partition(":")[2])
        return {name: module for name, module in modules.items() if name not in shared}

    def fingerprint(self, unit: str, *, captions: bool = True) -> str:
        """The unit's token for as long as its modules are the shipped ones. Any edit to them gives another."""
        modules = self._modules(unit)
        if unit == library_id("jobs.render"):
            digests = {id_of(name): module.syntax.digest for name, module in modules.items()}
            others = [path for path in package_files("results") if path.suffix != ".py"]
            return make_key(digests | {path.relative_to(PACKAGE).as_posix(): digest_file(path) for path in others})
        if not (token := token_of(unit)):
            own = {name: one for name, one in modules.items() if name == module_of(unit) or not in_library(name)}
            token = _by_syntax(own, module_of(unit), captions)
            modules = {name: module for name, module in modules.items() if name not in own}
        return make_key([token, edited]) if (edited := edits(modules)) else token


def _by_syntax(own: dict[str, Module], start: str, captions: bool) -> str:
    """Takes the token's place for a plug-in, or for a unit that is new in the library."""
    digests = {name: module.syntax.digest for name, module in own.items()}
    if not captions:
        digests |= digests_without_captions({name: (module.path, module.part) for name, module in own.items()})
    # By name, since it matters which helper holds what. The unit's own name does not.
    parts = {"" if name == start else name: digest for name, digest in digests.items()}
    imported = {name for module in own.values() for name in module.syntax.imported_ids if in_library(name)}
    return make_key(parts | library_part(imported, lambda name: library_file(module_of(name)) is not None))
