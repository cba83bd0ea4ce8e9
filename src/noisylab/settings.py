"""The base class and the number types for recipes, methods' settings and params.yaml."""

import re
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import to_jsonable_python

__all__ = ["Count", "Fraction", "Number", "Positive", "Settings", "Weight", "Whole", "added"]

NAME_RULE = "a name becomes part of paths, so use only letters, digits, _ and -"


def is_name(name: object) -> bool:
    return isinstance(name, str) and re.fullmatch(r"\w[\w-]{0,63}", name) is not None


def _not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


Number = Annotated[float, BeforeValidator(_not_a_switch)]
Whole = Annotated[int, BeforeValidator(_not_a_switch)]
Fraction = Annotated[Number, Field(ge=0, le=1)]
Positive = Annotated[Number, Field(gt=0)]
Weight = Annotated[Number, Field(ge=0)]
Count = Annotated[Whole, Field(ge=1)]


def added(default: Any, *, as_before: Any) -> Any:
    """Declare a new setting without making the runs that were trained before it out of date.

    Args:
        default: The setting's default value.
        as_before: The value at which the code behaves as it did before the setting existed. At this value, the setting
            is left out of the cache key.

    Example:
        smoothing: Fraction = added(0.0, as_before=0.0)
    """
    return Field(default, json_schema_extra={"as_before": as_before})


class Settings(BaseModel):
    """A pydantic model that cannot be changed and rejects unknown settings.

    A string on the line below a field becomes that setting's description.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True, use_attribute_docstrings=True
    )

    @classmethod
    def _as_before(cls) -> dict[str, Any]:
        extras = {name: field.json_schema_extra for name, field in cls.model_fields.items()}
        return {
            name: extra["as_before"]
            for name, extra in extras.items()
            if isinstance(extra, dict) and "as_before" in extra
        }

    def keyed(self) -> dict[str, Any]:
        """Return the values that go into a cache key."""
        before = to_jsonable_python(self._as_before()).items()
        return {name: value for name, value in self.model_dump(mode="json").items() if (name, value) not in before}

    @classmethod
    def with_unkeyed(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Add the settings that `keyed` left out to its result.

        The values are not validated, so they may come from another version of the code.
        """
        return dict(to_jsonable_python(cls._as_before()) | values)

    @classmethod
    def from_keyed(cls, values: dict[str, Any]) -> Self:
        return cls(**cls._as_before() | values)
