"""The arithmetic that a backbone runs in, from what was asked for and what the processor has."""

import torch

from noisylab.utils.cpus import cpu_flags


def has_onednn() -> bool:
    """On Arm it lacks the kernels that are used here."""
    return torch.backends.mkldnn.is_available() and "avx2" in cpu_flags()


def largest_weight() -> int:
    """In int8. Without VNNI, two products of bytes are summed in 16 bits, which full bytes would overflow."""
    return 127 if {"avx512_vnni", "avx_vnni"} & cpu_flags() else 63


def choose_precision(asked: str, device: torch.device, *, transformer: bool) -> str:
    """float32, bfloat16 or int8: as `asked` where that is fast, and otherwise the next finer one that is."""
    if device.type == "cuda":
        fast = {"bfloat16": torch.cuda.is_bf16_supported(including_emulation=False)}
    else:
        flags = cpu_flags() if has_onednn() else frozenset()
        fast = {"bfloat16": "avx512_bf16" in flags, "int8": transformer and bool(flags)}
        if asked == "auto" and "amx_bf16" in flags:  # There, quantising the inputs costs more than it saves.
            asked = "bfloat16"
    wishes = {"auto": ("int8", "bfloat16"), "int8": ("int8", "bfloat16"), "bfloat16": ("bfloat16",), "float32": ()}
    return next((precision for precision in wishes[asked] if fast.get(precision)), "float32")


def arithmetic(precision: str) -> str:
    """A name for what a chosen precision computes on this machine, for the key of a cache."""
    return "int8 with 7-bit weights" if precision == "int8" and largest_weight() < 127 else precision
