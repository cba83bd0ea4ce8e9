"""Finding methods: every subclass of Method that sets a `name` in this package or in a plug-in."""

import importlib
import inspect
import pkgutil
from collections.abc import Collection, Iterable
from types import ModuleType

from noisylab import methods
from noisylab.errors import NoisylabError
from noisylab.methods.contract import Method
from noisylab.settings import NAME_RULE, Settings, is_name

_PREFIX = f"{methods.__name__}."


def _classes_in(module: ModuleType) -> list[type[Method]]:
    return [value for value in vars(module).values() if isinstance(value, type) and issubclass(value, Method)]


def defined_in(module: ModuleType) -> list[type[Method]]:
    return [cls for cls in _classes_in(module) if cls.__module__ == module.__name__ and "name" in vars(cls)]


def check_class(cls: type[Method]) -> None:
    """Refuse a class that could not be planned or put in a table."""
    where = f"{cls.__module__}.{cls.__qualname__}"
    if "name" in vars(cls) and not is_name(cls.name):
        raise NoisylabError(f"{where} has the name {cls.name!r}, but {NAME_RULE}")
    for attribute in ("label", "citation"):
        if not isinstance(getattr(cls, attribute), str):
            raise NoisylabError(f"{where}.{attribute} must be a string, and is {getattr(cls, attribute)!r}")
    if not (isinstance(cls.Settings, type) and issubclass(cls.Settings, Settings)):
        raise NoisylabError(f"{where}.Settings must extend its parent's, as in `class Settings(Method.Settings):`")
    functions = (one for base in cls.__mro__ for name, one in vars(base).items() if name != "after_step")
    if any(inspect.isfunction(one) and "after_step" in one.__code__.co_names for one in functions):
        raise NoisylabError(
            f"{where} calls `after_step`, which the loop calls after every step too. Remove the call, or give your"
            " function another name."
        )


def _check_none_is_missed(plugin: ModuleType, found: Collection[type[Method]]) -> None:
    """Refuse a class that was plainly meant as a method, and would not be found."""
    for cls in _classes_in(plugin):
        if cls in found or cls.__subclasses__() or cls.__module__.startswith(_PREFIX):
            continue
        if cls.__module__ == plugin.__name__:
            raise NoisylabError(
                f'{plugin.__file__}: the class {cls.__name__} sets no name. Add one, such as `name = "my_method"`.'
            )
        if "name" in vars(cls) and not defined_in(plugin):
            raise NoisylabError(
                f"{plugin.__file__} only imports the method '{cls.name}'."
                f" List the module that defines it, {cls.__module__}, under `plugins`."
            )


def find_methods(plugins: Iterable[ModuleType] = ()) -> dict[str, type[Method]]:
    library = [importlib.import_module(info.name) for info in pkgutil.walk_packages(methods.__path__, _PREFIX)]
    plugins = list(plugins)
    found: dict[str, type[Method]] = {}
    for module in [*library, *plugins]:
        for cls in defined_in(module):
            check_class(cls)
            if found.setdefault(cls.name, cls) is not cls:
                raise NoisylabError(
                    f"{module.__file__} defines the method '{cls.name}', as does {found[cls.name].__module__}."
                    " Give one of them another name."
                )
    for plugin in plugins:
        _check_none_is_missed(plugin, found.values())
    return dict(sorted(found.items()))
