"""Parquet files that hold the images themselves, in a column of bytes or, as Hugging Face has it, of bytes and path."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from noisylab.datasets.fetch.archives import Budget
from noisylab.datasets.label_formats.grid import as_text, named
from noisylab.datasets.label_formats.parquet import class_names_of, reading
from noisylab.datasets.user.label_lists import matches
from noisylab.datasets.user.packed.samples import Sample
from noisylab.datasets.user.walk import is_image, is_litter
from noisylab.errors import NoisylabError, abbreviate

SUFFIXES = (".parquet", ".parq", ".pq")
_BATCH_BYTES = 200_000_000
_MAX_NAME_BYTES = 200
_STARTS = {b"\xff\xd8": ".jpg", b"\x89PNG": ".png", b"RIFF": ".webp", b"GIF8": ".gif"}
"""Only a browser needs the suffix. The decoder goes by the content."""


def samples(budget: Budget, scratch: Path, column: str | None) -> list[Sample]:
    """The images in the image `column`, with the values of the plain columns, and classes by their names."""
    from pyarrow import parquet

    file, found = budget.archive, list[Sample]()
    scratch.mkdir()
    with reading(file):
        table = parquet.ParquetFile(file)
    with table:
        schema, classes = table.schema_arrow, class_names_of(table.schema_arrow)
        image = _image_column(file, schema, column)
        plain = [one.name for one in schema if _is_plain(one.type) or one.name in classes]
        for row in _rows(table, [image, *plain], budget):
            cell = row.pop(image)
            data, stored = (cell.get("bytes"), cell.get("path")) if isinstance(cell, dict) else (cell, None)
            if data is None and stored:
                raise NoisylabError(
                    f"{file}, row {len(found) + 1}, holds only the path {stored!r}, and not the image. "
                    "Give the folder of the images, and this file as --labels."
                )
            columns = {name: as_text(named(value, classes.get(name))) for name, value in row.items()}
            budget.spend(len(data or b"") + sum(map(len, columns.values())), 0)
            (target := scratch / str(len(found))).write_bytes(data or b"")
            found.append(Sample(_name(stored, f"{file.stem}-{len(found)}", data or b""), target, columns))
    return found


def holds_images(file: Path) -> bool:
    """Whether a Parquet file has an image column. A damaged file counts, so that reading it names the fault."""
    from pyarrow import parquet

    with suppress(NoisylabError), reading(file):
        return any(_is_image(one.type) for one in parquet.read_schema(file))
    return True


def _rows(table: Any, columns: list[str], budget: Budget) -> Iterator[dict[str, Any]]:
    """The sizes that the file declares are checked before anything is unpacked."""
    groups = [table.metadata.row_group(at) for at in range(table.num_row_groups)]
    leaves = [at for at, parts in enumerate(table.reader.column_paths) if parts[0] in columns]
    sizes = [sum(group.column(at).total_uncompressed_size for at in leaves) for group in groups]
    values = sum(max(group.num_rows, *(group.column(at).num_values // 100 for at in leaves)) for group in groups)
    Budget(budget.archive, budget.among).spend(sum(sizes), values)
    for at, size in enumerate(sizes):
        # With dictionary encoding, every row may repeat one value that is as large as the whole row group.
        with reading(budget.archive):
            for batch in table.iter_batches(min(256, 1 + _BATCH_BYTES // (size + 1)), [at], columns, use_threads=False):
                yield from batch.to_pylist()


def _image_column(file: Path, schema: Any, wanted: str | None) -> str:
    names = dict(enumerate(one.name for one in schema if _is_image(one.type)))
    if not names:
        raise NoisylabError(
            f"{file} holds no images, but only the columns {abbreviate(schema.names, 12)}. If it is a list of labels, "
            "give the folder of the images, and this file as --labels."
        )
    fitting = [at for at, name in names.items() if name == wanted] or matches(names, "path") or list(names)
    if len(fitting) > 1:
        raise NoisylabError(
            f"{file} has several columns of images: {abbreviate(names.values())}. Choose one by --path-column."
        )
    return str(names[fitting[0]])


def _is_bytes(kind: Any) -> bool:
    return "binary" in str(kind)


def _is_image(kind: Any) -> bool:
    from pyarrow import types

    return kind.get_field_index("bytes") >= 0 if types.is_struct(kind) else not kind.num_fields and _is_bytes(kind)


def _is_plain(kind: Any) -> bool:
    """Whether a column may hold labels. Masks, boxes and embeddings are not read."""
    from pyarrow import types

    if types.is_list(kind) or types.is_large_list(kind):
        return bool(types.is_string(kind.value_type) or types.is_large_string(kind.value_type))
    return not (kind.num_fields or _is_bytes(kind) or types.is_temporal(kind))


def _name(stored: object, otherwise: str, data: bytes) -> str:
    """The last part of the stored path if that can name a file. It never has a folder, so it cannot lead outside."""
    name = PureWindowsPath(stored).name if isinstance(stored, str) else ""
    is_portable = name.isprintable() and set(name).isdisjoint('<>:"|?*') and len(name.encode()) <= _MAX_NAME_BYTES
    if is_portable and not is_litter(name) and is_image(Path(), name, by_name=True):
        return name
    return otherwise + next((suffix for start, suffix in _STARTS.items() if data.startswith(start)), "")
