"""Whether a finished run has the test predictions that a table's columns need."""

import json
from pathlib import Path

from noisylab.pipeline.store.specs import Job, RunOptions
from noisylab.results import PREDICTIONS
from noisylab.shards.manifest import Manifest


def lacks_predictions(folder: Path, job: Job) -> bool:
    """`folder` is a whole copy of the job's result. A run that diverged, or has no test set, has none to give."""
    if not (isinstance(job.options, RunOptions) and job.options.needs_predictions):
        return False
    manifest = Manifest(folder)
    return PREDICTIONS not in manifest.files and bool(json.loads(manifest.read("summary.json"))["test"])
