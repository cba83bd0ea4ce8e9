"""What stands for the photo commands' code in a photo target's key.

Like the code that renders tables, it counts by its syntax and not by a token, so any change to it makes the target
again. That is cheap: features stay in the cache, and `train` keeps a model whose own key has not changed.
"""

from collections.abc import Iterable
from contextlib import suppress

from noisylab.errors import NoisylabError
from noisylab.pipeline.keys.sources import PACKAGE, Sources, package_digest, package_files
from noisylab.pipeline.keys.units import ROWS, id_of, library_id, make_key, module_of
from noisylab.pipeline.store.workspace import Workspace
from noisylab.utils.files import digest_file, read_json, write_json


def _syntax(sources: Sources, units: Iterable[str]) -> dict[str, str]:
    return {id_of(name): one.syntax.digest for unit in units for name, one in sources.closure(module_of(unit)).items()}


def code_digests(workspace: Workspace) -> dict[str, str]:
    """The digest for each step. Parsing the modules takes seconds, so the result is kept until the package changes."""
    memory = workspace.cache / "photo_code" / f"{package_digest()}.json"
    with suppress(NoisylabError):
        return dict(read_json(memory))
    sources = Sources()
    methods = [unit for unit, row in ROWS.items() if unit.startswith(library_id("methods.")) and "token" in row]
    assets = (path for path in package_files("audit") if path.suffix != ".py")
    page = {path.relative_to(PACKAGE).as_posix(): digest_file(path) for path in assets}
    digests = {
        "audit": make_key(_syntax(sources, [library_id("audit.auditing")]) | page),
        "clean": make_key(_syntax(sources, [library_id("audit.cleaning")])),
        "classifier": make_key(_syntax(sources, [library_id("audit.api"), *methods])),
    }
    write_json(memory, digests)
    return digests
