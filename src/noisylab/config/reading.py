"""Reading params.yaml into typed settings, with one short message for whatever is wrong."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from noisylab.config.params import Params
from noisylab.config.yaml_files import check_size, read_yaml
from noisylab.errors import NoisylabError, suggest
from noisylab.pipeline.store.workspace import PARAMS, Workspace

Model = TypeVar("Model", bound=BaseModel)


def params_error(key: str, problem: str) -> NoisylabError:
    message = f"{PARAMS}: {key}: {problem}" if key else f"{PARAMS}: {problem}"
    return NoisylabError(message if len(message) < 1000 else f"{message[:500]} ... {message[-200:]}")


def merge(base: Mapping[str, Any], *overrides: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for override in overrides:
        for key, value in override.items():
            both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
            merged[key] = merge(merged[key], value) if both else value
    return merged


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _models_in(argument)


def _keys_at(model: type[BaseModel], location: tuple[Any, ...]) -> list[str]:
    nested = False
    for part in location:
        if nested or part not in model.model_fields:
            nested = False
            continue
        annotation = model.model_fields[part].annotation
        model = next(_models_in(annotation), model)
        nested = annotation is not model
    return list(model.model_fields)


def _written_part(values: Any, location: tuple[Any, ...]) -> list[str]:
    """The part of an error's location that the user wrote; pydantic adds the branches of unions."""
    written = []
    for part in location:
        if not isinstance(values, Mapping) or part not in values:
            break
        written.append(str(part))
        values = values[part]
    return written


def validate(model: type[Model], values: Any, where: str = "") -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
    first, found = errors[0], repr(errors[0]["input"])
    written = _written_part(values, first["loc"])
    key = ".".join(filter(None, [where, *written]))
    if first["type"] == "extra_forbidden":
        hint = suggest(first["loc"][-1], _keys_at(model, first["loc"][:-1]))
        if model is Params and len(first["loc"]) == 1 and isinstance(first["input"], Mapping):
            hint += " If it is your own recipe, table, method or dataset, indent it under that section."
        raise params_error(key, f"unknown key. {hint}")
    if first["type"] == "missing":
        raise params_error(key, f"'{first['loc'][-1]}' is missing")
    if first["type"] == "value_error":
        raise params_error(key, str(first["ctx"]["error"]))
    if first["type"] in ("model_type", "dict_type"):
        raise params_error(key, f"expected keys with values, such as `name: value`, but found {found}")
    # A union gives an error for each of its branches.
    branches = [e for e in errors if _written_part(values, e["loc"]) == written and repr(e["input"]) == found]
    expected = " or ".join(
        dict.fromkeys(e["msg"].removeprefix("Input should be ").split(", unable")[0] for e in branches)
    )
    words = [word for e in branches if e["type"] == "literal_error" for word in re.findall("'(.*?)'", e["msg"])]
    nearest = suggest(first["input"], words) if isinstance(first["input"], str) else ""
    hint = f" {nearest}" if nearest.startswith("Did") else ""
    verb = "should be" if first["msg"].startswith("Input should be") else "is not valid:"
    raise params_error(key, f"{found} {verb} {expected}.{hint}")


def read_params(workspace: Workspace, overrides: Mapping[str, Any] | None = None) -> Params:
    path = workspace.root / PARAMS
    if not path.is_file():
        raise NoisylabError(f"there is no {PARAMS} in {workspace.root}. Make a workspace with `noisylab init DIR`.")
    check_size(overrides, f"the --config for {PARAMS}")
    values = read_yaml(path)
    values = {} if values is None else values
    return validate(Params, merge(values, overrides or {}) if isinstance(values, Mapping) else values)
