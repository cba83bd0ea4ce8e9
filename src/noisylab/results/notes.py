"""What a reader must be told below a table or a figure: what its marks mean, and doubts about its runs."""

import re

from noisylab.results import PREDICTIONS
from noisylab.results.captions import (
    PARTIAL_DATA,
    PRIVILEGED,
    baseline_label,
    method_label,
    noise_heading,
    setting_label,
)
from noisylab.results.layout import Table
from noisylab.results.measures.catalogue import ECE_BINS, LAST_EPOCHS
from noisylab.results.published import source_note
from noisylab.results.recipe_differences import recipe_notes
from noisylab.results.rows import Row, before_tuning, group, with_baselines
from noisylab.utils.gpus import CHOOSE_CPU

ORACLE = "An oracle is the highest test accuracy of any epoch, so the test set chose it."
_MEANINGS = {
    "selected": "Selected is the test accuracy at the epoch that was best on validation data.",
    "last10": f"Last 10 is the mean test accuracy of the last {LAST_EPOCHS} scored epochs, or of all if fewer.",
    "balanced": "Balanced is the mean of the classes' recalls after the last epoch.",
    "ece": f"ECE is the expected calibration error after the last epoch, over {ECE_BINS} bins of equal width.",
    "seconds": "Seconds are those of one run's epochs, evaluation included. They depend on the machine and its load.",
}
_WARNINGS_SHOWN = 5


def caveats(rows: list[Row]) -> list[str]:
    """What holds for any picture of these rows, be it a table or a plot."""
    notes = []
    if any(row.cell.privileged for row in rows):
        notes.append(
            f"{PRIVILEGED} Privileged: the method was told the noise rate, the true matrix or some true labels."
        )
    if any(row.cell.partial_data for row in rows):
        notes.append(f"{PARTIAL_DATA} A partial copy of the dataset.")
    if noises := sorted({row.cell.feature_noise for row in rows if row.cell.features}):
        deviations = " or ".join(f"{noise:g}" for noise in noises)
        views = f"Gaussian noise of deviation {deviations} on the standardised features stands in for it"
        views = views if any(noises) else "all views of an image are equal"
        notes.append(f"Frozen features allow no image augmentation: {views}. Mixup blends feature vectors.")
    runs = {ref.key: row.finished.get(ref.seed) for row in before_tuning(rows) for ref in row.cell.runs}
    if pending := sum(run is None for run in runs.values()):
        notes.append(f"Partial: {pending} of {len(runs)} runs are pending.")
    if diverged := sum(run is not None and run.summary["status"] == "diverged" for run in runs.values()):
        notes.append(f"{diverged} of {len(runs)} runs diverged. Means leave them out, which flatters their methods.")
    return notes


def figure_notes(tables: list[Table], drawn: list[list[Row]]) -> list[str]:
    """`drawn` has the rows of each table."""
    rows = [row for own in drawn for row in own]
    recipes = [note for own in drawn for note in recipe_notes(own, in_table=False)]
    several = any(len(row.done) > 1 for row in rows)
    spread = "Means over seeds; bars and bands are one standard deviation." if several else "One seed."
    return list(dict.fromkeys([spread, *(note for table in tables for note in table.notes), *recipes, *caveats(rows)]))


def table_notes(table: Table, rows: list[Row]) -> list[str]:
    notes = [*table.notes, *recipe_notes(rows, in_table=True)]
    if any(table.measure(name).oracle for name in table.show):
        notes.append("Best is an oracle: the highest test accuracy of any epoch, so the test set chose it.")
    notes += [_MEANINGS[name] for name in table.show if name in _MEANINGS]
    notes += _missing_values(table, rows) + _tuning(table, rows) + caveats(rows)
    if any(row.published for row in rows):
        notes.append(source_note(table))
    if any(row.quoted for row in rows):
        notes.append("Quoted rows were not run here; the paper takes them from other work.")
    trained = before_tuning(rows)
    return notes + _unmatched(table, rows) + _mixtures(trained) + _compile_errors(trained) + _warnings(rows)


def _missing_values(table: Table, rows: list[Row]) -> list[str]:
    """Why a finished cell has no value in a column that the table shows."""
    reasons: dict[str, dict[str, None]] = {}
    for row, name in ((row, name) for row in rows for name in table.show if row.done and row.test_set):
        measure = table.measure(name)
        if row.values[name] or not (measure.from_predictions or name == "last10"):
            continue
        if name == "last10":
            why = "a test set was not evaluated in each of those epochs"
        elif any(PREDICTIONS not in run.manifest.files for run in row.done.values()):
            why = f"a run was stored without its test predictions. Building results/{table.name}.csv adds them"
        else:
            why = "a run keeps the probability of every class only for its first test sets"
        reasons.setdefault(why, {})[measure.label] = None
    return [f"No value is given for {', '.join(labels)} where {why}." for why, labels in reasons.items()]


