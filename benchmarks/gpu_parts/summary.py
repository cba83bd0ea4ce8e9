"""The results beside their goals, as JSON and as Markdown. A rehearsal or a changed cell is given no verdict."""

import math
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import Any

from gpu_parts.agenda import WORKLOADS, run_name, speed_name
from gpu_parts.ledger import Ledger
from noisylab.utils.text import duration, one_line

GOAL_RATE, GOAL_TIMES_USUAL, GOAL_POINTS = 80_000, 5, 1
GOAL_CARD = "H100"
Entry = dict[str, Any]
NONE = "–"


def _seconds_left(cell: Entry, run: Entry, items: dict[str, Entry]) -> float | None:
    """By the run's own epochs, or another seed's, or else the timed workload, which has no evaluation."""
    entry = items.get(run_name(cell, run), {})
    if progress := entry.get("paused"):
        return float(progress["seconds"] * (progress["epochs"] / progress["epoch"] - 1))
    if entry:
        return 0
    others = (items.get(run_name(cell, other), {}) for other in cell["runs"])
    if seconds := [other["provenance"]["seconds"] for other in others if other.get("status") == "passed"]:
        return fmean(seconds)
    rate = items.get(speed_name(cell["recipe"]), {}).get("member_images_per_second")
    return cell["member_images"] / rate if rate else None


def _cell(cell: Entry, items: dict[str, Entry]) -> Entry:
    entries = [items.get(run_name(cell, run), {}) for run in cell["runs"]]
    values = [entry["accuracy"][cell["measure"]] for entry in entries if entry.get("status") == "passed"]
    left = [_seconds_left(cell, run, items) for run in cell["runs"]]
    return cell | {
        "seeds_done": len(values),
        "seeds_failed": sum(entry.get("status") == "failed" for entry in entries),
        "accuracy": fmean(values) if values else None,
        "gap": fmean(values) - cell["published"] if values and cell["as_published"] else None,
        "seconds_left": None if None in left else sum(filter(None, left)),
    }


def report(ledger: Ledger, names: list[str]) -> Entry:
    items = {name: ledger.items[name] for name in names if name in ledger.items}
    left = [name for name in names if not ledger.is_finished(name)]
    return ledger.content() | {"cells": [_cell(cell, items) for cell in ledger.cells], "items": items, "left": left}


def _largest(entry: Entry, kind: str) -> float:
    values = (phase[kind] for phase in entry["phases"].values())
    return max(math.inf if value is None else value for value in values)


def outcome(entry: Entry) -> str:
    if entry["status"] == "failed":
        return f"FAILED: {'; '.join(entry['problems'])}"
    if "paused" in entry:
        return "paused after epoch {epoch} of {epochs}".format(**entry["paused"])
    if "phases" in entry:
        return f"loss within {_largest(entry, 'loss'):.0e}, gradients within {_largest(entry, 'gradient'):.0e}"
    if "accuracy" in entry:
        return "best {best:.2f} %, last {last:.2f} %".format(**entry["accuracy"])
    return f"{entry['member_images_per_second']:,.0f} member-images a second"


def _table(header: Iterable[str], rows: Iterable[Iterable[object]]) -> str:
    header = list(header)
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in [header, ["---"] * len(header), *rows])


def _checks(content: Entry) -> Iterator[str]:
    def row(part: str) -> list[object]:
        entries = [entry for name, entry in content["items"].items() if name.startswith(f"{part} ")]
        compared = [entry for entry in entries if "phases" in entry]
        return [
            part,
            *(sum(entry["status"] == status for entry in entries) for status in ("passed", "failed")),
            sum(name.startswith(f"{part} ") for name in content["left"]),
            sum(len(entry["phases"]) for entry in compared),
            *(
                f"{max(_largest(entry, kind) for entry in compared):.1e}" if compared else NONE
                for kind in ("loss", "gradient", "state")
            ),
        ]

    yield "## Methods against the CPU"
    header = ("Steps", "Passed", "Failed", "Left", "Phases", "Loss", "Gradients", "State")
    yield _table(header, map(row, ("eager", "compiled")))
    yield "The last three are the largest relative differences in any step, in float32."


