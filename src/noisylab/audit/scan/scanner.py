"""Reading a user's files, once each: whatever is computed from one goes into the cache. No file ends the job."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from noisylab.audit.inputs import Inputs
from noisylab.audit.scan.cache import Cache, open_cache
from noisylab.audit.scan.cache_keys import code_version, versioned
from noisylab.audit.scan.reader import CHANGED, PhotoReader
from noisylab.audit.scores.duplicates import SIDE, miniature
from noisylab.audit.scores.measures import measure
from noisylab.datasets.fetch.digests import file_digests
from noisylab.datasets.images.decoder import MAX_BYTES, decode
from noisylab.datasets.source import Role, UnreadableImage
from noisylab.datasets.value_range import ValueRange, given_range
from noisylab.features.apple_gpu import has_apple_gpu
from noisylab.features.backbone import Backbone, batch_size, find_backbone, normalise
from noisylab.features.embedding import Embedding, spread_sample
from noisylab.features.extractor import Extractor
from noisylab.features.file_batches import in_batches
from noisylab.features.ood_score import Reference, directions, ranks_for, sample_rows
from noisylab.features.pixels import WORKING_SIDE, resized
from noisylab.features.precision import arithmetic, choose_precision
from noisylab.pipeline.keys.units import library_id, module_of
from noisylab.training.device import find_device
from noisylab.utils.progress import Reporter

_WIDTHS = "widths"
_SAVE_EVERY = 256
_CHUNK = 4096
_NETWORK = [module_of(library_id(name)) for name in ("features.backbone", "features.extractor", "models.pretrained")]


class Scanner:
    """Serves what is known about the files under `root`, by the digests of their bytes."""

    def __init__(
        self, root: Path, backbone: Backbone, cache: Cache, reporter: Reporter, value_range: ValueRange | None = None
    ) -> None:
        self.root, self.backbone, self.cache, self.reporter = root, backbone, cache, reporter
        self.side, self._device = max(WORKING_SIDE, backbone.size), find_device(warn=reporter.warn)
        self.reader = PhotoReader(root, self.side, value_range, cache, reporter)
        self._features = versioned(backbone.kind + _what_runs(backbone, self._device), *_NETWORK)
        self._measures = versioned(f"measures/2/{self.side}", measure.__module__)
        self._miniatures = versioned(f"miniature/2/{self.side}", miniature.__module__)
        self.file_sizes: dict[str, int] = {}
        self.computed = 0
        """How many images were not in the cache."""

    def scan(
        self, paths: Sequence[str], roles: Mapping[str, Role] = {}
    ) -> tuple[dict[str, str], list[tuple[str, str]]]:
        """The digest of each usable file, and (path, reason) for the rest.

        `roles` has the splits that the user gave, so that the value range is fitted to training images alone.
        """
        digests, rejected = self.digests(paths)
        self.reader.settle_range(digests, roles)
        places = {digest: path for path, digest in digests.items()}
        new = self._missing(self._features, places)
        missing = new.union(*(self._missing(kind, places) for kind in (self._measures, self._miniatures)))
        failed = self._extract({digest: path for digest, path in places.items() if digest in missing}, new)
        rejected += [(path, failed[digest]) for path, digest in digests.items() if digest in failed]
        return {path: digest for path, digest in digests.items() if digest not in failed}, rejected

    def features(self, digests: Sequence[str]) -> np.ndarray:
        return self._rows(self._features, digests, np.float16)

    def widths(self) -> list[int]:
        return self.cache.rows(self._features, [_WIDTHS], np.int32)[0].tolist()

    def measures(self, digests: Sequence[str]) -> np.ndarray:
        return self._rows(self._measures, digests, np.float32)

    def miniatures(self, digests: Sequence[str]) -> np.ndarray:
        return self._rows(self._miniatures, digests, np.uint8).reshape(-1, SIDE, SIDE, 3)

    def fit_embedding(self, digests: Sequence[str]) -> Embedding:
        return Embedding.fit(self.features([digests[row] for row in spread_sample(len(digests))]), self.widths())

    def embed(self, embedding: Embedding, digests: Sequence[str]) -> np.ndarray:
        """(N, D) vectors. The features, which are much longer, are never all in memory."""
        vectors = np.empty((len(digests), embedding.axes.shape[1]), np.float32)
        for start in range(0, len(digests), _CHUNK):
            vectors[start : start + _CHUNK] = embedding(self.features(digests[start : start + _CHUNK]))
        return vectors

    def familiarity(self, digests: Sequence[str], labels: np.ndarray, classes: int) -> tuple[Reference, np.ndarray]:
        """A reference drawn from these distinct, sorted digests, and how familiar each of them is to it."""
        rows, widths, found = sample_rows(labels), self.widths(), []
        sample = directions(self.features([digests[row] for row in rows]), widths).astype(np.float16)
        reference, sampled = Reference(sample, ranks_for(labels[rows], classes)), np.isin(range(len(labels)), rows)
        for part in (slice(start, start + _CHUNK) for start in range(0, len(digests), _CHUNK)):
            vectors = directions(self.features(digests[part]), widths)
            found.append(reference.familiarity(vectors, labels[part], sampled[part]))
        return reference, np.concatenate(found)

    def originals(
        self, digests: Mapping[str, str], groups: np.ndarray, damaged: np.ndarray | None = None
    ) -> np.ndarray:
        """For each path, the row of its group's largest sound file. Of exact copies, the one with the shortest name."""
        ranks = [(-self.file_sizes[path], digest, len(path.split("/")[-1])) for path, digest in digests.items()]
        best: dict[int, int] = {}
        for row in sorted(range(len(ranks)), key=lambda row: (damaged is not None and damaged[row], ranks[row])):
            best.setdefault(groups[row], row)
        return np.array([best[group] for group in groups])

    def derive(
        self, title: str, kind: str, places: Mapping[str, str], compute: Callable[[np.ndarray, str], bytes]
    ) -> dict[str, bytes]:
        """`compute(pixels, digest)` for each digest, whose file `places` gives. A file that has gone is left out."""
        module = getattr(compute, "func", compute).__module__  # It may be a `partial`.
        kind, reader = versioned(f"{kind}/{self.side}", module), self.reader
        reader.read_headers(places)
        pending = sorted(self._missing(kind, places))
        for batch in in_batches(
            lambda one: compute(reader.pixels(places[one], one), one), pending, 32, {}, self.reporter, title
        ):
            self._put((kind, digest, value) for digest, value in batch.items())
        return {digest: value for digest in places if (value := self.cache.get(kind, reader.entry(digest))) is not None}

    def digests(self, paths: Sequence[str]) -> tuple[dict[str, str], list[tuple[str, str]]]:
        """As `scan`, but by the files' bytes alone."""
        for path in paths:
            try:
                self.file_sizes[path] = os.stat(os.path.join(self.root, path)).st_size  # noqa: PTH116, PTH118
            except OSError:
                self.file_sizes[path] = 0
        fitting = [path for path in paths if 0 < self.file_sizes[path] <= MAX_BYTES]
        digests: dict[str, str] = {}
        step = max(1000, len(fitting) // 20)  # Each call reads and writes the whole store of digests.
        with self.reporter.bar("Checking files", len(fitting)) as update:
            for start in range(0, len(fitting), step):
                names = fitting[start : start + step]
                found = zip(names, file_digests(self.root, names, self.cache.folder), strict=True)
                digests |= {name: digest for name, digest in found if digest}
                update(start + len(names))
        return digests, [(path, self._refusal(path)) for path in paths if path not in digests]

    def _refusal(self, path: str) -> str:
        try:
            decode(self.root / path, short_side=1)
        except UnreadableImage as error:
            return error.reason
        return CHANGED

    def _missing(self, kind: str, digests: Iterable[str]) -> set[str]:
        by_entry = {self.reader.entry(digest): digest for digest in digests}
        return {by_entry[entry] for entry in self.cache.missing(kind, by_entry)}

    def _rows(self, kind: str, digests: Sequence[str], dtype: type[np.generic]) -> np.ndarray:
        return self.cache.rows(kind, [self.reader.entry(digest) for digest in digests], dtype)

    def _put(self, records: Iterable[tuple[str, str, bytes]]) -> None:
        self.cache.put((kind, self.reader.entry(digest), value) for kind, digest, value in records)

    def _extract(self, places: dict[str, str], new: set[str]) -> dict[str, str]:
        """Gives the reason for each digest that is not an image. Only the `new` ones lack their features."""
        backbone, device = self.backbone, self._device
        failed: dict[str, str] = {}
        size, network = batch_size(backbone.size, device, threaded=bool(backbone.precision)), None

        def look(digest: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            pixels = self.reader.pixels(places[digest], digest)
            return resized(pixels, backbone.size), measure(pixels), miniature(pixels)

        records: list[tuple[str, str, bytes]] = []
        try:
            for batch in in_batches(look, list(places), size, failed, self.reporter, "Computing features"):
                if pending := [digest for digest in batch if digest in new]:
                    network = network or self._network(device)
                    features = zip(pending, network([batch[digest][0] for digest in pending]), strict=True)
                    records += [(self._features, digest, row.tobytes()) for digest, row in features]
                for digest, (_, measures, small) in batch.items():
                    records += [
                        (self._measures, digest, measures.tobytes()),
                        (self._miniatures, digest, small.tobytes()),
                    ]
                self.computed += len(batch)
                if len(records) >= 3 * _SAVE_EVERY:
                    self._put(records)
                    records = []
        finally:
            self._put(records)
        return failed

    def _network(self, device: torch.device) -> Callable[[list[np.ndarray]], np.ndarray]:
        from noisylab.models.backbones import pretrained  # timm takes seconds to import

        name, weights, size = self.backbone.name, self.backbone.weights, self.backbone.size
        network = pretrained.backbone(name, weights, 0, size)
        extractor = Extractor(network, name, size, patches=bool(self.backbone.precision)).to(device)
        if self.backbone.precision:
            extractor.speed_up(self.backbone.precision, device, torch.get_num_threads())
        extractor.use_apple_gpu(self.reporter.warn)
        self.cache.put([(self._features, _WIDTHS, np.array(extractor.widths, np.int32).tobytes())])
        _, mean, std, _ = pretrained.describe(name, weights)
        return torch.no_grad()(lambda images: extractor(normalise(images, mean, std, device)).cpu().numpy())


def _what_runs(backbone: Backbone, device: torch.device) -> str:
    """The arithmetic of a backbone on this machine. Empty for plain float32 on a CPU.

    It names the choices for a transformer and for any other network, since only loading it would tell which it is.
    """
    if has_apple_gpu():
        return "/mps"
    names = [] if device.type == "cpu" else [device.type]
    if asked := backbone.precision:
        names += [arithmetic(choose_precision(asked, device, transformer=which)) for which in (True, False)]
    return "".join(f"/{name}" for name in names)


@contextmanager
def open_scanner(inputs: Inputs, reporter: Reporter) -> Iterator[Scanner]:
    value_range, converter = given_range(inputs.reading.value_range), code_version(module_of(library_id("models.hub")))
    with open_cache(inputs.cache) as cache:
        name, size = inputs.backbone_name, inputs.image_size
        backbone = find_backbone(name, inputs.weights, size, cache.folder, reporter, converter)
        yield Scanner(inputs.root, backbone, cache, reporter, value_range)
