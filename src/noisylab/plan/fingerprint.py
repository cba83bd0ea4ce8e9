"""Fingerprints of code: blind to comments, docstrings, formatting and signatures' types, equal across Pythons.

A unit of code is named by a module and covers all that it imports from this package or from a plug-in's own folder.
"""

import ast
import hashlib
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from noisylab.errors import NoisylabError
from noisylab.files import digest_file, digest_value
from noisylab.plan.job import KEY_LENGTH, WORKERS
from noisylab.plan.roots import Root, same_file, source_of

PACKAGE = Path(__file__).parents[1]
PLUMBING = (
    "noisylab.errors",
    "noisylab.files",
    "noisylab.plan",
    "noisylab.jobs.context",
    "noisylab.jobs.hardware",
    "noisylab.jobs.provenance",
    "noisylab.jobs.stamps",
    "noisylab.jobs.store",
    "noisylab.datasets.archives",
    "noisylab.datasets.digests",
    "noisylab.datasets.download",
    "noisylab.datasets.source",
    "noisylab.methods.registry",
    "noisylab.shards.manifest",
    "noisylab.training.checkpoint",
)
"""Modules that move or check bytes and cannot change a number."""
_IGNORED_FIELDS = {"ctx", "kind", "type_comment", "type_ignores", "returns"}


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)


def _canonical(node: Any) -> Any:
    if isinstance(node, list):
        return [_canonical(item) for item in node if not _is_docstring(item) and not isinstance(item, ast.Pass)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.arg):
        return node.arg
    if isinstance(node, ast.JoinedStr):  # Python 3.12 leaves empty pieces in some f-strings.
        pieces = [piece for piece in node.values if not (isinstance(piece, ast.Constant) and piece.value == "")]
        return ["f", _canonical(pieces)]
    if not isinstance(node, ast.AST):
        return node
    # Empty fields are left out, since new Pythons add some.
    parts = {name: _canonical(value) for name, value in ast.iter_fields(node) if name not in _IGNORED_FIELDS}
    return [type(node).__name__, {name: part for name, part in parts.items() if part not in (None, [])}]


def fingerprint_tree(tree: ast.Module) -> str:
    return digest_value(_canonical(tree))


def _imports(tree: ast.Module, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package.rsplit(".", node.level - 1)[:1] if node.level else []
            module = ".".join(filter(None, [*parents, node.module]))
            yield from (module, *(f"{module}.{alias.name}" for alias in node.names))


@cache
def _analyse(path: Path, source: bytes, module: str) -> tuple[str, tuple[str, ...]]:
    if path.suffix != ".py":  # a compiled extension
        return hashlib.sha256(source).hexdigest(), ()
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise NoisylabError(f"{path}, line {error.lineno}: SyntaxError: {error.msg}") from None
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    names = [name.split(".") for name in (package, *_imports(tree, package))]
    # Importing a.b.c runs a and a.b too.
    imported = {".".join(parts[: n + 1]) for parts in names for n in range(len(parts))}
    return fingerprint_tree(tree), tuple(sorted(imported))


class _Module(NamedTuple):
    path: Path
    fingerprint: str


_OWN = Root(PACKAGE.parent, "noisylab")


class Code:
    """`roots` are the plug-ins' own places, as `find_roots` gives them."""

    def __init__(self, roots: Sequence[Root] = ()) -> None:
        self._roots = roots
        self._units: dict[str, dict[str, _Module]] = {}

    def _find(self, module: str, importer: Root | None) -> tuple[Root, Path] | None:
        """The file that Python imports as `module`, if it counts. It must not hide one beside the importer."""
        if module == "noisylab" or any(f"{module}.".startswith(f"{name}.") for name in PLUMBING):
            return None
        if module.startswith("noisylab."):
            return (_OWN, path) if (path := _OWN.source(module)) else None
        candidates = {} if importer == _OWN else {root: path for root in self._roots if (path := root.source(module))}
        if not candidates:
            return None
        imported = source_of(module)
        if importer in candidates and not same_file(candidates[importer], imported):
            taken = imported or source_of(module.partition(".")[0]) or "a module of its own"
            raise NoisylabError(
                f"plugins: for `import {module}` Python takes {taken}, and not {candidates[importer]}."
                " Rename your module."
            )
        return next(((root, path) for root, path in candidates.items() if same_file(path, imported)), None)

    def _modules(self, unit: str) -> dict[str, _Module]:
        if unit not in self._units:
            modules: dict[str, _Module] = {}
            due: list[tuple[str, Root | None]] = [(unit, None)]
            seen = set(due)
            while due:
                module, importer = due.pop()
                if found := self._find(module, importer):
                    root, path = found
                    fingerprint, imported = _analyse(path, path.read_bytes(), module)
                    modules[module] = _Module(path, fingerprint)
                    # Parents are looked at first, so that a hidden package is named rather than a module in it.
                    new = [(name, root) for name in reversed(imported) if (name, root) not in seen]
                    due += new
                    seen.update(new)
            if unit not in modules:
                raise NoisylabError(f"cannot find the source of the module {unit}")
            self._units[unit] = modules
        return self._units[unit]

    def closure(self, unit: str) -> set[Path]:
        """The files of a unit."""
        return {module.path for module in self._modules(unit).values()}

    def fingerprint(self, unit: str) -> str:
        is_method = unit.startswith("noisylab.methods.") or not unit.startswith("noisylab.")
        shared = self._modules(WORKERS["train"]) if is_method else {}
        # By name, since it matters which helper holds what. The unit's own name does not.
        parts = {
            "" if name == unit else name: module.fingerprint
            for name, module in self._modules(unit).items()
            if name not in shared
        }
        if unit == WORKERS["render"]:
            others = [path for path in package_files("results") if path.suffix != ".py"]
            parts |= {path.relative_to(PACKAGE).as_posix(): digest_file(path) for path in others}
        return digest_value(parts)[:KEY_LENGTH]


def package_files(folder: str = "") -> list[Path]:
    files = (path for path in (PACKAGE / folder).rglob("*") if "__pycache__" not in path.parts and path.is_file())
    return sorted(path for path in files if not path.name.startswith("."))


def package_digest() -> str:
    """Changes with every byte of the package, which is quicker to find out than whether a fingerprint has."""
    files = (path for path in package_files() if path.suffix != ".npz")
    return hashlib.sha256(b"".join(path.name.encode() + path.read_bytes() for path in files)).hexdigest()
