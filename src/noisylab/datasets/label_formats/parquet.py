"""Parquet, with the class names that Hugging Face keeps in its metadata. Rows are numbered in place of lines."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from noisylab.datasets.label_formats.grid import (
    MAX_BYTES,
    MAX_LINES,
    MAX_VALUE_LENGTH,
    Grid,
    as_text,
    check_unpacked,
    count_trimmed,
    named,
    past_the_limit,
    sparse,
    too_long,
    trim,
)
from noisylab.errors import NoisylabError

START = b"PAR1"
_FREE_BYTES, _BYTES_PER_BYTE = 20_000_000, 500
_FREE_VALUES, _VALUES_PER_BYTE = 200_000, 10
_SHORT = 100
"""Bytes for each row. A column with more holds no splits, so it is read only if it is used."""
_BATCH = 65_536
_NO_DICTIONARY = {"DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"}


def grids(path: Path, data: bytes) -> list[Grid]:
    columns = ParquetColumns(path, data)
    return [Grid([(0, sparse(columns.names))], columns, escaped=False)]


class ParquetColumns:
    """`Columns` that are unpacked one at a time. A value that many rows share becomes text only once."""

    def __init__(self, path: Path, data: bytes) -> None:
        import pyarrow
        from pyarrow import parquet

        self._path, self._size = path, len(data)
        with reading(self._path):
            self._plain = parquet.ParquetFile(pyarrow.BufferReader(data))
            metadata, self._schema = self._plain.metadata, self._plain.schema_arrow
            self._coded = parquet.ParquetFile(
                pyarrow.BufferReader(data), metadata=metadata, read_dictionary=range(metadata.num_columns)
            )
        self._groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
        if (rows := sum(group.num_rows for group in self._groups)) > MAX_LINES:
            raise past_the_limit(path)
        check_unpacked(path, self._size, rows, "rows", _FREE_VALUES, _VALUES_PER_BYTE)
        self.names, self.lines, self.places = self._schema.names, range(1, rows + 1), range(len(self._schema))
        self._leaves: dict[str, list[int]] = {}
        for leaf, parts in enumerate(self._plain.reader.column_paths):
            self._leaves.setdefault(parts[0], []).append(leaf)
        self._classes = class_names_of(self._schema)

    def cells(self, at: int) -> list[str]:
        cells: list[str] = []
        for texts, codes in self._batches(at):
            cells += map(texts.__getitem__, codes.tolist())
            if len(longest := max(texts, key=len)) > MAX_VALUE_LENGTH and longest in cells:
                raise too_long(self._path, cells.index(longest) + 1, longest)
        return cells

    def counts(self, at: int) -> Counter[str]:
        counts: Counter[str] = Counter()
        unpacked = sum(chunk.total_uncompressed_size for chunk in self._chunks(at))
        if self._schema.field(at).type.num_fields or unpacked > _SHORT * (len(self.lines) + 100 * len(self._groups)):
            return counts
        with suppress(_NotText):
            for texts, codes in self._batches(at):
                if max(map(len, texts)) > MAX_VALUE_LENGTH:
                    return Counter()
                counts.update(count_trimmed(zip(texts, np.bincount(codes, minlength=len(texts)).tolist(), strict=True)))
        return +counts

    def rows_with(self, at: int, wanted: Callable[[str], bool]) -> list[int]:
        marks = [
            np.array([bool(trim(text)) and wanted(trim(text)) for text in texts])[codes]
            for texts, codes in self._batches(at)
        ]
        return np.flatnonzero(np.concatenate(marks)).tolist()

    def _chunks(self, at: int) -> list[Any]:
        return [group.column(leaf) for group in self._groups for leaf in self._leaves[self.names[at]]]

    def _batches(self, at: int) -> Iterator[tuple[list[str], Any]]:
        """For some rows at a time: the values as text, and an array with the number of each row's value."""
        import pyarrow

        chunks, kind = self._chunks(at), self._schema.field(at).type
        if (unpacked := sum(chunk.total_uncompressed_size for chunk in chunks)) > MAX_BYTES:
            raise past_the_limit(self._path)
        check_unpacked(self._path, self._size, unpacked, "bytes", _FREE_BYTES, _BYTES_PER_BYTE)
        values = sum(chunk.num_values for chunk in chunks) // len(self._leaves[self.names[at]])
        check_unpacked(self._path, self._size, values, "values in a column", _FREE_VALUES, _VALUES_PER_BYTE)
        file, size = self._coded, _BATCH
        if kind.num_fields or any(_NO_DICTIONARY & {chunk.physical_type, *chunk.encodings} for chunk in chunks):
            # These cannot be read as a dictionary, and each row may repeat a value as long as the whole column.
            file, size = self._plain, min(_BATCH, 1 + (_FREE_BYTES + 64 * self._size) // (unpacked + 1))
        with reading(self._path):
            for batch in file.iter_batches(size, columns=[self.names[at]], use_threads=False):
                column = batch.column(self.names[:at].count(self.names[at]))
                if kind.num_fields or pyarrow.types.is_null(kind):
                    yield self._texts(at, column.to_pylist()), np.arange(len(column))
                else:
                    coded = (column.cast("string") if pyarrow.types.is_temporal(kind) else column).dictionary_encode()
                    texts = [*self._texts(at, coded.dictionary.to_pylist()), ""]
                    yield texts, coded.indices.cast("int64").fill_null(len(texts) - 1).to_numpy()

    def _texts(self, at: int, values: list[Any]) -> list[str]:
        values = [value.get("bytes") or value.get("path") if isinstance(value, dict) else value for value in values]
        try:
            values = [value.decode() if isinstance(value, bytes) else value for value in values]
        except UnicodeDecodeError:
            raise _NotText(
                f"{self._path} holds the images themselves, or other bytes, in {self.names[at]!r}. "
                "Give that file in place of the image folder, and not as a list."
            ) from None
        return [as_text(named(value, self._classes.get(self.names[at]))) for value in values]


def class_names_of(schema: Any) -> dict[str, list[str]]:
    """The names that Hugging Face stores for the class numbers in each column, also in a column of lists."""
    found = {}
    with suppress(AttributeError, KeyError, TypeError, ValueError, RecursionError):
        for column, feature in json.loads(schema.metadata[b"huggingface"])["info"]["features"].items():
            inner = feature[0] if isinstance(feature, list) and feature else feature.get("feature", feature)
            if isinstance(inner, dict) and isinstance(names := inner.get("names"), list):
                found[column] = list(map(str, names))
    return found


@contextmanager
def reading(path: Path) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise NoisylabError(f"{path} is a damaged Parquet file: {error}") from error


class _NotText(NoisylabError):
    """A column holds bytes. That matters only if the column is used."""
