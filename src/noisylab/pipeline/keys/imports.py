"""A module's import statements: what they name, and a form of them that stays the same when library modules move."""

import ast
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

from noisylab.pipeline.keys.units import id_of, in_library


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
