"""Whether an audit still describes the user's data. What has changed since is named, and the audit is not used."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from noisylab.audit.inputs import Inputs
from noisylab.audit.photos import NO_LABEL, list_labelled
from noisylab.audit.record import read_record, votes_digest
from noisylab.audit.review.next_steps import SAVED
from noisylab.datasets.source import Reading
from noisylab.datasets.user.decisions import DROPPED, Decisions, Warn, decide
from noisylab.datasets.user.listing import Listing
from noisylab.errors import NoisylabError, abbreviate
from noisylab.utils.files import digest_file
from noisylab.utils.progress import Reporter

_AGAIN = "Run `noisylab audit` again."


class Audited:
    """The audit in `folder`, and its photos as they are now. `images` says where they are if they have moved."""

    def __init__(self, folder: Path, images: Path | None) -> None:
        self.folder, self.record = folder, read_record(folder)
        images, cache = images or self.record.images, self.record.cache
        self.reading = self.record.reading or Reading()
        self.inputs = Inputs(images, cache=cache if cache and cache.is_dir() else None, reading=self.reading)
        if not self.inputs.root.is_dir():
            raise NoisylabError(f"the audited photos are no longer in {images}. Give their place as --images.")
        self.root, self.is_packed = self.inputs.root, bool(self.inputs.photos.files)

    def find(self, role: Literal["labels", "test_labels", "decisions"]) -> Path | None:
        """Where a file that the audit read is now. If the photos have moved, it has probably moved with them."""
        record, places = self.record, [self.folder / place for place in self.record.inputs.get(role, [])]
        if places and self.inputs.images.resolve() != record.images.resolve():
            inside = (
                [self.inputs.images / places[0].relative_to(record.images)]
                if record.images in places[0].parents
                else []
            )
            places = [*inside, *reversed(places)]
        return next((file for file in map(self.inputs.photos.inside, places) if file and file.is_file()), None)

    def decisions(self, file: Path | None, encoding: str | None, warn: Warn) -> Decisions:
        """Those of `file` and no others. Without one they are the audit's, unless its file has changed since."""
        record = self.record
        given = {photo.path: photo.label for photo in record.photos}
        known = dict.fromkeys([*record.unreadable, *record.decisions.photos], NO_LABEL) | given
        encoding = encoding or self.reading.encoding
        if file is not None:
            decisions = decide(file, self.root, record.classes, known, encoding, warn)
            # An audit of format 1 never looked at the photos that its decisions dropped.
            unseen = {path for path, why in record.rejected if why == DROPPED} - decisions.dropped
            if undone := sorted(path for path in unseen if (self.root / path).is_file()):
                raise NoisylabError(
                    f"{file} no longer drops {abbreviate(undone)}, which the audit did not look at. {_AGAIN}"
                )
            return decisions.on(given)
        advice = "Name the decisions file to use with --decisions, or run `noisylab audit` again."
        if own := self.find("decisions"):
            now = decide(own, self.root, record.classes, known, encoding, lambda warning: None)
            if now.on(given) != record.decisions.on(given):
                raise NoisylabError(f"{own} has changed since the audit was given it. {advice}")
        elif (places := record.inputs.get("decisions")) and record.format > 1:
            raise NoisylabError(f"the audit was given the decisions in {places[0]}, which is gone. {advice}")
        return record.decisions.on(given)

    def unused_decisions(self) -> Path | None:
        """The file at the place that the review page names, unless the audit was given that file."""
        saved, own = self.folder / SAVED, self.find("decisions")
        return saved if saved.is_file() and not (own and own.samefile(saved)) else None

    def require_same_listing(self, warn: Warn) -> None:
        """Raise if the user's folders or list now hold other photos, or say something else of them."""
        labels, test_labels, read = self.find("labels"), self.find("test_labels"), self.record.inputs
        if ("labels" in read and labels is None) or ("test_labels" in read and test_labels is None):
            warn(
                "The audit's label list cannot be found, so noisylab cannot check whether it has changed since the"
                " audit."
            )
            return
        source = f"{labels or self.root} or {test_labels}" if test_labels else labels or self.root
        try:
            inputs = replace(self.inputs, labels=labels, test_labels=test_labels)
            unlabelled = self.record.classes == [NO_LABEL]
            listing = list_labelled(inputs, self.folder, Reporter(quiet=True), unlabelled=unlabelled).listing
        except NoisylabError as error:
            if self.record.reading is not None:
                raise NoisylabError(f"{source} has changed since the audit, and cannot be read: {error}") from error
            warn(
                f"The audit does not record how it read {source}, so noisylab cannot check whether the labels have"
                " changed since."
            )
            return
        if changes := [f"{what} ({len(paths):,}): {abbreviate(paths)}" for what, paths in self._changes(listing)]:
            raise NoisylabError(f"{source} has changed since the audit. {'. '.join(changes)}. {_AGAIN}")
        paths = {photo.path for photo in self.record.photos}
        if self.record.format > 1 and paths <= set(listing.paths) and votes_digest(listing, paths) != self.record.votes:
            raise NoisylabError(f"the votes in {source} have changed since the audit. {_AGAIN}")

    def require_same_photos(self, kept: Collection[str], dropped: Collection[str]) -> None:
        """Raise if a photo has changed. One that is not `kept` may have gone, as a person may tidy up."""
        changed = []
        for photo in self.record.photos:
            if not (file := self.root / photo.path).is_file():
                changed += [photo.path] * (photo.path in kept)
            elif photo.path not in dropped and _digest(file) != photo.digest:
                changed.append(photo.path)
        for path, size in self.record.unreadable.items():
            if (file := self.root / path).is_file() and file.stat().st_size != size:
                changed.append(path)
        if changed:
            raise NoisylabError(
                f"photos in {self.root} have changed or gone since the audit ({len(changed):,}): "
                f"{abbreviate(sorted(changed))}. {_AGAIN}"
            )

    def _changes(self, listing: Listing) -> Iterable[tuple[str, list[str]]]:
        record, labels = self.record, listing.by_path
        before = {photo.path: photo for photo in record.photos}
        unaudited = record.unreadable if record.format > 1 else dict(record.rejected)
        both = [before[path] for path in labels if path in before]
        found = {
            "New photos": [path for path in labels if path not in before and path not in unaudited],
            "No longer listed": sorted(path for path in before.keys() - labels.keys() if (self.root / path).is_file()),
            "With another label": [photo.path for photo in both if photo.label != labels[photo.path]],
        }
        if record.reading is not None:
            found["With another split, group or true label"] = [
                photo.path
                for photo in both
                if (photo.split or "train") != listing.splits.get(photo.path, "train")
                or photo.group != listing.groups.get(photo.path, "")
                or photo.true_label != listing.true_labels.get(photo.path, "")
            ]
        return ((what, paths) for what, paths in found.items() if paths)


def _digest(file: Path) -> str:
    try:
        return digest_file(file)
    except OSError as error:
        raise NoisylabError(f"cannot read {file}: {error.strerror}") from error