def _speed(content: Entry) -> Iterator[str]:
    identity, rows = content["identity"], []
    for recipe in WORKLOADS:
        name = speed_name(recipe)
        entry = content["items"].get(name, {})
        if entry.get("status") != "passed":
            rows.append([name.removeprefix("speed "), entry.get("status", "left"), *[NONE] * 4])
            continue
        rate, times, turns = entry["member_images_per_second"], entry["times_usual"], entry["turns"]["ours"]
        verdict = NONE
        if recipe == "dual" and not identity["rehearsal"] and GOAL_CARD in identity["device"]:
            met = {"rate": rate >= GOAL_RATE, "ratio": times >= GOAL_TIMES_USUAL}
            verdict = ", ".join(f"{goal} {'met' if is_met else 'MISSED'}" for goal, is_met in met.items())
        title = "{members} × {network}, {method}, batch {recipe[batch_size]}".format(**entry)
        spread = f"{max(turns) / min(turns) - 1:.0%}"
        rows.append([title, f"{rate:,.0f}", spread, f"{times:.2f}", f"{entry['share_of_floor']:.0%}", verdict])
    yield "## Speed"
    yield _table(
        ("Workload", "Member-images a second", "Spread", "Times the usual script", "Of the floor", "Goals"), rows
    )
    yield (
        f"The goals are for five ResNet-18 on an {GOAL_CARD}: {GOAL_RATE:,} member-images a second, and"
        f" {GOAL_TIMES_USUAL} times the usual script. The spread is from the quickest timed epoch to the slowest."
    )


def _verdict(cell: Entry) -> str:
    if not cell["as_published"]:
        return "not comparable"
    if cell["gap"] is None:
        return NONE
    so_far = " so far" if cell["seeds_done"] < len(cell["runs"]) else ""
    return f"{cell['gap']:+.2f}, {'met' if abs(cell['gap']) <= GOAL_POINTS else 'MISSED'}{so_far}"


def _cells(content: Entry) -> Iterator[str]:
    yield "## Cells of the papers, on CIFAR-100"
    if not (cells := content["cells"]):
        yield "Not run: they need `--cifar100 PATH`."
        return
    rows = (
        [
            f"{cell['method']} at {cell['noise']}",
            cell["measure"],
            f"{cell['seeds_done']} of {len(cell['runs'])}"
            + f", {cell['seeds_failed']} FAILED" * bool(cell["seeds_failed"]),
            NONE if cell["accuracy"] is None else f"{cell['accuracy']:.2f}",
            f"{cell['published']:.2f}",
            _verdict(cell),
            "unknown" if (left := cell["seconds_left"]) is None else duration(left) if left else NONE,
        ]
        for cell in cells
    )
    yield _table(("Cell", "Epoch", "Seeds", "Ours", "Published", f"Within {GOAL_POINTS} point", "Time left"), rows)
    if not all(cell["as_published"] for cell in cells):
        yield "Not comparable: a miniature, or a partial copy of the data."
    clean, corrupted = (cell for cell in cells if cell["method"] == "ce")
    if clean["gap"] is not None and corrupted["gap"] is not None:
        yield (
            f"Corrupted images cost `ce` {clean['accuracy'] - corrupted['accuracy']:.2f} points, and in the paper"
            f" {clean['published'] - corrupted['published']:.2f}. A like fall speaks for a like severity."
        )
    seconds = [cell["seconds_left"] for cell in cells]
    if None not in seconds and any(seconds):
        yield f"About {duration(sum(seconds))} of training is left. Starts and compilation come on top."


def markdown(content: Entry) -> str:
    identity, items = content["identity"], content["items"]
    title = (
        "Rehearsal in miniature: nothing here was measured on a GPU" if identity["rehearsal"] else "noisylab on a GPU"
    )
    latest = max((entry["time"] for entry in items.values()), default="none yet")
    parts = [
        f"# {title}",
        "{device}; torch {torch}; code {noisylab} and {benchmark}.".format(**identity) + f" Latest result: {latest}.",
        *_checks(content),
        *_speed(content),
        *_cells(content),
    ]
    failures = [f"{name}: {problem}" for name, entry in items.items() for problem in entry.get("problems", [])]
    warnings = [f"{name}: {warning}" for name, entry in items.items() for warning in entry.get("warnings", [])]
    for heading, lines in (("Failures", failures), ("Warnings of the runs", warnings)):
        if lines:  # As a block of code, in which a message stays text.
            parts += [f"## {heading}", "\n".join(f"    {one_line(line)}" for line in lines)]
    return "\n\n".join(parts) + "\n"
