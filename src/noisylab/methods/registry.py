"""Finding methods: every subclass of Method that sets a `name` in this package or in a plug-in."""

import importlib
import pkgutil
from collections.abc import Iterable
from types import ModuleType

from noisylab import methods
from noisylab.errors import NoisylabError
from noisylab.methods.contract import Method


def defined_in(module: ModuleType) -> list[type[Method]]:
    classes = [value for value in vars(module).values() if isinstance(value, type) and issubclass(value, Method)]
    return [cls for cls in classes if cls.__module__ == module.__name__ and "name" in vars(cls)]


def find_methods(plugins: Iterable[ModuleType] = ()) -> dict[str, type[Method]]:
    own = [
        importlib.import_module(f"{methods.__name__}.{info.name}") for info in pkgutil.iter_modules(methods.__path__)
    ]
    found: dict[str, type[Method]] = {}
    for module in [*own, *plugins]:
        for cls in defined_in(module):
            if found.setdefault(cls.name, cls) is not cls:
                raise NoisylabError(
                    f"{module.__file__} defines the method '{cls.name}', as does {found[cls.name].__module__}."
                    " Give one of them another name."
                )
    return dict(sorted(found.items()))
