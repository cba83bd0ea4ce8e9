"""Leaving out of a plug-in's syntax what serves only its other definitions, so that one file can hold them all."""

import ast
import sys
from collections.abc import Callable, Iterable

EXTEND, KINDS = "noisylab.extend", ("network", "label_noise", "dataset", "metric")
_REFLECTION = {"globals", "locals", "eval", "exec", "__dict__", "__globals__", "__subclasses__", "__init_subclass__"}
"""With these, code can reach a definition that it does not name."""
_HARMLESS_IMPORTS = {"noisylab", "numpy", "torch", "torchvision", "timm", "scipy", "PIL", *sys.stdlib_module_names}
"""Packages that change nothing for code which does not name them."""
_FOR_METRICS = _HARMLESS_IMPORTS | {"sklearn", "pandas", "torchmetrics"}
"""Those that are left out with a metric. For other definitions the list is part of users' keys, and cannot grow."""


def _defined_as(node: ast.stmt) -> set[str]:
    """`KIND.NAME` for each decorator of `extend`."""
    found = set()
    for decorator in getattr(node, "decorator_list", ()):
        match decorator:
            case ast.Call(ast.Attribute(attr=kind) | ast.Name(id=kind), [ast.Constant(str(name))]) if kind in KINDS:
                found.add(f"{kind}.{name}")
    return found


def _is_method(node: ast.stmt) -> bool:
    if not isinstance(node, ast.ClassDef) or not node.bases or node.decorator_list or node.keywords:
        return False
    targets = (target for line in node.body for target in getattr(line, "targets", [getattr(line, "target", None)]))
    return any(isinstance(target, ast.Name) and target.id == "name" for target in targets)


def _bound_name(node: ast.stmt, harmless: set[str]) -> str | None:
    """The one name that a statement sets, if setting it is all that the statement does."""
    match node:
        case ast.FunctionDef(name) | ast.ClassDef(name, keywords=[]):
            return name if len(node.decorator_list) == len(_defined_as(node)) else None
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if value is not None:
            return None if any(isinstance(part, ast.Call | ast.NamedExpr) for part in ast.walk(value)) else name
        case ast.Import([alias]) if alias.name.partition(".")[0] in harmless:
            return alias.asname or alias.name.partition(".")[0]
        case ast.ImportFrom(str(module), [alias], 0) if module.partition(".")[0] in harmless:
            return None if alias.name == "*" or module == "__future__" else alias.asname or alias.name
    return None


def _mentions(node: ast.stmt) -> set[str]:
    """Its names, and also its attributes and strings, by which a name might be looked up."""
    words = (
        getattr(part, "id", None) or getattr(part, "attr", None) or getattr(part, "value", None)
        for part in ast.walk(node)
    )
    return {word for word in words if isinstance(word, str)}


def _one_name_each(node: ast.stmt) -> list[ast.stmt]:
    if isinstance(node, ast.Import):
        return [ast.Import([alias]) for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [ast.ImportFrom(node.module, [alias], node.level) for alias in node.names]
    return [node]


def _reached(start: Iterable[ast.stmt], statements: list[ast.stmt], harmless: set[str]) -> set[ast.stmt]:
    setters: dict[str | None, list[ast.stmt]] = {}
    for node in statements:
        setters.setdefault(_bound_name(node, harmless), []).append(node)
    found, pending = set(), list(start)
    while pending:
        if (node := pending.pop()) not in found:
            found.add(node)
            pending += [other for word in _mentions(node) for other in setters.get(word, ())]
    return found


def pruned(tree: ast.Module, own: str) -> ast.Module:
    """For the definition `own`, which is `KIND.NAME`; or for the module's methods, if that is empty.

    The other definitions go, with whatever they alone mention. What nobody mentions stays.
    """
    tree = _without(tree, own, lambda node: any(one.startswith("metric.") for one in _defined_as(node)), _FOR_METRICS)
    return _without(tree, own, lambda node: bool(_defined_as(node) or (own and _is_method(node))), _HARMLESS_IMPORTS)


def _without(tree: ast.Module, own: str, is_other: Callable[[ast.stmt], bool], harmless: set[str]) -> ast.Module:
    parts = {node: _one_name_each(node) for node in tree.body}
    statements = [part for node in tree.body for part in parts[node]]
    words = {word for node in statements for word in _mentions(node)}
    functions = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
    if _REFLECTION & (words | functions) or {"sys", "modules"} <= words:
        return tree
    mine = [node for node in statements if own in _defined_as(node)]
    others = [node for node in statements if node not in mine and is_other(node)]
    spare = _reached((node for node in others if _bound_name(node, harmless)), statements, harmless) - set(mine)
    kept = _reached((node for node in statements if node not in spare), statements, harmless)
    body = []
    for node in tree.body:
        left = [part for part in parts[node] if part in kept]
        if isinstance(node, ast.Import | ast.ImportFrom):
            node.names = [alias for part in left for alias in getattr(part, "names", ())]
        body += [node] if left else []
    return ast.Module(body, [])
