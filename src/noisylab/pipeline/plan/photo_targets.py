"""The names of the photo targets: the audit, the cleaned list and the classifier of each `kind: folder` dataset."""

from typing import Literal, NamedTuple

from noisylab.config.datasets import lineage
from noisylab.config.params import DatasetParams, Params
from noisylab.errors import NoisylabError, suggest
from noisylab.pipeline.store.workspace import AUDITS, CLASSIFIERS, RESULTS

Step = Literal["audit", "clean", "classifier"]
FILES: dict[Step, tuple[str, ...]] = {
    "audit": ("issues.csv", "report.html", "summary.json", "rejected.csv"),
    "clean": ("clean.csv",),
    "classifier": ("model.onnx", "model.safetensors", "model.json"),
}
"""The files by which a user can ask for each step. A step may write further files beside them."""


class PhotoTarget(NamedTuple):
    step: Step
    dataset: str

    @property
    def folder(self) -> str:
        return f"{CLASSIFIERS if self.step == 'classifier' else AUDITS}/{self.dataset}"

    @property
    def metrics(self) -> str:
        """The file for `dvc metrics`. Git tracks it, so it holds only numbers."""
        return f"{RESULTS}/metrics/{self.dataset}/{self.step}.json"

    @property
    def files(self) -> list[str]:
        return [*(f"{self.folder}/{name}" for name in FILES[self.step]), self.metrics]

    @property
    def file(self) -> str:
        return self.files[0]


def folder_datasets(params: Params) -> dict[str, DatasetParams]:
    """The settings of each `kind: folder` dataset, and of each variant of one."""
    resolved = {name: lineage(name, params.datasets)[1] for name in params.datasets}
    return {name: given for name, given in resolved.items() if given.kind == "folder"}


def photo_targets(params: Params) -> list[PhotoTarget]:
    return [PhotoTarget(step, name) for name in folder_datasets(params) for step in FILES]


def find_photo_target(text: str, params: Params) -> PhotoTarget | None:
    """The target that a file or folder stands for, or None if `text` lies in neither audits/ nor classifiers/."""
    top, slash, rest = text.removeprefix("./").partition("/")
    if top not in (AUDITS, CLASSIFIERS) or not slash:
        return None
    dataset, names = rest.partition("/")[0], folder_datasets(params)
    if dataset not in names:
        hint = suggest(dataset, names) if names else f"Add `{dataset}: {{kind: folder, path: ...}}` under `datasets`."
        raise NoisylabError(f"{text} is not a target, because no `kind: folder` dataset is named '{dataset}'. {hint}")
    path, own = f"{top}/{rest}".rstrip("/"), [PhotoTarget(step, dataset) for step in FILES]
    for target in own:
        if path in (target.folder, *target.files):
            return target
    raise NoisylabError(f"{text} is not a target. {suggest(path, [file for one in own for file in one.files[:-1]])}")
