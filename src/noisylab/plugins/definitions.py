"""What plug-ins define by decorator. Each module keeps its own, so that importing one affects no other workspace."""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, Literal

from noisylab.errors import NoisylabError

Kind = Literal["network", "label_noise", "dataset", "metric"]
ARGUMENTS: dict[Kind, tuple[str, ...]] = {
    "network": ("channels", "size", "classes"),
    "label_noise": ("labels", "classes", "rate", "rng"),
    "dataset": (),
}
METRIC_ARGUMENTS = ("probabilities", "labels", "predictions", "confidences", "label_probabilities")
"""A metric gets those that it names."""
OPTIONAL: dict[Kind, str] = {"label_noise": "images", "dataset": "path"}
"""The argument that a function gets only if it names it."""
_ATTRIBUTE, _IMPORTED = "__noisylab_definitions__", "__noisylab_defined_under__"


@dataclass(frozen=True)
class Definition:
    kind: Kind
    name: str
    module: str
    function: Callable[..., Any]
    true_labels: bool = True
    display: dict[str, Any] = field(default_factory=dict)
    """For a metric, its `label`, `digits` and `higher_is_better`."""

    def __str__(self) -> str:
        return f"the {self.kind.replace('_', ' ')} '{self.name}' of {self.module}"

    @property
    def unit(self) -> str:
        """The name of its code in keys."""
        return f"{self.module}:{self.kind}.{self.name}"

    @property
    def takes_optional(self) -> bool:
        return OPTIONAL.get(self.kind) in inspect.signature(self.function).parameters

    def __call__(self, *arguments: Any, optional: Callable[[], Any] = lambda: None) -> Any:
        keywords = {OPTIONAL[self.kind]: optional()} if self.takes_optional else {}
        try:
            return self.function(*arguments, **keywords)
        except Exception as error:  # whatever the user's code raises
            raise self.failure(error) from error

    def failure(self, error: Exception, doing: str = "failed") -> NoisylabError:
        file = getattr(sys.modules.get(self.module), "__file__", None)
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        where = f" in line {own[-1].lineno}" if own else ""
        return NoisylabError(f"{self} {doing}{where}: {type(error).__name__}: {error}")


def _check_arguments(definition: Definition) -> None:
    kind, signature = definition.kind, inspect.signature(definition.function)
    if kind == "metric":
        named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        wrong = [
            one for one in signature.parameters.values() if one.name not in METRIC_ARGUMENTS or one.kind not in named
        ]
        if wrong or not signature.parameters:
            problem = f"has the argument `{wrong[0]}`" if wrong else "has no argument"
            raise NoisylabError(f"{definition} {problem}. It gets, by name, any of: {', '.join(METRIC_ARGUMENTS)}.")
        return
    try:
        signature.bind(*ARGUMENTS[kind], **({OPTIONAL[kind]: None} if definition.takes_optional else {}))
    except TypeError as error:
        wanted = ", ".join([*ARGUMENTS[kind], *([f"[{OPTIONAL[kind]}]"] if kind in OPTIONAL else [])])
        raise NoisylabError(f"{definition} must be a function of ({wanted}): {error}") from None


def define(kind: Kind, name: str, true_labels: bool = True, **display: Any) -> Callable[[Any], Any]:
    """The definition belongs to the module that called `extend`, wherever the function comes from."""
    if not isinstance(name, str):
        raise NoisylabError(f'`extend.{kind}` needs a name, as in `@extend.{kind}("mine")`')
    # A noise's name is read without regard to case, and a `-` stands before its rate.
    pattern, allowed = (
        (r"[a-z][a-z0-9_]{0,63}", "small letters, digits and _, with a letter first")
        if kind in ("label_noise", "metric")
        else (r"\w[\w-]{0,63}", "letters, digits, _ and -")
    )
    if not re.fullmatch(pattern, name):
        raise NoisylabError(f"`extend.{kind}` has the name {name!r}, but it may hold only {allowed}")
    module = sys._getframe(2).f_globals

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        definition = Definition(kind, name, module["__name__"], function, true_labels, display)
        if not callable(function):
            raise NoisylabError(f"{definition} must be a function, and is {type(function).__name__}")
        _check_arguments(definition)
        known = module.setdefault(_ATTRIBUTE, {})
        # A notebook's cell may run again, and a reloaded module keeps its globals but gets a new spec.
        spec, first = module.get("__spec__"), module.setdefault(_IMPORTED, {})
        if spec is not None and first.get((kind, name)) is spec:
            raise NoisylabError(f"{definition} is defined twice. Give one of them another name.")
        known[kind, name], first[kind, name] = definition, spec
        return function

    return register


def defined_by(modules: Iterable[ModuleType], kind: Kind) -> dict[str, Definition]:
    found: dict[str, Definition] = {}
    for module in modules:
        for one in vars(module).get(_ATTRIBUTE, {}).values():
            if one.kind == kind and found.setdefault(one.name, one) is not one:
                raise NoisylabError(f"{one} has the name of one in {found[one.name].module}. Rename one of them.")
    return found
