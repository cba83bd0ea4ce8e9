"""What this machine's processor is fast at. Nothing here imports torch."""

from contextlib import suppress
from functools import cache
from pathlib import Path


@cache
def cpu_flags() -> frozenset[str]:
    with suppress(OSError):
        return frozenset(Path("/proc/cpuinfo").read_text().split("\n\n")[0].split())
    return frozenset()
