"""A corrected copy of the user's own label list: the rows of the kept photos, with every column that they had."""

import codecs
import csv
import io
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from noisylab.audit.outcome.own_export import WRITERS
from noisylab.datasets.label_formats import json_lines, label_studio, parquet, workbook
from noisylab.datasets.label_formats.grid import CORRECTED, MAX_BYTES, UNCOMPUTED, as_text, past_the_limit, trim
from noisylab.datasets.label_formats.text import decode
from noisylab.datasets.source import Reading
from noisylab.datasets.user.class_names import spell
from noisylab.datasets.user.lists.listed_files import listed_rows
from noisylab.errors import NoisylabError
from noisylab.utils.spreadsheets import cell_text, path_cell, text_cell

Labels = Mapping[str, tuple[str, str]]
"""By path, each kept photo's label before and after the decisions."""
Rows = dict[int, dict[int, Any]]
"""Values by the number of their row and the place of their column."""
Encode = Callable[[str, int, Any], Any]
"""Gives the value that stands for a class, from its name, the place of the column and the value that was there."""
_PLAIN = "Leave --keep-columns out to get a list of paths and labels."


class OwnList:
    """The list `file` of the images under `root`, which is to be written to `out`."""

    def __init__(self, file: Path, out: Path, root: Path, reading: Reading) -> None:
        self._file, self._suffix, self._encoding = file, out.suffix.lower(), reading.encoding
        self._listed, self._data = listed_rows(root, file, reading), file.read_bytes()
        table = self._listed.table
        self._has_header = table.names != {at: f"column {at + 1}" for at in table.names}
        if table.grid.converted_from in WRITERS:
            suffixes = [WRITERS[table.grid.converted_from][1]]
        elif table.grid.converted_from:
            raise NoisylabError(f"{file} is JSON without an object for each image, so it cannot be copied. {_PLAIN}")
        elif self._listed.has_votes and (table.grid.last_resort or not self._has_header):
            raise NoisylabError(f"{file} holds votes, and has no CSV header to name a column of corrections. {_PLAIN}")
        elif self._data.startswith(parquet.START):
            self._write, suffixes = self._as_parquet, [".parquet"]
        elif table.grid.escaped:
            self._write, suffixes = self._as_text, [".csv", ".tsv", ".txt"]
        else:
            self._write, suffixes = self._as_json, [".jsonl", ".json"]
        if self._suffix not in suffixes:
            raise NoisylabError(f"the copy of {file.name} needs a name that ends in {' or '.join(suffixes)}.")
        header = next((cells for line, cells in table.grid.head if line == table.line), {})
        self._names = dict(header if self._has_header and not table.grid.last_resort else table.names)
        """As they are spelt in the file, by their places."""
        self._one_hot = {self._class(name): at for name, at in self._listed.one_hot.items()}
        self._added_at = max([*self._names, *self._listed.columns.places]) + 1
        """The place of the first column that the copy adds."""

    def corrected(self, labels: Labels, renames: Mapping[str, str]) -> bytes:
        """The new file's content."""
        if self._listed.table.grid.converted_from:
            return self._as_export(labels, renames)
        if self._listed.has_votes:
            self._names[self._added_at], self._one_hot = CORRECTED, {}
        elif self._one_hot:
            new_classes = sorted({new for _, new in labels.values()} - self._one_hot.keys())
            for at, name in enumerate(new_classes, self._added_at):
                if name in map(self._class, self._names.values()):
                    raise NoisylabError(f"the class {name!r} needs a column, and {self._file} has one of that name.")
                self._one_hot[name], self._names[at] = at, text_cell(name) if self._listed.table.grid.escaped else name
        kept = [row for row, path in enumerate(self._listed.paths) if path in labels]
        return self._write(kept, partial(self._correct, labels, renames))

    def _class(self, cell: str) -> str:
        return spell(cell_text(trim(cell)) if self._listed.table.grid.escaped else cell)

    def _correct(self, labels: Labels, renames: Mapping[str, str], rows: Rows, encode: Encode) -> None:
        listed = self._listed
        for at in (at for at in (listed.label_at, listed.true_label_at) if at is not None):
            cells = listed.columns.cells(at)
            for number, row in rows.items():
                answer = label_studio.labels_in(cells[number])
                old = spell(answer[0]) if answer else self._class(cells[number])
                before, after = labels[listed.paths[number]]
                # Of an image with several boxes, those of other classes stay.
                if (new := after if (at, old) == (listed.label_at, before) else renames.get(old, old)) != old:
                    row[at] = label_studio.relabelled(row[at], new) if answer else encode(new, at, row[at])
        for number, row in rows.items() if listed.has_votes else ():
            row[self._added_at] = encode(labels[listed.paths[number]][1], self._added_at, "")
        filled = [at for at in listed.one_hot.values() if listed.columns.counts(at)]
        for number, row in rows.items() if self._one_hot else ():
            old_at, new_at = (self._one_hot[name] for name in labels[listed.paths[number]])
            off = next((row.get(at) for at in filled if at != old_at), None)  # In the list's own spelling.
            row.update({at: off for at in self._one_hot.values() if at not in listed.one_hot.values()})
            row[old_at], row[new_at] = row.get(new_at), row[old_at]

    def _as_export(self, labels: Labels, renames: Mapping[str, str]) -> bytes:
        table, at = self._listed.table, self._listed.label_at
        numbered = zip(self._listed.columns.lines, self._listed.paths, strict=True)
        kept = {number: labels[path] for number, path in numbered if path in labels}
        write, column = WRITERS[table.grid.converted_from][0], CORRECTED if at is None else table.name(at)
        text = write(self._file, decode(self._file, self._data, self._encoding), column, kept, renames)
        return f"{text}\n".encode(errors="backslashreplace")

    def _as_text(self, kept: list[int], correct: Callable[[Rows, Encode], None]) -> bytes:
        table, columns, is_workbook = self._listed.table, self._listed.columns, self._data.startswith(workbook.START)
        rows: Rows = {number: {} for number in kept}
        for at in columns.places:
            if UNCOMPUTED in (cells := columns.cells(at)):
                table.cells(columns, at)  # This names the formula that has no result.
            protect = path_cell if at == self._listed.path_at else _protected
            for number, row in rows.items():
                row[at] = protect(cells[number]) if is_workbook else cells[number]
        correct(rows, lambda name, *_: text_cell(name))
        header = {at: _protected(name) if is_workbook else name for at, name in self._names.items()}
        width = max([*header, *columns.places]) + 1
        lines = [[row.get(at) or "" for at in range(width)] for row in [*[header] * self._has_header, *rows.values()]]
        ending = "\r\n" if not is_workbook and "\r\n" in decode(self._file, self._data, self._encoding) else "\n"
        if self._suffix == ".txt" and table.grid.last_resort:
            quoted = (line if table.grid.open_ended else map(_as_word, line) for line in lines)
            text = "".join(" ".join(line).rstrip() + ending for line in quoted)
        else:
            text = _delimited(lines, "\t" if self._suffix == ".tsv" else table.grid.delimiter or ",", ending)
        # Without the mark, the spreadsheet program that saved such a list would not take the copy for UTF-8.
        marks = codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
        return text.encode("utf-8-sig" if is_workbook or self._encoding or self._data.startswith(marks) else "utf-8")

    def _as_json(self, kept: list[int], correct: Callable[[Rows, Encode], None]) -> bytes:
        found = iter(json_lines.objects(self._file, decode(self._file, self._data, self._encoding)))
        places, path_at = {name: at for at, name in self._names.items()}, self._listed.path_at
        objects = [  # The table's rows lack the blank objects.
            next(one for one in found if as_text(one.get(self._names[path_at])) == cell)
            for cell in self._listed.columns.cells(path_at)
        ]
        rows = {number: {places[name]: value for name, value in objects[number].items()} for number in kept}
        correct(rows, lambda name, _, old: _like(old, name))
        texts = [
            json.dumps({self._names[at]: value for at, value in row.items()}, ensure_ascii=False)
            for row in rows.values()
        ]
        text = "\n".join(texts) if self._suffix == ".jsonl" else "[\n" + ",\n".join(texts) + "\n]"
        return f"{text}\n".encode(errors="backslashreplace")  # JSON spells a lone surrogate in the same way.

    def _as_parquet(self, kept: list[int], correct: Callable[[Rows, Encode], None]) -> bytes:
        import pyarrow
        from pyarrow.parquet import ParquetFile, write_table

        file, listed = ParquetFile(pyarrow.BufferReader(self._data)), self._listed
        if sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups)) > MAX_BYTES:
            raise past_the_limit(self._file)
        table, about = file.read().take(kept), dict(file.schema_arrow.metadata or {})
        numbering = json.loads(about.get(b"huggingface", "{}"))
        features = numbering.get("info", {}).get("features", {})

        def encode(name: str, at: int, old: Any) -> Any:
            """Hugging Face stores a class as its place in a list of names. A new name joins the end of that list."""
            if (names := features.get(self._names[at], {}).get("names")) is None:
                return _like(old, name)
            names += [name] * (name not in map(spell, names))
            return list(map(spell, names)).index(name)

        places = [at for at in (listed.label_at, listed.true_label_at, *listed.one_hot.values()) if at is not None]
        values = {at: table.column(at).to_pylist() for at in places}
        rows = {number: {at: own[row] for at, own in values.items()} for row, number in enumerate(kept)}
        correct(rows, encode)
        for at in sorted(rows[kept[0]]):
            column = [row[at] for row in rows.values()]
            if at >= table.num_columns:
                table = table.append_column(self._names[at], pyarrow.array(column))
                continue
            try:
                table = table.set_column(at, table.field(at), pyarrow.array(column, table.field(at).type))
            except (pyarrow.ArrowException, OverflowError) as error:
                raise NoisylabError(
                    f"the column {self._names[at]!r} of {self._file} has the type {table.field(at).type}, which cannot "
                    f"hold the new labels: {error}. {_PLAIN}"
                ) from error
        about |= {b"huggingface": json.dumps(numbering)} if numbering else {}
        write_table(table.replace_schema_metadata(about), buffer := io.BytesIO())
        return buffer.getvalue()


def _protected(cell: str) -> str:
    """A workbook's text, as it stays text in a CSV file."""
    return text_cell(cell_text(cell))


def _as_word(cell: str) -> str:
    """A value in a list that has spaces between several columns."""
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[\s"]', cell) else cell


def _like(old: Any, name: str) -> Any:
    """The class's name as a value of the type that `old` has, if it reads back the same."""
    if isinstance(old, list):
        return [_like(old[0], name)]
    if not isinstance(old, str):
        with suppress(ValueError):
            if isinstance(value := json.loads(name), int | float) and as_text(value) == name:
                return float(value) if isinstance(old, float) else value
    return name


def _delimited(lines: list[list[str]], delimiter: str, ending: str) -> str:
    file = io.StringIO()
    plain = csv.writer(file, delimiter=delimiter, lineterminator=ending)
    quoted = csv.writer(file, delimiter=delimiter, lineterminator=ending, quoting=csv.QUOTE_ALL)
    for line in lines:  # A spreadsheet program may split at any of these, and would run what follows as a formula.
        (quoted if re.search(r"[;\t,]\s*[=+\-@]|\r", "\0".join(line)) else plain).writerow(line)
    return file.getvalue()
