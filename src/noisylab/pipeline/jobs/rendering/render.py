"""The job that writes a table, a figure or the report."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.keys.fingerprints import Code
from noisylab.pipeline.store import artefacts, stamps
from noisylab.pipeline.store.locks import Lock
from noisylab.pipeline.store.runs import Runs
from noisylab.pipeline.store.specs import RenderJob
from noisylab.pipeline.store.workspace import RESULTS, Workspace
from noisylab.plugins.definitions import Definition
from noisylab.plugins.loaded_modules import LoadedModules
from noisylab.plugins.loading import find_roots, import_definition
from noisylab.results.layout import Table
from noisylab.utils.files import write_file

log = logging.getLogger(__name__)
FOLDERS = {".metrics.json": "metrics/{}.json", ".curves.csv": "curves/{}.csv"}
"""What DVC reads stands in folders of its own, which dvc.yaml names."""


def import_metrics(workspace: Workspace, plugins: Sequence[str], units: Iterable[str]) -> dict[str, Definition]:
    found = {}
    for unit in units:
        if (definition := import_definition(workspace, plugins, [unit], "metric")) is None:
            raise NoisylabError(f"the code of {unit} has changed since it was planned. Run the same command again.")
        found[definition.name] = definition
    return found


def with_metrics(table: Table, workspace: Workspace) -> Table:
    """The table with its metrics' functions, which rendering needs and a frozen spec cannot hold."""
    return replace(table, definitions=import_metrics(workspace, table.plugins, (one.unit for one in table.metrics)))


def _whole_runs(context: Context[RenderJob]) -> dict[str, str]:
    """The digest of each whole run, which is restored from its second copy if need be."""
    runs, digests = Runs(context.workspace), {}
    for path in stamps.run_paths(context.job):
        folder, digest, damage = runs.find(path)
        if damage:
            log.warning(
                "%s. %s", damage, "The run's other stored copy replaces it." if folder else "The run counts as missing."
            )
        if folder:
            runs.restore(path, folder)
            digests[path] = digest
        elif context.job.settings.form != "report":
            raise NoisylabError(f"the run {path} is missing. The same command will train it.")
        elif damage:
            with artefacts.lock(context.workspace, path):
                artefacts.remove(context.workspace.root / path)
    return digests


def _render(context: Context[RenderJob]) -> tuple[Mapping[str, str | bytes], str]:
    """The files, and what to print. Plotting is imported only where it is needed."""
    settings, root = context.job.settings, context.workspace.root
    name, tables = settings.name, [with_metrics(table, context.workspace) for table in settings.tables]
    if settings.form == "figure":
        from noisylab.results.figures.targets import render_figure

        return render_figure(name, tables, root), f"Wrote {context.job.title}"
    if settings.form == "report":
        from noisylab.pipeline.jobs.rendering.examples import class_names, collect_examples
        from noisylab.results.report.page import render_report

        shared = settings.shared or []
        examples, classes = collect_examples(tables, root, shared), class_names(tables, root, shared)
        return render_report(tables, root, examples, settings.unplanned or [], classes), f"Wrote {context.job.title}"
    from noisylab.results.tables.table_files import render_table

    rendered = render_table(tables[0], root)
    places = {name + suffix: pattern.format(name) for suffix, pattern in FOLDERS.items()}
    files: dict[str, str | bytes] = {places.get(file, file): text for file, text in rendered.files.items()}
    if tables[0].figure:
        from noisylab.results.figures.targets import render_figure

        files |= render_figure(name, tables, root)
    others = ".md, .tex, .png and .pdf" if tables[0].figure else ".md and .tex"
    return files, f"\n{rendered.text.rstrip()}\n\nWrote {context.job.title}, {others}"


def _check_metrics(context: Context[RenderJob]) -> None:
    """What edited code has computed must not be stamped with the key of the old."""
    tables = [table for table in context.job.settings.tables if table.metrics]
    if not tables:
        return
    code, metrics = Code(find_roots(context.workspace, tables[0].plugins)), [one for t in tables for one in t.metrics]
    for metric in (metric for metric in metrics if code.fingerprint(metric.unit) != metric.fingerprint):
        raise NoisylabError(
            f"the code of {metric.unit} has changed since this job was planned. Run the same command again."
        )
    LoadedModules(context.workspace, tables[0].plugins, *(metric.unit for metric in metrics)).check()


def run(context: Context[RenderJob]) -> dict[str, Any]:
    job, workspace = context.job, context.workspace
    digests = _whole_runs(context)
    files, message = _render(context)
    _check_metrics(context)
    for moved in stamps.set_aside_edits(workspace, job.settings.name, files):
        log.warning("%s", moved)
    for old in stamps.stamped_files(workspace, job.settings.name):
        if old.relative_to(workspace.root / RESULTS).as_posix() not in files:
            with suppress(FileNotFoundError):
                old.unlink()
    for file, content in files.items():
        write_file(workspace.root / RESULTS / file, content)
    stamps.write_stamp(workspace, job, digests, files)
    for name, entries in job.options.locks.items():
        Lock(workspace.root / name).update(entries)
    print(message, flush=True)
    return {}
