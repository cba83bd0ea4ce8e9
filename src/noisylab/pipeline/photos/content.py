"""What a folder dataset holds, as the photo commands will see it."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from noisylab.audit.inputs import Inputs
from noisylab.audit.photos import has_no_labels, list_labelled
from noisylab.datasets.fetch.digests import file_digests
from noisylab.datasets.source import AbsentError
from noisylab.datasets.user.listing import Listing
from noisylab.models.backbones.sources import CONFIG, is_path
from noisylab.pipeline.store.workspace import AUDITS, Workspace
from noisylab.utils.files import digest_file, digest_value, writing
from noisylab.utils.progress import Reporter

PARTS = ("photos", "decisions")
"""The parts of a dataset that have a digest of their own, so that `noisylab status` can say which one changed."""


def is_local_backbone(workspace: Workspace, name: str | None) -> bool:
    """As for `--backbone`, a folder that holds a model wins over a repository of the same name."""
    return name is not None and (is_path(name) or (workspace.locate(name) / CONFIG).is_file())


class PhotoFolder:
    """Each property looks at the files once. Those that need the photos raise AbsentError if they are not here.

    `paths`, `reading` and `backbone` are as in params.yaml. `cache` is the folder of the photo commands' cache.
    """

    def __init__(
        self,
        workspace: Workspace,
        name: str,
        paths: dict[str, str],
        reading: Mapping[str, Any],
        backbone: str | None,
        cache: Path,
    ) -> None:
        self._workspace, self._name, self._backbone, self._cache = workspace, name, backbone, cache
        self._location = workspace.location(name, paths, reading)

    @cached_property
    def inputs(self) -> Inputs:
        """A decisions file that does not exist yet is left out, since the first audit must come before it."""
        paths, backbone, reading = self._location.paths, self._backbone, self._location.reading
        if backbone is not None and is_local_backbone(self._workspace, backbone):
            backbone = str(self._workspace.locate(backbone))
        decisions = paths["decisions"] if "decisions" in paths and paths["decisions"].exists() else None
        labels, test_labels = paths.get("labels"), paths.get("test_labels")
        inputs = Inputs(
            paths["path"], labels, decisions, backbone, cache=self._cache, reading=reading, test_labels=test_labels
        )
        self._require("path", inputs.root)
        self._require("labels", inputs.photos.inside(labels))
        self._require("test_labels", inputs.photos.inside(test_labels))
        return inputs

    def _require(self, key: str, place: Path | None) -> None:
        if place is not None and not place.exists():
            raise AbsentError(f"datasets.{self._name}.{key} is {self._location.paths[key]}, which does not exist.")

    @cached_property
    def listing(self) -> Listing:
        """The decisions are read too, so that a mistake in them stops the command before any job."""
        inputs, out = self.inputs, self._workspace.root / AUDITS / self._name
        return list_labelled(inputs, out, Reporter(quiet=True), unlabelled=has_no_labels(inputs)).listing

    @cached_property
    def digests(self) -> dict[str, str]:
        """The digest of each photo that can be read, by its path."""
        with writing(self._cache):
            self._cache.mkdir(mode=0o700, exist_ok=True)
        paths = [*self.listing.paths, *self.listing.unlabelled]
        found = file_digests(self.inputs.root, paths, self._cache)  # The commands will not hash them again.
        return {path: digest for path, digest in zip(paths, found, strict=True) if digest}

    def digest(self, part: str) -> str:
        """Of one of the PARTS. It does not depend on where the files lie, or on their times."""
        if part == "photos":
            return self._digest(self.listing, self.digests)
        return digest_file(self.inputs.decisions) if self.inputs.decisions else ""

    def _digest(self, listing: Listing, digests: dict[str, str]) -> str:
        ignored = ["notes", "warnings", "label_source"]  # They may say where files lie.
        if self._workspace.root.resolve().is_relative_to(self.inputs.root.resolve()):
            ignored += ["rejected", "empty_folders"]  # They would list the workflow's own files.
        values = {name: value for name, value in vars(listing).items() if name not in ignored}
        return digest_value([to_jsonable_python([values, self.inputs.reading]), digests])
