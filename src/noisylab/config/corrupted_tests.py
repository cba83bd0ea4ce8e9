"""A table's `corrupted_tests` in params.yaml."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from noisylab.errors import suggest
from noisylab.noise.names import BENCHMARK, CORRUPTIONS, SEVERITIES
from noisylab.settings import Settings, Whole

ALL = "all"


class CorruptedTestParams(Settings):
    names: Annotated[list[str], Field(min_length=1, fail_fast=True)] = [ALL]
    """The corruptions, each of which becomes a test set. `all` stands for the 15 corruptions of CIFAR-C."""
    severities: Annotated[list[Annotated[Whole, Field(ge=1, le=5)]], Field(min_length=1, fail_fast=True)] = [
        *SEVERITIES
    ]
    """The severities, from 1 to 5. The accuracy under a corruption is the mean over them."""

    @field_validator("names", "severities", mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        return value if isinstance(value, list | tuple) else [value]

    @field_validator("names")
    @classmethod
    def _known(cls, names: list[str]) -> list[str]:
        for name in names:
            if name not in (ALL, *CORRUPTIONS):
                raise ValueError(f"unknown corruption '{name}'. {suggest(name, (ALL, *CORRUPTIONS))}")
        return list(dict.fromkeys(one for name in names for one in (BENCHMARK if name == ALL else [name])))

    @field_validator("severities")
    @classmethod
    def _in_order(cls, severities: list[int]) -> list[int]:
        return sorted(set(severities))


def _in_full(value: Any) -> Any:
    """Names alone ask for every severity."""
    if isinstance(value, bool):
        return {} if value else None
    return {"names": value} if isinstance(value, str | list | tuple) else value


CorruptedTests = Annotated[CorruptedTestParams | None, BeforeValidator(_in_full)]
