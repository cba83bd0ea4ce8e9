"""Write the manual's reference pages from the code: the commands, params.yaml, the methods and the Python API.

    python scripts/write_reference.py

Run it after you change a flag, a setting or a public docstring. A test fails while the pages are out of date.
"""

import argparse
import ast
import dataclasses
import inspect
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any

import typer
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from noisylab import api, extend, losses, testing
from noisylab.audit.auditing import Audit
from noisylab.audit.outcome.cleaning import Cleaned
from noisylab.audit.train.training import Training
from noisylab.classifier.evaluating import Evaluation
from noisylab.classifier.predicting import PhotoPredictions
from noisylab.cli import app
from noisylab.config import params
from noisylab.config.params import CorruptedTestParams
from noisylab.methods.registry import find_methods
from noisylab.recipe import Recipe

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "reference"
NOTICE = "<!-- scripts/write_reference.py writes this page from the code. Edit the code, and run it again. -->"
SECTIONS: dict[str, type[BaseModel]] = {
    "At the top level": params.Params,
    "Under `datasets.NAME`": params.DatasetParams,
    "Under `corruptions`": params.CorruptionParams,
    "Under `recipes.NAME`": Recipe,
    "Under `tables.NAME`": params.TableParams,
    "Under `tables.NAME.corrupted_tests`": CorruptedTestParams,
}
RESULTS = Audit, Cleaned, Training, Evaluation, PhotoPredictions, api.LoadedRun, api.Predictions
"""The classes that the functions of `api` return."""


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def settings_table(model: type[BaseModel]) -> str:
    rows = []
    for name, field in model.model_fields.items():
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        shown = (
            "" if default is None or isinstance(default, BaseModel) else f"`{json.dumps(to_jsonable_python(default))}`"
        )
        rows.append((f"`{name}`", "required" if field.is_required() else shown, field.description or ""))
    return table(("Setting", "Default", "Meaning"), rows)


def commands_page() -> Iterator[str]:
    yield "# Commands"
    yield "`noisylab COMMAND --help` prints the same text."
    group: Any = typer.main.get_command(app)
    for name, command in group.commands.items():
        if command.hidden:
            continue
        context = command.context_class(command, info_name=f"noisylab {name}")
        yield f"## noisylab {name}"
        yield f"    noisylab {name} {' '.join(command.collect_usage_pieces(context))}"
        yield inspect.cleandoc(command.help or "")
        if records := [record for one in command.params if (record := one.get_help_record(context))]:
            yield table(("Argument or option", "Meaning"), ((f"`{flag}`", text) for flag, text in records))


def params_page() -> Iterator[str]:
    yield "# Settings of params.yaml"
    yield (
        "[Experiments](../params.md) explains how these settings work together. A preset changes many of the defaults "
        "below, above all those of a recipe. The settings under `methods.NAME` are listed with "
        "[the methods](methods.md)."
    )
    for title, model in SECTIONS.items():
        yield f"## {title}"
        yield settings_table(model)


def methods_page() -> Iterator[str]:
    yield "# Methods and their settings"
    yield (
        "Write a method's settings under `methods.NAME` in `params.yaml`. A preset can change the defaults below. "
        "[Methods](../methods.md) gives the losses, and says which method to use."
    )
    for name, method in sorted(find_methods([]).items()):
        yield f"## {name}"
        yield " ".join(
            filter(None, [f"Tables call it {method.label or name}.", method.citation and f"{method.citation}."])
        )
        if method.Settings.model_fields:
            yield settings_table(method.Settings)


def call_form(name: str, function: Any) -> str:
    """The signature without types, which the docstring gives in words."""
    signature = inspect.signature(function)
    bare = [one.replace(annotation=one.empty) for one in signature.parameters.values() if one.name != "self"]
    return f"{name}{signature.replace(parameters=bare, return_annotation=signature.empty)}".replace("'", '"')


def docstring(value: Any) -> str:
    """As Markdown: the entries under `Args:` become a list, and an indented example stays a block of code."""
    text = inspect.getdoc(value) or ""
    for section in re.findall(r"^Args:\n(?:    .*\n?)+", text, re.MULTILINE):
        entries = re.sub(r"^    (\**\w+): ", r"- `\1`: ", section.removeprefix("Args:\n"), flags=re.MULTILINE)
        text = text.replace(section, re.sub(r"\n +", " ", entries))
    text = re.sub(
        r"^Returns:\n((?:    .*\n?)+)",
        lambda found: f"**Returns:** {' '.join(found[1].split())}\n",
        text,
        flags=re.MULTILINE,
    )
    return re.sub(r"^Example:\n", "**Example:**\n\n", text, flags=re.MULTILINE).strip()


def module_section(module: ModuleType) -> Iterator[str]:
    yield f"## {module.__name__}"
    yield docstring(module)
    for name in module.__all__:
        if (value := getattr(module, name)) in RESULTS:
            continue
        yield f"### {name}"
        if inspect.isfunction(value) or (module is losses and not dataclasses.is_dataclass(value)):
            yield f"```python\n{call_form(name, value)}\n```"
        yield docstring(value)


def attributes(result: type) -> dict[str, str]:
    """The docstring of each public attribute and property. Python drops those of attributes, so the source is read."""
    found = dict.fromkeys(getattr(result, "__dataclass_fields__", ()), "")
    for cls in reversed(result.__mro__[:-1]):
        for block in ast.walk(ast.parse(inspect.getsource(cls))):
            for pair in pairwise(block.body if isinstance(block, ast.ClassDef | ast.FunctionDef) else ()):
                match pair:
                    case ast.AnnAssign(target=target), ast.Expr(ast.Constant(str(text))):
                        found[ast.unparse(target).removeprefix("self.")] = text
    found |= {
        name: member.__doc__ or ""
        for name, member in vars(result).items()
        if isinstance(member, property | cached_property)
    }
    return {name: text for name, text in found.items() if not name.startswith("_")}


def results_section() -> Iterator[str]:
    yield "## What the functions return"
    for result in RESULTS:
        yield f"### {result.__name__}"
        yield docstring(result)
        yield table(("Attribute", "Meaning"), ((f"`{name}`", text) for name, text in attributes(result).items()))
        for name, method in inspect.getmembers(result, inspect.isfunction):
            if not name.startswith("_"):
                yield f"#### {result.__name__}.{name}"
                yield f"```python\n{call_form(name, method)}\n```"
                yield docstring(method)


def python_page() -> Iterator[str]:
    yield "# Python API"
    yield from module_section(api)
    yield from results_section()
    for module in (extend, losses, testing):
        yield from module_section(module)


def pages() -> dict[Path, str]:
    writers = {"commands": commands_page, "params": params_page, "methods": methods_page, "python": python_page}
    return {
        FOLDER / f"{name}.md": "\n\n".join([NOTICE, *filter(None, write())]) + "\n" for name, write in writers.items()
    }


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter).parse_args()
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
