"""Typed settings: the base of recipes, methods' settings and params.yaml."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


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
    """A setting that earlier releases lacked. At the value `as_before` it stays out of keys, so old runs are kept."""
    return Field(default, json_schema_extra={"as_before": as_before})


class Settings(BaseModel):
    """Frozen, with no unknown keys. A string below a field describes it."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, validate_default=True, use_attribute_docstrings=True
    )

    def keyed(self) -> dict[str, Any]:
        """The values that go into a key."""
        values = self.model_dump(mode="json")
        for name, field in type(self).model_fields.items():
            extra = field.json_schema_extra
            if isinstance(extra, dict) and "as_before" in extra and extra["as_before"] == values[name]:
                del values[name]
        return values
