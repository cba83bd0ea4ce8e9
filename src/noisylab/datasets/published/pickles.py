"""Read the pickles that datasets ship, which hold only containers, numbers, text and integer arrays.

No name in the file is imported, and nothing in it reaches NumPy's own unpickling: arrays are rebuilt from their bytes.
"""

import pickle
from pathlib import Path
from typing import IO, Any

import numpy as np

from noisylab.errors import DamagedError

_INTEGERS = {f"{sign}{size}" for sign in "iu" for size in (1, 2, 4, 8)}


def load_arrays(file: IO[bytes], path: Path) -> dict[str, Any]:
    """The dictionary pickled in `file`. `path` is for messages."""
    try:
        loaded = _Unpickler(file, encoding="latin1").load()
        return {
            key.decode() if isinstance(key, bytes) else key: value.array if isinstance(value, _Array) else value
            for key, value in loaded.items()
        }
    except Exception as error:  # A broken pickle can raise nearly anything.
        raise DamagedError(path, f"it is not a dictionary of plain arrays ({error})") from error


class _Dtype:
    def __init__(self, code: str, *_flags: object) -> None:
        if code not in _INTEGERS:
            raise pickle.UnpicklingError(f"it holds an array of type {code}")
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    def __init__(self, *_placeholder: object) -> None:
        self.array = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _version, shape, dtype, fortran, data = state
        self.array = _from_buffer(_latin1(data), dtype, shape, "F" if fortran else "C")


def _from_buffer(data: bytes, dtype: _Dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(data, dtype.dtype).reshape(shape, order=order)


def _scalar(dtype: _Dtype, data: str | bytes) -> int:
    return int(np.frombuffer(_latin1(data), dtype.dtype)[0])


def _latin1(data: str | bytes = b"", _encoding: str = "latin1") -> bytes:
    return data.encode("latin1") if isinstance(data, str) else data


_STAND_INS: dict[tuple[str, str], Any] = {
    ("numpy", "dtype"): _Dtype,
    ("numpy", "ndarray"): _Array,
    ("numpy.core.multiarray", "_reconstruct"): _Array,
    ("numpy.core.multiarray", "scalar"): _scalar,
    ("numpy.core.numeric", "_frombuffer"): _from_buffer,
    ("_codecs", "encode"): _latin1,
    ("__builtin__", "bytes"): _latin1,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        stand_in = _STAND_INS.get((module.replace("numpy._core", "numpy.core"), name))
        if stand_in is None:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not allowed")
        # A fresh wrapper, so that a pickle cannot set attributes on anything that outlives it.
        return lambda *arguments: stand_in(*arguments)
