"""Making Git ignore the files of private datasets, so that `git add -A` does not take them."""

import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from noisylab.datasets.images.decoder import SUFFIXES
from noisylab.pipeline.store.workspace import RESULTS
from noisylab.utils.files import writing

HEADING = "# Private datasets. noisylab adds these lines, and never removes one."
LIST_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".parquet", ".xlsx")


def _git(folder: Path, *arguments: str) -> str:
    """Its output, or nothing where there is no Git or no repository."""
    try:
        done = subprocess.run(["git", "--literal-pathspecs", *arguments], cwd=folder, capture_output=True)
    except OSError:
        return ""
    return "" if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")


def _pattern(relative: Path) -> str:
    """Matches this path alone. A pattern cannot hold a line break, so `?` stands for one."""
    return "/" + re.sub(r"[\r\n]", "?", re.sub(r"[\\*?\[ ]", r"\\\g<0>", relative.as_posix()))


def _by_suffix(folder: str) -> list[str]:
    """For a dataset's folder that holds the workspace itself, and so cannot be ignored whole."""
    any_case = (re.sub("[a-z]", lambda one: f"[{one[0]}{one[0].upper()}]", end) for end in (*SUFFIXES, *LIST_SUFFIXES))
    return [f"{folder}/**/*{suffix}" for suffix in sorted(any_case)]


def _add_lines(file: Path, lines: Iterable[str]) -> None:
    had = file.read_bytes() if file.exists() else b""
    present = set(os.fsdecode(had).splitlines())
    if new := [line for line in dict.fromkeys(lines) if line not in present]:
        heading = [] if HEADING in present else ["", HEADING]
        text = "\n" * (had[-1:] not in (b"", b"\n")) + "".join(f"{line}\n" for line in [*heading, *new])
        with writing(file), file.open("ab") as opened:
            opened.write(os.fsencode(text))


def ignore(root: Path, paths: Iterable[Path]) -> list[Path]:
    """Have Git ignore these absolute paths, and give those that it tracks already, where ignoring has no effect.

    A path in the workspace at `root` goes into its .gitignore, so that clones ignore it too. A path elsewhere in the
    repository around it goes into Git's own exclude file, which leaves that repository's files as they are.
    """
    root = root.resolve()
    # Of a link, both the link and what it leads to.
    forms = (form for path in paths for form in (os.path.normpath(path.parent.resolve() / path.name), path.resolve()))
    if not (places := list(dict.fromkeys(map(Path, forms)))):
        return []
    top = Path(_git(root, "rev-parse", "--show-toplevel") or root)
    own, outer, whole = [], [], []
    for place in (place for place in places if place.is_relative_to(top)):
        if root.is_relative_to(place):
            own += [*_by_suffix(""), f"!/{RESULTS}/**"]
            outer += [] if place == root else _by_suffix("" if place == top else _pattern(place.relative_to(top)))
            continue
        whole.append(place)
        if place.is_relative_to(root):
            own.append(_pattern(place.relative_to(root)))
        else:
            outer.append(_pattern(place.relative_to(top)))
    _add_lines(root / ".gitignore", own)
    if outer:
        _add_lines(root / _git(root, "rev-parse", "--git-path", "info/exclude"), outer)
    tracked = ("ls-files", "--cached", "--ignored", "--exclude-standard", "--")
    return [place for place in whole if _git(root, *tracked, str(place))]
