"""Fingerprints of code: blind to comments, docstrings, formatting and signatures' types, equal across Pythons.

A unit of code is named by a module and covers all that it imports from this package or from a plug-in's own folder.
"""

import ast
import hashlib
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from noisylab.errors import NoisylabError
from noisylab.files import digest_file, digest_value
from noisylab.plan.job import KEY_LENGTH, WORKERS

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


def fingerprint_source(source: str | bytes) -> str:
    return _fingerprint_tree(ast.parse(source))


def _fingerprint_tree(tree: ast.Module) -> str:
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
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise NoisylabError(f"{path}, line {error.lineno}: {error.msg}") from None
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    names = [name.split(".") for name in (package, *_imports(tree, package))]
    # Importing a.b.c runs a and a.b too.
    return _fingerprint_tree(tree), tuple({".".join(parts[: n + 1]) for parts in names for n in range(len(parts))})


class Code:
    """`roots` are the plug-ins' own places: folders whose modules count, or single packages."""

    def __init__(self, roots: Sequence[Path] = ()) -> None:
        self._roots = [PACKAGE, *roots]
        self._closures: dict[str, dict[Path, str]] = {}

    def _find(self, module: str) -> Path | None:
        if module == "noisylab" or any(f"{module}.".startswith(f"{name}.") for name in PLUMBING):
            return None
        first, *rest = module.split(".")
        for root in self._roots[:1] if first == "noisylab" else self._roots[1:]:
            named = root.stem == first and (root.is_file() or (root / "__init__.py").exists())
            stem = (root.with_suffix("") if named else root / first).joinpath(*rest)
            for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
                if first and path.is_file():
                    return path
        return None

    def closure(self, unit: str) -> dict[Path, str]:
        """The fingerprint of each file of a unit."""
        if unit not in self._closures:
            files: dict[Path, str] = {}
            due, seen = [unit], {unit}
            while due:
                module = due.pop()
                if path := self._find(module):
                    files[path], imported = _analyse(path, path.read_bytes(), module)
                    due += set(imported) - seen
                    seen.update(imported)
            if not files:
                raise NoisylabError(f"cannot find the source of the module {unit}")
            self._closures[unit] = files
        return self._closures[unit]

    def fingerprint(self, unit: str) -> str:
        files = self.closure(unit)
        if unit.startswith("noisylab.methods.") or not unit.startswith("noisylab."):
            files = {path: value for path, value in files.items() if path not in self.closure(WORKERS["train"])}
        parts = list(files.values())
        if unit == WORKERS["render"]:
            parts += [digest_file(path) for path in package_files("results") if path.suffix != ".py"]
        return digest_value(sorted(parts))[:KEY_LENGTH]


def package_files(folder: str = "") -> list[Path]:
    files = (path for path in (PACKAGE / folder).rglob("*") if "__pycache__" not in path.parts and path.is_file())
    return sorted(path for path in files if not path.name.startswith("."))


def package_digest() -> str:
    """Changes with every byte of the package, which is quicker to find out than whether a fingerprint has."""
    files = (path for path in package_files() if path.suffix != ".npz")
    return hashlib.sha256(b"".join(path.name.encode() + path.read_bytes() for path in files)).hexdigest()
