"""One finished run. What needs torch, the shards or a plug-in is loaded when it is first asked for."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import pandas as pd

from noisylab.analysis.code import settings_classes
from noisylab.analysis.settings import named_settings
from noisylab.errors import NoisylabError, abbreviate, suggest
from noisylab.pipeline.store.artefacts import SELECTED_WEIGHTS, WEIGHTS
from noisylab.pipeline.store.workspace import PARAMS, Workspace
from noisylab.results.run import Run
from noisylab.shards.manifest import NAME
from noisylab.utils.system import command_line

if TYPE_CHECKING:
    from torch import Tensor

    from noisylab.analysis.rebuilt import RebuiltRun, RunNetwork, RunSplit
    from noisylab.analysis.transform import RunTransform


Weights = Literal["last", "selected"]
Device = Literal["cpu", "cuda"]


@dataclass(frozen=True, eq=False)
class Predictions:
    """A run's predictions for the N samples of one split, which has C classes. All arrays are in the same order."""

    probabilities: np.ndarray
    """The class probabilities, of shape (N, C). If the method has K classifiers whose accuracies are averaged, as
    Co-teaching has, the shape is (K, N, C)."""
    samples: np.ndarray
    """The number of each sample in the shards."""
    given_labels: np.ndarray
    """The labels that the run was given, with their noise."""
    true_labels: np.ndarray | None
    """The labels without noise, and -1 for an outlier. This is None if they are unknown, as for WebVision."""
    corrupted: np.ndarray
    """Whether the run's noise corrupted the image, or replaced it by an outlier."""

    @property
    def mean_probabilities(self) -> np.ndarray:
        """The probabilities averaged over the classifiers, so that the shape is (N, C) for every method."""
        return self.probabilities if self.probabilities.ndim == 2 else self.probabilities.mean(0)

    @property
    def accuracy(self) -> float | None:
        """The accuracy against the true labels, in percent. It is None if they are unknown."""
        return None if self.true_labels is None else self._share(self.true_labels)

    @property
    def given_accuracy(self) -> float:
        """The accuracy against the given labels, in percent."""
        return self._share(self.given_labels)

    def _share(self, labels: np.ndarray) -> float:
        import torch

        from noisylab.training.evaluation import accuracy  # The run's own, which breaks ties in its own way.

        return accuracy(torch.from_numpy(self.probabilities), torch.from_numpy(labels))


