"""The frozen spec of a bundle: short runs that take turns in one job."""

from dataclasses import asdict, dataclass
from pathlib import Path

from noisylab.utils.files import read_versioned, write_json

FORMAT = 1


@dataclass(frozen=True)
class Bundle:
    targets: list[str]
    """The marker of each run. The first needs the most memory."""
    minutes: int

    @staticmethod
    def spec_name(name: str) -> str:
        return f"state/bundles/{name}.json"

    def freeze(self, path: Path) -> None:
        write_json(path, {"format": FORMAT, **asdict(self)})

    @classmethod
    def load(cls, path: Path) -> "Bundle":
        stored = read_versioned(path, FORMAT)
        return cls(stored["targets"], stored["minutes"])
