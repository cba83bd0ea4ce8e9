"""The job that runs `noisylab audit` on a folder dataset."""

import logging
from pathlib import Path
from typing import Any

from noisylab.audit import api
from noisylab.audit.auditing import WRITTEN
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.jobs.photos.common import keywords, run_command, using_features
from noisylab.pipeline.photos.content import PhotoFolder
from noisylab.pipeline.photos.target_files import CommandFiles
from noisylab.pipeline.plan.photo_targets import PhotoTarget
from noisylab.pipeline.store.specs import PhotoJob

log = logging.getLogger("noisylab")


def run(context: Context[PhotoJob]) -> dict[str, Any]:
    def audit(folder: PhotoFolder, out: Path) -> dict[str, Any]:
        with using_features(context, folder.inputs) as record:
            found = api.audit(folder.inputs.images, out, **keywords(folder.inputs))
            new = set(folder.digests.values()) - record.read()
            record.add(new)
        log.info("computed the features of %d photos", found.computed)
        if found.computed > len(new):
            log.warning(
                "%d photos were embedded again. Their features were computed on another kind of GPU or processor, with"
                " another value range, or in a cache that this machine does not see.",
                found.computed - len(new),
            )
        for line in found.changes.lines() if found.changes else ():
            log.info("%s", line, extra={"even_if_quiet": True})
        return {name: value for name, value in found.summary.items() if name != "format"}

    target = PhotoTarget("audit", context.job.options.dataset)
    return run_command(context, target, [CommandFiles("audit", WRITTEN)], audit)
