"""YAML files, refused before they can grow past what a plan could need."""

import json
import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError

from noisylab.errors import NoisylabError

MAX_BYTES = 600_000
MAX_CHARACTERS = 1_000_000
"""With every alias written out."""
MAX_VALUE_LENGTH = 3_000
"""Short enough that Python can print any whole number of this length."""
MAX_DEPTH = 50
_TOO_DEEP = f"values are nested past the limit of {MAX_DEPTH} levels, or an alias lies inside its own anchor."


def check_size(value: Any, source: str) -> None:
    """Of YAML nodes or plain values. What aliases share counts each time, as it will in all that copies it."""
    characters, pending = 0, [(value, 1)]
    while pending:
        value, depth = pending.pop()
        where = source
        if isinstance(value, Node):
            where = f"{source}, line {value.start_mark.line + 1}"
            value = [*chain(*value.value)] if isinstance(value, MappingNode) else value.value
        if isinstance(value, Mapping):
            value = [*chain(*value.items())]
        if isinstance(value, list):
            pending += ((inner, depth + 1) for inner in value)
        characters += len(value) if isinstance(value, str | list) else 0
        if depth > MAX_DEPTH:
            raise NoisylabError(f"{where}: {_TOO_DEEP}")
        if isinstance(value, str) and len(value) > MAX_VALUE_LENGTH:
            raise NoisylabError(f"{where}: a value is longer than the limit of {MAX_VALUE_LENGTH:,} characters.")
        if characters > MAX_CHARACTERS:
            raise NoisylabError(f"{source}: its aliases expand past the limit of {MAX_CHARACTERS:,} characters.")


def read_yaml(path: Path) -> Any:
    """YAML 1.2, as DVC reads it: `1e-3` is a number, and a key may not stand twice."""
    if path.stat().st_size > MAX_BYTES:
        raise NoisylabError(f"{path.name} is larger than the limit of {MAX_BYTES:,} bytes.")
    raw, yaml = path.read_bytes(), YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH
    try:
        text = raw.decode(json.detect_encoding(raw))  # YAML's rule is JSON's.
        # Checked as nodes, since building the values already copies whatever `<<` merges.
        check_size(document := yaml.compose(text), path.name)
        return document and yaml.constructor.construct_document(document)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise NoisylabError(f"{path.name}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    except MaxDepthExceededError as error:
        raise NoisylabError(f"{path.name}, line {error.problem_mark.line + 1}: {_TOO_DEEP}") from None
    except MarkedYAMLError as error:
        marks = [mark for mark in (error.context_mark, error.problem_mark) if mark]
        lines = " to ".join(dict.fromkeys(str(mark.line + 1) for mark in marks[-1 if "key" in error.problem else 0 :]))
        problem = re.sub(r" with value .*", "", error.problem, flags=re.DOTALL)[:200]
        hint = " Indent with spaces, not tabs." if "\\t" in problem else ""
        if "not allowed here" in problem or "<block end>" in problem:
            hint += " Check the indentation there and in the line above, and put quotes around a value with a colon."
        if odd := re.search(r"(?m)^[^#\n]*[\xa0\u2000-\u200b\u202f\u3000]", text):
            line = text.count("\n", 0, odd.end()) + 1
            hint += f" Line {line} has a special space (U+{ord(odd[0][-1]):04X}); type a plain one."
        raise NoisylabError(f"{path.name}, line {lines}: not valid YAML: {problem}.{hint}") from None
    except NoisylabError:
        raise
    except Exception as error:  # A value that does not fit its tag can raise nearly anything.
        problem = str(error).partition("\n")[0][:200]
        raise NoisylabError(f"{path.name}: not valid YAML: {problem}") from None
