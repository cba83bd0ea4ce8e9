"""What the photo jobs share: the commands' arguments, the choice of device, and storing a command's files."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from noisylab.audit.inputs import Inputs
from noisylab.audit.scan.scanner import Scanner, open_scanner
from noisylab.errors import NoisylabError
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.jobs.photos.shared_cache import sole_use
from noisylab.pipeline.jobs.pinning import weights_digest
from noisylab.pipeline.photos.chunks import ScanRecord
from noisylab.pipeline.photos.code import code_digests
from noisylab.pipeline.photos.content import PARTS, PhotoFolder, is_local_backbone
from noisylab.pipeline.photos.target_files import METRICS, CommandFiles, close_if_private, set_aside_edits
from noisylab.pipeline.plan.photo_targets import PhotoTarget
from noisylab.pipeline.store.locks import DataLock
from noisylab.pipeline.store.specs import PhotoJob
from noisylab.training.device import find_device
from noisylab.utils.files import write_json
from noisylab.utils.gpus import CHOOSE_CPU, VISIBLE
from noisylab.utils.progress import Reporter


def photo_folder(context: Context[PhotoJob]) -> PhotoFolder:
    given = context.job.options
    return PhotoFolder(context.workspace, given.dataset, given.paths, given.reading, given.backbone, Path(given.cache))


def scan_record(context: Context[PhotoJob]) -> ScanRecord:
    return ScanRecord(Path(context.job.options.cache), context.job.options.scan)


def keywords(inputs: Inputs) -> dict[str, Any]:
    """The dataset's settings, as keywords of `train`."""
    names = "labels", "test_labels", "decisions", "backbone", "cache"
    return {name: getattr(inputs, name) for name in names} | vars(inputs.reading)


def use_device(device: str) -> None:
    """The photo commands take a GPU if they see one that works. This must come before CUDA starts."""
    if device == "cpu":
        os.environ[VISIBLE] = ""
    elif device == "cuda":
        find_device(device, choose_cpu=f"set {CHOOSE_CPU}")


def pin_backbone(context: Context[PhotoJob], inputs: Inputs, scanner: Scanner) -> None:
    """Keys know a fetched backbone by its name, so data.lock holds it to the content that it first had."""
    if not is_local_backbone(context.workspace, name := inputs.backbone_name):
        digest = weights_digest(name, scanner.backbone.weights)
        DataLock(context.workspace).pin(f"weights of {name}", digest, "a folder with its files as `backbone`")


@contextmanager
def using_features(context: Context[PhotoJob], inputs: Inputs) -> Iterator[ScanRecord]:
    """Around a command that keeps the cache open. On one machine SQLite copes with other users of it."""
    options, record = context.job.options, scan_record(context)
    use_device(options.device)
    with sole_use(context.workspace, Path(options.cache)) if options.on_node else nullcontext():
        record.prepare()
        if not is_local_backbone(context.workspace, options.backbone):
            with open_scanner(inputs, Reporter()) as scanner:
                pin_backbone(context, inputs, scanner)
        yield record


def _require_as_planned(context: Context[PhotoJob], target: PhotoTarget) -> PhotoFolder:
    """A result must not be stored under the key of other photos, decisions or code."""
    planned, folder = context.job.settings, photo_folder(context)
    now = {part: folder.digest(part) for part in PARTS if part in planned}
    now["code"] = code_digests(context.workspace)[target.step]
    if changed := [part for part, digest in now.items() if digest != planned[part]]:
        raise NoisylabError(
            f"the {' and the '.join(changed)} changed after this job was planned. Run the same command again."
        )
    return folder


def run_command(
    context: Context[PhotoJob],
    target: PhotoTarget,
    outputs: Sequence[CommandFiles],
    command: Callable[[PhotoFolder, Path], dict[str, Any]],
) -> dict[str, Any]:
    """Run a photo command in the target's own folder, as a user would, and copy its files into the job's result.

    `command` takes the dataset and that folder, and returns the numbers for `dvc metrics`.
    """
    folder, out = _require_as_planned(context, target), context.workspace.root / target.folder
    close_if_private(context.workspace, target, context.workspace.root / context.job.path)
    for files in outputs:
        set_aside_edits(out, files, Reporter())
    metrics = command(folder, out)
    for leftover in context.out.iterdir():
        leftover.unlink()
    for name in (name for files in outputs for name in files.names if (out / name).is_file()):
        shutil.copy(out / name, context.out / name)
    write_json(context.out / METRICS, metrics)
    _require_as_planned(context, target)
    return {"settings": context.job.settings, "outputs": [list(files) for files in outputs]}
