"""The words around a table's numbers: its preset, headings, labels and marks."""

from collections.abc import Iterable, Mapping

from noisylab.results.layout import Table
from noisylab.results.rows import Row

PRIVILEGED = "†"
PARTIAL_DATA = "‡"


def modifications(table: Table) -> list[str]:
    return table.modified + [f"epoch_scale = {table.epoch_scale:g}"] * (table.epoch_scale != 1)


def preset_label(table: Table) -> str:
    changes = modifications(table)
    return f"{table.preset} (modified: {', '.join(changes)})" if changes else table.preset


def preset_sentence(table: Table) -> str:
    scale = "" if table.preset == "paper" else " Reduced scale: not comparable with the papers' results."
    if backbones := ", ".join(dict.fromkeys(cell.features for cell in table.cells if cell.features)):
        scale = f" Heads on frozen features of {backbones}: not comparable with the papers' results."
    return f"Preset: {preset_label(table)}.{scale}"


def banners(tables: Iterable[Table]) -> list[str]:
    """The presets to show, of the tables that have not turned that off."""
    return list(dict.fromkeys(preset_sentence(table) for table in tables if table.wording.banner))


def entry_sentence(table: Table, rows: list[Row]) -> str:
    labels = " / ".join(table.measure(name).label for name in table.show)
    unit = "Test accuracy (%): " if all(table.measure(name).is_accuracy for name in table.show) else "Entries: "
    counts = sorted({len(row.cell.runs) for row in rows if not row.quoted})
    if counts in ([], [1]):
        return f"{unit}{labels}; one seed."
    return f"{unit}{labels}; mean ± standard deviation over {' or '.join(map(str, counts))} seeds."


def dataset_heading(row: Row, *, with_test_set: bool = True) -> str:
    cell, headers = row.cell, row.wording.headers
    test_set = f", {headers.get(row.test_set, row.test_set)}" if with_test_set and len(cell.test_sets) > 1 else ""
    return f"{headers.get(cell.dataset, cell.dataset_label)}{PARTIAL_DATA if cell.partial_data else ''}{test_set}"


def noise_heading(row: Row) -> str:
    return row.wording.headers.get(row.cell.noise, row.cell.noise)


def method_label(row: Row) -> str:
    return row.wording.labels.get(row.cell.method, row.cell.method_label)


def baseline_label(table: Table, rows: list[Row]) -> str:
    return next(method_label(row) for row in rows if row.cell.method == table.baseline)


def setting_label(row: Row, key: str, usual: str) -> str:
    """The user's text for `SETTING` or `SETTING=VALUE`."""
    labels = row.wording.labels
    return labels.get(f"{row.cell.method}.{key}", labels.get(key, usual))


def settings_heading(row: Row, settings: Mapping[str, str]) -> str:
    """Such as `lr = 0.1, q = 0.5`."""
    parts = (
        setting_label(row, f"{name}={value}", f"{setting_label(row, name, name)} = {value}")
        for name, value in settings.items()
    )
    return ", ".join(filter(None, parts))


def method_heading(rows: list[Row]) -> str:
    """The label of the method that these rows share."""
    forms = "; ".join(dict.fromkeys(row.cell.form for row in rows if row.cell.form))
    mark = PRIVILEGED if any(row.cell.privileged for row in rows) else ""
    return f"{method_label(rows[0])}{mark}{f' ({forms})' if forms else ''}"


def line_name(rows: list[Row], settings: Mapping[str, str]) -> str:
    return ", ".join(filter(None, (method_heading(rows), settings_heading(rows[0], settings))))
