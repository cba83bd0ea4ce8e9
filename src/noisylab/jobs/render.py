"""The job that writes a table, a figure or the report."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from noisylab.errors import DamagedError, NoisylabError
from noisylab.files import write_file
from noisylab.jobs import stamps, store
from noisylab.jobs.context import Context
from noisylab.plan.workspace import RESULTS, Workspace
from noisylab.results.layout import Table
from noisylab.shards.manifest import Manifest

log = logging.getLogger(__name__)
FOLDERS = {".metrics.json": "metrics/{}.json", ".curves.csv": "curves/{}.csv"}
"""What DVC reads stands in folders of its own, which dvc.yaml names."""


def _verified(workspace: Workspace, path: str) -> str | None:
    """The digest of a whole run, which is restored from its second copy if need be. None if there is no such run."""
    published, kept = workspace.root / path, store.kept_copy(workspace, path)
    for folder in (published, kept):
        if not folder.is_dir() or not any(folder.iterdir()):
            continue
        try:
            manifest = Manifest(folder)
            manifest.verify(*manifest.files.keys() - {store.WEIGHTS})
        except DamagedError as error:
            log.warning("%s. It is discarded.", error)
            with store.lock(workspace, path):
                store.discard(folder)
            continue
        if folder is kept:
            with store.lock(workspace, path):
                store.copy(kept, published)
        return manifest.digest
    return None


def _render(context: Context) -> tuple[Mapping[str, str | bytes], str]:
    """The files, and what to print. Plotting is imported only where it is needed."""
    settings, root = context.job.settings, context.workspace.root
    name, tables = settings["name"], [Table.from_dict(table) for table in settings["tables"]]
    if settings["form"] == "figure":
        from noisylab.results.figures import render_figure

        return render_figure(name, tables, root), f"Wrote {context.job.title}"
    if settings["form"] == "report":
        from noisylab.jobs.examples import collect_examples
        from noisylab.results.report import render_report

        examples = collect_examples(tables, root, settings["shared"])
        return render_report(tables, root, examples, settings["unplanned"]), f"Wrote {context.job.title}"
    from noisylab.results.tables import render_table

    rendered = render_table(tables[0], root)
    places = {name + suffix: pattern.format(name) for suffix, pattern in FOLDERS.items()}
    files = {places.get(file, file): text for file, text in rendered.files.items()}
    return files, f"\n{rendered.text.rstrip()}\n\nWrote {context.job.title}, .md and .tex"


def run(context: Context) -> dict[str, Any]:
    job, workspace = context.job, context.workspace
    digests = {path: _verified(workspace, path) for path in stamps.run_paths(job)}
    missing = [path for path, digest in digests.items() if digest is None]
    if missing and job.settings["form"] != "report":
        raise NoisylabError(f"{len(missing)} runs are missing, such as {missing[0]}. The same command will train them.")
    files, message = _render(context)
    for old in stamps.stamped_files(workspace, job.settings["name"]):
        if old.relative_to(workspace.root / RESULTS).as_posix() not in files:
            with suppress(FileNotFoundError):
                old.unlink()
    for file, content in files.items():
        write_file(workspace.root / RESULTS / file, content)
    stamps.write_stamp(workspace, job, {path: digest for path, digest in digests.items() if digest}, files)
    print(message, flush=True)
    return {}
