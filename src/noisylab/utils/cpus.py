"""What this machine's processor is fast at. Nothing here imports torch."""

from contextlib import suppress
from functools import cache
from pathlib import Path


@cache
def cpu_flags() -> frozenset[str]:
    """Empty on macOS and Windows, where the backbone therefore runs in float32."""
    with suppress(OSError):
        return frozenset(Path("/proc/cpuinfo").read_text("utf-8").split("\n\n")[0].split())
    return frozenset()
