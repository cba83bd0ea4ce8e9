"""From the bytes of a user's text file to its text. The encoding is never guessed."""

import codecs
import re
from pathlib import Path

from noisylab.errors import NoisylabError

FLAG = "--encoding (`encoding` in params.yaml)"
_ADVICE = f"Save it as UTF-8, or name its encoding by {FLAG}, such as cp1252, cp1251 or shift_jis."
# The mark of UTF-32 starts as that of UTF-16 does, so it comes first.
_MARKS = {"\ufeff".encode(name): name for name in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")}


def decode(path: Path, data: bytes, encoding: str | None = None, advice: str = _ADVICE) -> str:
    """By the file's byte-order mark, or else as `encoding`, or else as UTF-8."""
    name = next((name for mark, name in _MARKS.items() if data.startswith(mark)), encoding or "UTF-8")
    try:
        return data.decode(name).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        before = re.split(r"\r\n|\r|\n", error.object[: error.start].decode(name, "replace"))
        rest = re.split(r"[\r\n]", error.object[error.start :][:100].decode(name, "replace"))[0]
        line = before[-1][-100:] + rest
        raise NoisylabError(f"{path}, line {len(before)}, is not {name} text: {line!r}. {advice}") from None
    except (LookupError, ValueError):
        raise NoisylabError(f"there is no encoding {encoding!r}. Give a name such as cp1251 or shift_jis.") from None


def contradicts(data: bytes, encoding: str) -> bool:
    """Whether a file without a byte-order mark is non-ASCII text in UTF-8, although `encoding` names another."""
    try:
        is_other = not codecs.lookup(encoding).name.startswith("utf-")
        return is_other and not data.startswith(codecs.BOM_UTF8) and not data.decode().isascii()
    except (LookupError, ValueError):
        return False
