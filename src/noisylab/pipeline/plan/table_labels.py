"""A table's own caption, headers and labels, checked against its cells."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from decimal import Decimal
from typing import Any

from noisylab.config.params import PRESETS, TableParams
from noisylab.config.preset import load_preset
from noisylab.config.reading import params_error
from noisylab.config.resolve import Resolver
from noisylab.errors import NoisylabError, suggest
from noisylab.noise.names import parse_noise
from noisylab.pipeline.plan.corrupted_tests import corrupted_columns
from noisylab.pipeline.plan.sweeps import MEMBERS
from noisylab.results.layout import LABEL_COLUMNS, Wording
from noisylab.utils.text import as_written

_KIND_WORDS = {
    "y": "Sym.",
    "x": "Corrupted",
    "pair": "Pair",
    "randmat": "Rand. matrix",
    "classmap": "Class map",
    "instance": "Inst.",
    "open": "Open-set",
}
_RATE = r"(?P<rate>[0-9]+(?:\.[0-9]+)?)"


def noise_in_words(name: str) -> str:
    """`Sym. 40 %` for `0.4y`. A kind that has no word here keeps its name."""
    parts = []
    for part in name.split("+"):
        if match := re.fullmatch(rf"{_RATE}(?P<kind>[xy])", part) or re.fullmatch(rf"(?P<kind>.+)-{_RATE}", part):
            percent = (100 * Decimal(match["rate"])).normalize()
            parts.append(f"{_KIND_WORDS.get(match['kind'], match['kind'])} {percent:f} %")
        elif part.startswith("human-"):
            parts.append(f"Human ({part.removeprefix('human-')})")
        else:
            parts.append("Clean" if part == "clean" else part)
    return " + ".join(parts)


def wording_of(resolver: Resolver, name: str, table: TableParams, cells: list[dict[str, Any]]) -> Wording:
    where, noises = f"tables.{name}", table.noises or []
    headers = {noise: noise_in_words(noise) for noise in noises if table.noise_headers == "words"}
    if "clean" in headers and not all(
        resolver.datasets.source(dataset).true_labels for dataset in table.datasets or []
    ):
        headers["clean"] = "No added noise"
    if not table.headers and not table.labels:
        return Wording(table.caption or "", headers, {}, table.banner, table.bold, table.latex)

    # What is right under one preset must not stop another, in which a paper's table has other cells.
    presets = [load_preset(preset) for preset in PRESETS]
    papers = filter(None, (preset.paper_tables().get(name) for preset in presets))
    versions = [table, *(usual.changed_by(resolver.params.tables[name]) for usual, _ in papers)]
    columns, rows = _columns(resolver, versions), _rows(cells, versions, [preset.members for preset in presets])
    for section, other, keys, known in (
        ("headers", "labels", table.headers.keys() - set(columns), rows),
        ("labels", "headers", table.labels.keys() - rows.keys(), columns),
    ):
        for key in sorted(keys & set(known)):
            raise params_error(f"{where}.{section}.{key}", f"this belongs under `{other}`")
    headers |= _checked(table.headers, columns, _column_key, f"{where}.headers", "noise, dataset or column")
    labels = _checked(table.labels, rows, _row_key, f"{where}.labels", "method, varied setting or SETTING=VALUE")
    return Wording(table.caption or "", headers, labels, table.banner, table.bold, table.latex)


def _columns(resolver: Resolver, versions: list[TableParams]) -> list[str]:
    datasets = [dataset for version in versions for dataset in version.datasets or []]
    test_sets = [
        name for source in map(resolver.datasets.source, datasets) for name in source.test_sets if source.test_sets[1:]
    ]
    for source in map(resolver.datasets.source, datasets):
        test_sets += corrupted_columns(versions[0].corrupted_tests, source.test_sets)
    return [*(noise for version in versions for noise in version.noises or []), *datasets, *test_sets, *LABEL_COLUMNS]


def _rows(cells: list[dict[str, Any]], versions: list[TableParams], ensemble_sizes: list[int]) -> dict[str, None]:
    """`cells` are those of the first version."""
    table = versions[0]
    values = [(cell["method"], *item) for cell in cells for item in cell["varied_settings"].items()]
    for version in (version for version in versions if version.vary != table.vary):
        varied = [(setting, as_written(value)) for setting, listed in version.vary.items() for value in listed]
        values += [(method, *item) for method in version.methods or [] for item in varied]
    if any("ensemble" in listed for key, listed in [*table.vary.items(), *table.grid.items()] if key.endswith(MEMBERS)):
        methods = sorted({method for method, setting, _ in values if setting == MEMBERS})
        values += [(method, MEMBERS, str(size)) for method in methods for size in ensemble_sizes]
    rows = dict.fromkeys(method for version in versions for method in version.methods or [])
    for method, setting, value in dict.fromkeys(values):
        rows |= dict.fromkeys(aim + key for aim in ("", f"{method}.") for key in (setting, f"{setting}={value}"))
    return rows


def _checked(
    given: dict[str, str], known: Collection[str], spell: Callable[[str], str], where: str, what: str
) -> dict[str, str]:
    """The texts under the spellings that cells have."""
    spellings = {spell(key): key for key in known} if given else {}
    found: dict[str, str] = {}
    for written in given:
        key = written if written in known else spellings.get(spell(written))
        if key is None:
            raise params_error(f"{where}.{written}", f"the table has no such {what}. {suggest(written, known)}")
        if found.setdefault(key, written) != written:
            raise params_error(
                f"{where}.{written}", f"'{found[key]}' names the same thing. Keep only one of the two entries."
            )
    return {key: given[written] for key, written in found.items()}


def _column_key(key: str) -> str:
    with suppress(NoisylabError):
        return parse_noise(key, None).name
    return key.lower() if key.lower() in LABEL_COLUMNS else key


def _row_key(key: str) -> str:
    """`lr = 1e-3` is `lr=0.001`."""
    name, equals, value = (part.strip() for part in key.partition("="))
    with suppress(ValueError):
        value = repr(float(value))
    return name + equals + value.replace(" ", "")
