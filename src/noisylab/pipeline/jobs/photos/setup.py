"""The job that comes before the chunks. It fetches the backbone, since cluster nodes often have no network.

It also fits the value range of 16-bit and float images to the whole dataset, which no single chunk sees. Its marker
holds that range.
"""

from dataclasses import astuple
from pathlib import Path
from typing import Any

from noisylab.audit.scan.scanner import open_scanner
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.jobs.photos.common import photo_folder, pin_backbone, scan_record, use_device
from noisylab.pipeline.jobs.photos.shared_cache import sole_use
from noisylab.pipeline.store.specs import PhotoJob
from noisylab.utils.files import write_json
from noisylab.utils.progress import Reporter


def run(context: Context[PhotoJob]) -> dict[str, Any]:
    job, root, folder = context.job, context.workspace.root, photo_folder(context)
    inputs, digests = folder.inputs, folder.digests
    use_device("cpu")
    with sole_use(context.workspace, Path(job.options.cache)):
        scan_record(context).prepare()
        with open_scanner(inputs, Reporter()) as scanner:
            pin_backbone(context, inputs, scanner)
            listed = {path: digests[path] for path in folder.listing.paths if path in digests}
            scanner.reader.settle_range(listed, folder.listing.splits)
    fitted = scanner.reader.value_range
    write_json(root / job.target, fitted and astuple(fitted))
    return {}