def _unmatched(table: Table, rows: list[Row]) -> list[str]:
    """Why some rows have no difference to the baseline."""
    if not table.baseline:
        return []
    if all(row.cell.method != table.baseline for row in rows):
        return [f"No differences are given, as the baseline {table.baseline} has no cell in this table."]
    alone = [row for row, baseline in with_baselines(table, rows) if baseline is None and not row.quoted]
    names = ", ".join(dict.fromkeys(method_label(row) for row in alone if row.cell.method != table.baseline))
    why = f"the baseline {baseline_label(table, rows)} has no row with the same noise and varied value"
    return [f"Differences are missing for {names}, where {why}."] if names else []


def _tuning(table: Table, rows: list[Row]) -> list[str]:
    """Where methods are offered different values of a setting, each list names its methods."""
    offers: dict[str, dict[str, dict[str, None]]] = {}
    for row in (candidate for tuned in rows for candidate in tuned.candidates):
        for name, value in row.cell.varied_settings.items():
            by_method = offers.setdefault(setting_label(row, name, name), {})
            by_method.setdefault(method_label(row), {})[value] = None
    lists = []
    for name, by_method in offers.items():
        alike = group(by_method.items(), lambda offer: ", ".join(offer[1]))
        for values, offered in alike.items():
            methods = f" for {' and '.join(method for method, _ in offered)}" if len(alike) > 1 else ""
            lists.append(f"{name} = {values}{methods}")
    what = "values are chosen from the grid of" if table.grid else "value is chosen from"
    how = f"by mean validation accuracy at the {table.tune} epoch"
    return [f"Tuned: each cell's {what} {'; '.join(lists)}, {how}."] if lists else []


def _mixtures(rows: list[Row]) -> list[str]:
    seen: dict[str, set[str]] = {}
    for provenance in (run.provenance for row in rows for run in row.finished.values()):
        seen.setdefault("devices", set()).update(map(str, provenance.get("devices") or []))
        for key, what in (("threads", "thread counts"), ("compile", "settings of compile")):
            if provenance.get(key) is not None:
                seen.setdefault(what, set()).add(str(provenance[key]).lower())
        seen.setdefault("precisions of features", set()).update(provenance.get("feature_precisions") or [])
        for library, version in (provenance.get("versions") or {}).items():
            seen.setdefault(f"versions of {library}", set()).add(str(version))
    mixed = [f"{what} ({', '.join(sorted(values))})" for what, values in sorted(seen.items()) if len(values) > 1]
    return [f"These runs mix {'; '.join(mixed)}."] if mixed else []


def _compile_errors(rows: list[Row]) -> list[str]:
    errors = {run.folder: run.provenance.get("compile_error") for row in rows for run in row.finished.values()}
    failed = [str(error) for error in errors.values() if error]
    kinds = ", ".join(sorted(set(failed)))
    return [f"Compilation failed in {len(failed)} of {len(errors)} runs ({kinds}); see their logs."] if failed else []


def _warnings(rows: list[Row]) -> list[str]:
    """An unused GPU, then the commonest warnings, counting those that differ only in their numbers as one."""
    raised = [
        (run.folder, row, str(warning))
        for row in rows
        for run in row.finished.values()
        for warning in run.summary.get("warnings") or []
    ]
    kinds = group(raised, lambda item: re.sub(r"[0-9]+(\.[0-9]+)?", "#", item[2])).values()
    counted = [(len({item[0] for item in kind}), kind[0]) for kind in kinds]
    counted.sort(key=lambda pair: (CHOOSE_CPU not in pair[1][2], -pair[0]))
    notes = []
    for count, (_, row, warning) in counted[:_WARNINGS_SHOWN]:
        where = f"{count} runs (first: " if count > 1 else "1 run ("
        notes.append(f"Warning in {where}{method_label(row)}, {noise_heading(row)}): {warning}")
    if len(counted) > _WARNINGS_SHOWN:
        notes.append(f"Further kinds of warning, in the runs' summaries: {len(counted) - _WARNINGS_SHOWN}.")
    return notes
