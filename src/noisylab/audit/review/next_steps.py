"""The commands that take the saved decisions further, with the audit's own flags."""

from pathlib import Path
from typing import NamedTuple

from noisylab.audit.inputs import REVIEW, Inputs
from noisylab.utils.system import command_line

SAVED = "decisions.csv"


class NextSteps(NamedTuple):
    saved: Path
    """Where the decisions file belongs."""
    commands: dict[str, str]
    """By purpose."""
    note: str = ""


def next_commands(inputs: Inputs, out: Path, review: int, labelled: bool) -> dict[str, str]:
    """By purpose. Paths are absolute, so the commands run from any folder."""
    out, reading, backbone = out.absolute(), inputs.reading, inputs.backbone
    values = {
        "labels": inputs.labels,
        "test-labels": inputs.test_labels,
        "backbone": Path(backbone) if backbone and Path(backbone).is_dir() else backbone,
        "weights": inputs.weights,
        "image-size": inputs.image_size,
        "encoding": reading.encoding,
        "path-column": reading.path_column,
        "label-column": reading.label_column,
        "cache": inputs.cache,
    }
    flags: list[object] = [word for name, value in values.items() if value is not None for word in (f"--{name}", value)]
    flags += [] if reading.value_range is None else ["--value-range", *reading.value_range]
    flags += ["--no-splits"] * (not reading.splits) + ["--no-mirror"] * (not inputs.mirror)
    only_audit = ["--review", review] * (review != REVIEW) + ["--unlabelled"] * (not labelled)

    def command(name: str, source: Path, target: Path, *rest: object) -> str:
        words = "noisylab", name, source, "--out", target, "--decisions", out / SAVED, *rest
        return command_line(word.absolute() if isinstance(word, Path) else word for word in words)

    commands = {"Write a cleaned list": command("clean", out, out / "cleaned" / "labels.csv")}
    if labelled:
        commands["Train a model"] = command("train", inputs.images, out / "model", *flags)
    return commands | {"Audit again": command("audit", inputs.images, out, *flags, *only_audit)}
