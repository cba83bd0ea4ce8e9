"""The hash of a module's syntax: blind to comments, docstrings, formatting and signatures' types, on every Python."""

import ast
import hashlib
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from noisylab.errors import NoisylabError
from noisylab.pipeline.keys.pruning import pruned
from noisylab.pipeline.keys.units import id_of, in_library
from noisylab.utils.files import digest_value

CAPTIONS = frozenset({"label", "citation"})
"""The attributes of a method that only tables show."""
_IGNORED_FIELDS = {"ctx", "kind", "type_comment", "type_ignores", "returns"}


def _blocks(node: ast.AST) -> Iterator[list[Any]]:
    """Every list of statements. Expressions hold no import, and are most of a tree."""
    for field in ("body", "orelse", "finalbody", "handlers", "cases"):
        if block := getattr(node, field, None):
            yield block
            for statement in block:
                yield from _blocks(statement)


def imported_names(tree: ast.Module, package: str) -> tuple[str, ...]:
    """Every name that may be a module which importing this one runs."""
    names = [package]
    for node in (node for block in _blocks(tree) for node in block):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parents = package.rsplit(".", node.level - 1)[:1] if node.level else []
            module = ".".join(filter(None, [*parents, node.module]))
            names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    # Importing a.b.c runs a and a.b too.
    split = [name.split(".") for name in names]
    return tuple(sorted({".".join(parts[: n + 1]) for parts in split for n in range(len(parts))}))


def _is_from_library(node: ast.AST) -> bool:
    return isinstance(node, ast.ImportFrom) and not node.level and in_library(f"{node.module}.")


def _as_isort_does(name: str) -> tuple[bool, bool, str]:
    """Constants, then classes, then the rest."""
    return not (name.isupper() and len(name) > 1), not name[0].isupper(), name.lower()


def _regrouped(nodes: Iterable[ast.ImportFrom]) -> Iterator[ast.ImportFrom]:
    """As the formatter would write these imports if every module still had its id for a name."""
    grouped: dict[str, list[ast.alias]] = {}
    for node in nodes:
        for alias in node.names:
            module, name, bound = id_of(str(node.module)), alias.name, alias.asname or alias.name
            if (moved := id_of(f"{node.module}.{name}")) != f"{node.module}.{name}":
                module, _, name = moved.rpartition(".")
            grouped.setdefault(module, []).append(ast.alias(name, None if bound == name else bound))
    for module, aliases in sorted(grouped.items()):
        yield ast.ImportFrom(module, sorted(aliases, key=lambda alias: _as_isort_does(alias.name)), 0)


def name_by_ids(tree: ast.Module, *, regroup: bool) -> None:
    """Put permanent ids in place of the library's modules in `from` imports.

    `regroup` also undoes the sorting that follows a move. It is not for plug-ins, whose order is in users' keys.
    """
    for block in _blocks(tree):
        if regroup:
            runs = groupby(block, _is_from_library)
            block[:] = [node for from_library, run in runs for node in (_regrouped(run) if from_library else run)]
        else:
            for node in filter(_is_from_library, block):
                node.module = id_of(node.module)


class Syntax(NamedTuple):
    digest: str
    imports: tuple[str, ...]
    """Every name that may be a module which importing this one runs."""
    imported_ids: tuple[str, ...]
    """The same, with the library's modules under their permanent ids."""
    is_empty: bool = False


def _is_text(node: Any) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _is_idle(node: Any) -> bool:
    return isinstance(node, ast.Pass) or (isinstance(node, ast.Expr) and _is_text(node.value))


def _canonical(node: Any) -> Any:
    if isinstance(node, list):
        return [_canonical(item) for item in node if not _is_idle(item)]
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


def digest_tree(tree: ast.Module) -> str:
    return digest_value(_canonical(tree))


def _parse(source: bytes, part: str | None) -> ast.Module:
    tree = ast.parse(source)
    return tree if part is None else pruned(tree, part)


@cache
def analyse(path: Path, source: bytes, module: str, part: str | None = None) -> Syntax:
    """With a `part`, as far as that is concerned: see `pruned`."""
    if path.suffix != ".py":  # a compiled extension
        return Syntax(hashlib.sha256(source).hexdigest(), (), ())
    try:
        tree = _parse(source, part)
    except SyntaxError as error:
        raise NoisylabError(f"{path}, line {error.lineno}: SyntaxError: {error.msg}") from None
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    imports = imported_names(tree, package)
    name_by_ids(tree, regroup=in_library(module))
    return Syntax(digest_tree(tree), imports, imported_names(tree, package), all(map(_is_idle, tree.body)))


def _caption_set_by(statement: ast.stmt) -> str | None:
    match statement:
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if _is_text(value):
            return name if name in CAPTIONS else None
    return None


def _names_read(tree: ast.Module) -> Iterator[object]:
    """What the code might look up on a class: attributes, strings for `getattr`, and names in a class's own body."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute):
            yield node.attr
        elif isinstance(node, ast.Constant):
            yield node.value
        elif isinstance(node, ast.ClassDef):
            parts = [getattr(line, "args", line) for line in node.body if not _caption_set_by(line)]
            yield from (name.id for part in parts for name in ast.walk(part) if isinstance(name, ast.Name))


def digests_without_captions(files: dict[str, tuple[Path, str | None]]) -> dict[str, str]:
    """Each module's hash without its classes' captions. A caption that any of the modules might read stays in."""
    trees = {name: _parse(path.read_bytes(), part) for name, (path, part) in files.items() if path.suffix == ".py"}
    for name, tree in trees.items():
        name_by_ids(tree, regroup=in_library(name))
    unread = CAPTIONS - {name for tree in trees.values() for name in _names_read(tree)}
    for node in (node for tree in trees.values() for node in ast.walk(tree)):
        if isinstance(node, ast.ClassDef) and node.bases:
            node.body = [line for line in node.body if _caption_set_by(line) not in unread]
    return {name: digest_tree(tree) for name, tree in trees.items()}
