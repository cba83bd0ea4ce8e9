"""The job that fetches a dataset's files, or verifies the ones that are there."""

from typing import Any

from noisylab.datasets.download import fetch
from noisylab.datasets.source import Download
from noisylab.files import write_file
from noisylab.jobs.context import Context


def run(context: Context) -> dict[str, Any]:
    settings = context.job.settings
    for file in settings["files"]:
        download = Download(**file | {"urls": tuple(file["urls"])})
        fetch(download, context.workspace.location(settings["dataset"], {}).downloads)
    write_file(context.workspace.root / context.job.target, "")
    return {}
