"""The job that fetches a dataset's files, or verifies the ones that are there."""

from typing import Any

from noisylab.datasets.fetch.download import fetch
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.store.specs import DownloadJob
from noisylab.utils.files import write_file


def run(context: Context[DownloadJob]) -> dict[str, Any]:
    settings = context.job.settings
    for file in settings.files:
        fetch(file, context.workspace.location(settings.dataset, {}).downloads)
    write_file(context.workspace.root / context.job.target, "")
    return {}
