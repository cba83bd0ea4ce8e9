"""Time and memory for small label lists that unpack to something large, as ratios to a plain CSV list.

    python benchmarks/photos/costly_lists.py [--source OTHER_CHECKOUT/src]

Each list is read in a process of its own, under caps on CPU time and memory.
"""

import argparse
import io
import json
import os
import resource
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pyarrow
from pyarrow import parquet

READ = """
import sys, pathlib
from noisylab.datasets.user.listing import list_images
from noisylab.errors import NoisylabError
try:
    list_images(*map(pathlib.Path, sys.argv[1:]))
    print("read")
except NoisylabError:
    print("refused")
"""


def workbook(rows: str, after: str = "") -> bytes:
    """The rows go in as XML, since openpyxl would refuse to write some of them."""
    book = openpyxl.Workbook()
    book.active.append(["path", "label"])
    book.save(empty := io.BytesIO())
    with zipfile.ZipFile(empty) as old, zipfile.ZipFile(filled := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</sheetData>", f"{rows}</sheetData>{after}".encode()))
    return filled.getvalue()


def sheet_rows(lines: range, extra: str = "") -> str:
    cell = '<c r="{}{}" t="inlineStr"><is><t>{}</t></is></c>'.format
    return "".join(
        f'<row r="{line}">{cell("A", line, f"{at}.png")}{cell("B", line, "cat")}{extra.format(line)}</row>'
        for at, line in enumerate(lines)
    )


def repeated(text: str, count: int) -> Any:
    return pyarrow.DictionaryArray.from_arrays(np.zeros(count, np.int32), [text])


def table(count: int, **columns: Any) -> bytes:
    usual = {"label": repeated("cat", count)} | (
        {} if "path" in columns else {"path": [f"{at}.png" for at in range(count)]}
    )
    parquet.write_table(pyarrow.table(usual | columns), file := io.BytesIO(), compression="zstd", store_schema=False)
    return file.getvalue()


def csv(count: int, more_names: str = "") -> bytes:
    return (f"path,label{more_names}\n" + "".join(f"{at}.png,cat\n" for at in range(count))).encode()


LISTS: dict[str, Callable[[int], bytes]] = {
    "plain CSV": csv,
    "CSV with a wide header": lambda count: csv(count, "," * count + "note"),
    "JSON with new keys": lambda count: "\n".join(
        json.dumps({"path": f"{at}.png", "label": "cat", f"key{at}": 1}) for at in range(count)
    ).encode(),
    "workbook with a far column": lambda count: workbook(sheet_rows(range(2, count + 2), '<c r="XFD{}"><v>1</v></c>')),
    "workbook with a large merge": lambda count: workbook(
        sheet_rows(range(2, count + 2), '<c r="C{}"><v>1</v></c>'),
        '<mergeCells><mergeCell ref="C2:XFD1048576"/></mergeCells>',
    ),
    "Parquet with a long unused column": lambda count: table(count, note=repeated("x" * 500_000, count)),
    "workbook with a far row": lambda count: workbook(sheet_rows(range(2, 2**31, 2**30))),
    "workbook of empty cells": lambda count: workbook(sheet_rows(range(2, 3)) + f"<row>{'<c/>' * 1000}</row>" * count),
    "Parquet with long labels": lambda count: table(count, label=repeated("x" * 500_000, count)),
    "Parquet of equal rows": lambda count: table(1000 * count, path=repeated("0.png", 1000 * count)),
}
"""Each takes the number of photos."""


def measure(file: Path, arguments: argparse.Namespace) -> tuple[str, float, float]:
    """What became of the list, the CPU seconds, and the peak of memory in MB."""

    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (arguments.seconds,) * 2)
        resource.setrlimit(resource.RLIMIT_DATA, (3_000_000_000,) * 2)

    # The process reports its own peak, since the system's count would start at this one's.
    code = READ + "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    environment = os.environ | ({"PYTHONPATH": arguments.source} if arguments.source else {})
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-c", code, str(file.parent / "photos"), str(file)]
    words = subprocess.run(command, env=environment, preexec_fn=cap, capture_output=True, text=True).stdout.split()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return (words[0], seconds, int(words[1]) / 1000) if words else ("hit a cap", seconds, float("nan"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=8000)
    parser.add_argument("--seconds", type=int, default=20, help="the cap on CPU time")
    parser.add_argument("--source", help="measure the package in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "photos").mkdir()
        for at in range(arguments.photos):
            Path(folder, "photos", f"{at}.png").touch()
        file, plain = Path(folder, "list"), None
        for name, make in LISTS.items():
            size = file.write_bytes(make(arguments.photos))
            outcome, seconds, memory = measure(file, arguments)
            plain = plain or (seconds, memory)
            print(
                f"{name:34} {size / 1000:4.0f} kB  {outcome:9} {seconds:5.1f} s ({seconds / plain[0]:4.1f}x) "
                f"{memory:5.0f} MB ({memory / plain[1]:4.1f}x)",
                flush=True,
            )


if __name__ == "__main__":
    main()
