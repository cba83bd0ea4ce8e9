"""Fetch a dataset's file: resume, retry, verify. The file gets its name only once it is whole and right."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote

import requests
import urllib3

from noisylab.datasets.source import Download
from noisylab.errors import NoisylabError
from noisylab.utils.files import digest_file, write_file
from noisylab.utils.progress import plain_console, show_progress

MIRROR_VARIABLE = "NOISYLAB_MIRROR"
ATTEMPTS = 4
"""For each address. An attempt that gets further than any before it is free."""
STALL_SECONDS = 30.0
PAUSE_SECONDS = 1.0
"""Before the first retry. It doubles with each failure."""


class _Failure(Exception):
    def __init__(self, reason: str, *, final: bool = False) -> None:
        super().__init__(reason)
        self.final = final


def fetch(download: Download, folder: Path) -> Path:
    """The verified file in `folder`. The caller must keep other writers out of that folder."""
    target = folder / download.name
    try:
        if not target.exists():
            folder.mkdir(parents=True, exist_ok=True)
            _fetch(download, target)
        elif problem := _verify(download, target, target):
            raise NoisylabError(f"{target} is not the right file: {problem}. Delete it to download it again.")
    except OSError as error:
        raise NoisylabError(f"cannot store {target}: {error.strerror or error}") from error
    return target


def _fetch(download: Download, target: Path) -> None:
    mirror = os.environ.get(MIRROR_VARIABLE, "").strip()
    urls = (f"{mirror.rstrip('/')}/{quote(download.name)}",) if mirror else download.urls
    part = target.with_name(f"{target.name}.part")
    failures, console = [], plain_console()
    console.print(f"Downloading {download.name} ({download.size / 1e6:,.1f} MB)")
    with show_progress(console, download.name, download.size, in_bytes=True) as report:
        for url in urls:
            failure = _try_address(download, url, part, target, report)
            if failure is None:
                part.replace(target)
                console.print(f"Downloaded {download.name}")
                return
            failures.append(f"  {url}: {failure}")
    message = "\n".join(
        [
            f"cannot download {download.name}:",
            *failures,
            "Run the command again to resume. Or get the file another way and save it as",
            f"  {target}",
            f"It has {download.size:,} bytes and is published at {download.urls[0]}",
        ]
    )
    raise NoisylabError(re.sub(r"//[^/\s]*@", "//", message))  # A mirror's address may hold a password.


def _try_address(download: Download, url: str, part: Path, target: Path, report: Callable[[int], None]) -> str | None:
    """Why the address failed, or None once `part` is whole and right."""
    failures, furthest = 0, _size(part)
    while True:
        try:
            if _size(part) < download.size:
                _transfer(url, part, download.size, report)
            problem = _verify(download, part, target)
            if problem is None:
                return None
            part.unlink()
            raise _Failure(f"it sent the wrong file: {problem}")
        except _Failure as failure:
            if _size(part) <= furthest:
                failures += 1
            furthest = max(furthest, _size(part))
            if failure.final or failures >= ATTEMPTS:
                return str(failure)
        time.sleep(PAUSE_SECONDS * 2 ** max(failures - 1, 0))


def _transfer(url: str, part: Path, size: int, report: Callable[[int], None]) -> None:
    have = _size(part)
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    try:
        with requests.get(url, headers=headers, stream=True, timeout=STALL_SECONDS) as response:
            have = _start(response, part, size)
            with part.open("ab" if have else "wb") as file:
                # Not decoded: some servers call a .gz file "gzip-encoded", and the hash is that of the .gz.
                for block in response.raw.stream(1 << 16, decode_content=False):
                    have += file.write(block)
                    report(have)
                    if have > size:
                        break
    except requests.exceptions.SSLError as error:
        reason = "no verified TLS connection; set REQUESTS_CA_BUNDLE if your site has its own certificates"
        raise _Failure(reason, final=True) from error
    except (requests.Timeout, urllib3.exceptions.TimeoutError) as error:
        raise _Failure(f"it sent nothing for {STALL_SECONDS:g} seconds") from error
    except requests.ConnectionError as error:
        raise _Failure("no connection") from error
    except urllib3.exceptions.HTTPError as error:
        raise _Failure(f"the connection broke after {have:,} of {size:,} bytes") from error
    except requests.RequestException as error:
        raise _Failure(str(error), final=True) from error
    if have < size:
        raise _Failure(f"it sent only {have:,} of {size:,} bytes")


def _start(response: requests.Response, part: Path, size: int) -> int:
    """The place in the file at which the response begins."""
    status = response.status_code
    if status == 200:
        length = response.headers.get("Content-Length", str(size))
        if length != str(size):  # A login page, say. What has arrived so far stays.
            raise _Failure(f"it offers {length} bytes instead of {size}")
        return 0
    if status == 206 and response.headers.get("Content-Range", "").startswith(f"bytes {_size(part)}-"):
        return _size(part)
    if status in (206, 416):
        part.unlink(missing_ok=True)
        raise _Failure("it cannot resume")
    raise _Failure(f"HTTP {status} {response.reason}", final=status < 500 and status not in (408, 429))


def _verify(download: Download, path: Path, target: Path) -> str | None:
    """What is wrong with `path`. Where no hash is published, the first one seen is recorded beside `target`."""
    if _size(path) != download.size:
        return f"it has {_size(path):,} bytes instead of {download.size:,}"
    digest = digest_file(path)
    if download.sha256:
        return None if digest == download.sha256 else f"its SHA-256 is {digest} instead of {download.sha256}"
    record = target.with_name(f"{target.name}.sha256")
    if not record.exists():
        write_file(record, f"{digest}  {target.name}\n")
    if not record.read_bytes().startswith(digest.encode()):
        return f"its SHA-256 differs from that of the first download, which is recorded in {record}"
    return None


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
