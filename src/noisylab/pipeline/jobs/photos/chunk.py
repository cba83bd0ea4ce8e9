"""The job that scans and embeds one chunk of a dataset's photos into the photo commands' cache."""

import logging
from importlib import import_module
from pathlib import Path
from typing import Any

from noisylab.audit.scan.scanner import Scanner, open_scanner
from noisylab.datasets.fetch.digests import file_digests
from noisylab.datasets.value_range import ValueRange
from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.jobs.photos.common import photo_folder, scan_record, use_device
from noisylab.pipeline.jobs.photos.shared_cache import CacheInTurns, sole_use
from noisylab.pipeline.store.specs import DONE, PhotoJob
from noisylab.utils.files import read_json, write_file
from noisylab.utils.progress import Reporter

log = logging.getLogger("noisylab")


def run(context: Context[PhotoJob]) -> dict[str, Any]:
    job, workspace, cache = context.job, context.workspace, Path(context.job.options.cache)
    record, reporter = scan_record(context), Reporter()
    if not record.folder.is_dir():  # The setup job has made it.
        raise NoisylabError(
            f"this machine does not see the cache in {cache}. Set NOISYLAB_CACHE to a folder that all nodes share."
        )
    use_device(job.options.device)
    import_module("timm")  # That takes seconds, for which the other chunks should not wait.
    inputs = photo_folder(context).inputs
    with sole_use(workspace, cache), open_scanner(inputs, reporter) as opened:
        root, backbone = opened.root, opened.backbone
    scanner = Scanner(root, backbone, CacheInTurns(workspace, cache), reporter)
    (setup,) = map(context.input, job.inputs)
    if fitted := read_json(setup / DONE):
        scanner.reader.value_range = ValueRange(*fitted)
    scanner.scan(job.options.files)
    log.info("computed the features of %d photos", scanner.computed)
    record.add(filter(None, file_digests(root, job.options.files, cache)))  # The audit reports the unreadable ones.
    write_file(workspace.root / job.target, "")
    return {}
