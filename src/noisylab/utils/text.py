"""Text for a person to read."""

import json
import math


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{math.ceil(seconds)} s"
    return f"{seconds / 60:.2g} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


def one_line(text: str) -> str:
    """Without line breaks or control characters, such as those that steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def as_written(value: object) -> str:
    """A setting's value as params.yaml would have it."""
    return value if isinstance(value, str) else json.dumps(value, default=str)