class LoadedRun:
    """A finished run, as `load_run` returns it. It changes no file, and checks each file's checksum on reading it."""

    def __init__(self, folder: Path, workspace: Workspace, device: Device) -> None:
        self.path, self._workspace, self._device, self._run = folder, workspace, device, Run(folder)
        self.summary: dict[str, Any] = Run(folder).summary
        """The run's results, as its summary.json holds them."""
        self._latest: RebuiltRun | None = None

    def __repr__(self) -> str:
        return f"<run {self._run.spec['title']} at {self.path}>"

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Every setting of the run, under the name that `grid` and `vary` use for it."""
        return named_settings([self._run], settings_classes(self._workspace, [self._run]))[0]

    @cached_property
    def history(self) -> pd.DataFrame:
        """A data frame with a row for each epoch. Each test set and each logged term has a column, as in
        `test.test`."""
        frame = pd.json_normalize(self._run.history) if self._run.history else pd.DataFrame(columns=["epoch", "loss"])
        return frame.astype({name: "float64" for name in frame if frame[name].isna().all()})

    @property
    def classes(self) -> list[str]:
        """The names of the classes, in the order of their numbers."""
        return list(self._rebuilt.classes)

    @property
    def splits(self) -> list[str]:
        """The names that `predict` takes: `train`, `validation` if the run had such data, and each test set."""
        return list(self._rebuilt.splits)

    @property
    def transform(self) -> "RunTransform":
        """A function that prepares your images for the network, as the run prepared its test set. It has the attributes
        `mean`, `std` and `size`."""
        return self._rebuilt.transform

    def inputs(self, split: str, rows: Sequence[int] | np.ndarray | slice = slice(None)) -> "Tensor":
        """Read images of a split as the network takes them, without augmentation.

        Args:
            split: One of `splits`.
            rows: The positions of the images, in the order that `predict` uses. The default is all of them.

        Returns:
            A tensor with one image for each row, or one feature vector if the run used frozen features.

        Example:
            >>> run.network()(run.inputs("test", range(8)))
        """
        feed = self._split(split).feed
        try:
            chosen = np.arange(len(feed))[rows]
        except IndexError as error:
            raise NoisylabError(f"{split} has {len(feed):,} rows: {error}") from None
        return next(feed.batches([np.atleast_1d(chosen)])).images

    def network(self, weights: Weights = "last") -> "RunNetwork":
        """Load the trained network. Each call makes a new one.

        Args:
            weights: `last` for the last epoch's weights, or `selected` for those of the best validation epoch.

        Returns:
            A module in evaluation mode. The softmax of its output gives the method's class probabilities.

        Example:
            >>> run.network("selected")(run.transform([image])).softmax(1)
        """
        return self._with(*weights_file(self._run, weights)).network()

    def predict(self, split: str, weights: Weights = "last", *, noisy: bool = False) -> Predictions:
        """Predict every sample of a split.

        Args:
            split: One of `splits`.
            weights: `last` for the last epoch's weights, or `selected` for those of the best validation epoch.
            noisy: Apply the method's transition matrix, if it has one, to get the probabilities of the noisy label.

        Returns:
            A `Predictions`.

        Example:
            >>> run.predict("test", "selected").accuracy
        """
        epoch, file = weights_file(self._run, weights)
        if self._latest is None or self._latest.epoch != epoch:
            self._latest = None  # so that the data is not held twice
            self._latest = self._with(epoch, file)
        own = self._split(split)
        probabilities = self._rebuilt.probabilities(split, noisy=noisy).squeeze(0).numpy()
        true = None if own.true_labels is None else own.true_labels.copy()
        found = Predictions(
            probabilities, own.samples.copy(), own.feed.labels.numpy().copy(), true, own.corrupted.copy()
        )
        if not noisy and (difference := self._difference(split, epoch, found)):
            ran = self._run.provenance
            warnings.warn(
                f"{self.path}: {difference}. It was trained on {' and '.join(ran['devices'])} with torch"
                f" {ran['versions']['torch']}. Another device, version or precision moves a few predictions; if many"
                " differ, the method depends on something that its weights do not hold.",
                stacklevel=2,
            )
        return found

    def _difference(self, split: str, epoch: int, found: Predictions) -> str | None:
        """From what the run recorded, where it recorded anything."""
        history = self._run.history
        if (recorded := history[epoch]["test"].get(split)) is not None and found.accuracy != recorded:
            return f"the accuracy on {split} is {found.accuracy:.2f} % here, and the run recorded {recorded:.2f} %"
        if split == "train" and epoch == len(history) - 1:
            predicted = self._run.scores(["prediction"])["prediction"]
            if count := int((found.mean_probabilities.argmax(1) != predicted).sum()):
                return f"{count:,} of {len(predicted):,} training samples get another class here than in scores.npz"
        return None

    def _build(self) -> "RebuiltRun":
        from noisylab.analysis.rebuilt import RebuiltRun

        return RebuiltRun(self._run, self._workspace, self._device)

    @property
    def _rebuilt(self) -> "RebuiltRun":
        self._latest = self._latest or self._build()
        return self._latest

    def _split(self, name: str) -> "RunSplit":
        if name not in (splits := self._rebuilt.splits):
            hint = "Its recipe held nothing out." if name == "validation" else suggest(name, splits)
            raise NoisylabError(f"{self.path} has no split {name!r}. {hint}")
        return splits[name]

    def _with(self, epoch: int, file: str) -> "RebuiltRun":
        content = self._run.manifest.read(file)
        (rebuilt := self._build()).load(self.path / file, content, epoch)
        return rebuilt


def weights_file(run: Run, weights: Weights) -> tuple[int, str]:
    """The epoch that these weights are of, and the name of their file."""
    summary, manifest = run.summary, run.manifest
    if weights not in get_args(Weights):
        raise NoisylabError(f"there are no weights {weights!r}. {suggest(weights, get_args(Weights))}")
    if summary["status"] != "done":
        raise NoisylabError(f"{run.folder} diverged, so its weights cannot be used.")
    if WEIGHTS not in manifest.files:
        raise NoisylabError(
            f"{run.folder} kept no weights. Set `keep_weights: true` in {PARAMS}, and make its table again."
        )
    last = summary["epochs"] - 1
    if (epoch := last if weights == "last" else summary["selected_epoch"]) is None:
        raise NoisylabError(
            f"{run.folder} had no validation data, so no epoch is selected. Ask for the `last` weights, or give the"
            " recipe a `validation` share."
        )
    if epoch != last and SELECTED_WEIGHTS not in manifest.files:
        path = run.spec["path"]
        raise NoisylabError(
            f"{run.folder} has only its last epoch's weights, and validation selected epoch {epoch}. To train it"
            f" again and keep both, with `keep_weights: true`:"
            f" {command_line(['snakemake', '--cores', '2', path, '--forcerun', path])}"
        )
    return epoch, WEIGHTS if epoch == last else SELECTED_WEIGHTS


def workspace_of(folder: Path, given: str | os.PathLike[str] | None = None) -> Workspace:
    """The `given` one, or the one that the run's `folder` lies in, or else the present folder."""
    parents = *Path(os.path.abspath(folder)).parents, *folder.resolve().parents  # noqa: PTH100 (runs/ may be a link)
    around = (parent for parent in parents if (parent / PARAMS).is_file())
    root = Path(next(around, ".") if given is None else given).expanduser().resolve()
    return Workspace(root, root)


def load_run(
    folder: str | os.PathLike[str], *, device: Device = "cpu", workspace: str | os.PathLike[str] | None = None
) -> LoadedRun:
    """Open a finished run, to look at its history, its network and its predictions.

    Args:
        folder: The run's folder, such as runs/DATASET/NOISE/METHOD/seed0-KEY. `load_runs` lists these under `path`.
        device: Where the network runs, `cpu` or `cuda`.
        workspace: The workspace that has the run's shards and plug-ins. The default is the one that the run lies in,
            or else the current folder.

    Returns:
        A `LoadedRun`, which has the run's `settings`, `summary` and `history`, and can `predict` any of its `splits`.

    Example:
        >>> run = load_run(load_runs()["path"][0])
        >>> run.history.plot(x="epoch", y="loss")
        >>> run.predict("test").accuracy
    """
    path = Path(os.path.abspath(Path(folder).expanduser()))  # noqa: PTH100 (runs/ may be a link to another disk)
    if device not in get_args(Device):
        raise NoisylabError(f"there is no device {device!r}. {suggest(device, get_args(Device))}")
    if not any((path / name).is_file() for name in ("spec.json", "summary.json")):
        inside = sorted(str(one.parent) for one in path.glob(f"seed*/{NAME}"))
        problem = "is not a finished run" if path.exists() else "does not exist"
        hint = (
            f"It holds {abbreviate(inside)}."
            if inside
            else "`load_runs` lists the folders of a workspace's runs in its column `path`."
        )
        raise NoisylabError(f"{path} {problem}. {hint}")
    return LoadedRun(path, workspace_of(path, workspace), device)
