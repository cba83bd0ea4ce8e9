"""Results that a release got wrong. A correction joins the keys of the jobs that it concerns, and of no others.

A wrong value in a preset needs none, since the right one changes the key. The preset lists it under `corrected`.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from noisylab.pipeline.keys.fingerprints import Code
from noisylab.pipeline.keys.units import library_id, module_of

PREFIX = "correction."
"""Of a correction's entry in a job's identity."""


@dataclass(frozen=True)
class Correction:
    reason: str
    """What was wrong, as `noisylab status` says it."""
    where: str
    """The short id of the faulty module. Only jobs whose code imports it are concerned, a plug-in's among them."""
    applies: Callable[[Mapping[str, Any]], object] = lambda identity: True
    """Of those, the ones that met the fault, by their identity.

    That is as in a run's spec.json, with the method's traits from the plan as `method.*`. A photo model's has only
    `train.*` and `photos.*`.
    """

    @property
    def module(self) -> str:
        return module_of(library_id(self.where))


def _balances_epochs(identity: Mapping[str, Any]) -> bool:
    return identity.get("train.recipe.epoch_samples") is not None


def _plugin_defines(identity: Mapping[str, Any], *names: str) -> bool:
    return any(name in identity.get("method.plugin_defines", ()) for name in names)


CORRECTIONS: dict[str, Correction] = {
    "cores2-prior-of-pool": Correction(
        "with epoch_samples, CORES² counted its prior over all labels, and not over the epoch's",
        "methods.cores2",
        _balances_epochs,
    ),
    "told-noise-of-pool": Correction(
        "with epoch_samples, the method was told the noise of the whole training set, and not that of an epoch",
        "training.loop",
        lambda identity: (
            _balances_epochs(identity) and identity.get("method.privileged") and "relabel.kind" in identity
        ),
    ),
    # Piled-up gradients reach a weight only when a later stage steps what an earlier one left out. Of the library's
    # methods only T-Revision does so, and its own loss gives that parameter no gradient until then.
    "gradients-between-stages": Correction(
        "gradients piled up on parameters that a stage left out, and went into the first step of a later one",
        "training.optimizer",
        lambda identity: identity.get("method.has_stages") and _plugin_defines(identity, "groups"),
    ),
    "gradients-before-revision": Correction(
        "gradients could pile up on T-Revision's slack matrix before the stage that steps it",
        "methods.t_revision",
        lambda identity: _plugin_defines(identity, "loss", "later_loss", "stages", "later_stages"),
    ),
    "outliers-held-out": Correction(
        "the validation samples were drawn as the outliers were, so training had too few outliers",
        "training.hold_out",
        lambda identity: (
            "code.noisylab.jobs.open_set" in identity
            and identity["train.recipe.validation"]
            and not identity.get("data.has_validation")
        ),
    ),
    "large-dinov2-in-int8": Correction(
        "on most CPUs the backbone ran in int8, which ruins the features of a DINOv2 that is larger than the small one",
        "jobs.features",
        lambda identity: (
            identity.get("features.precision") in ("auto", "int8")
            and re.search(r"(base|large|giant).*dinov2|dinov2.*(base|large|giant)", identity["features.backbone"])
        ),
    ),
    "photos-whole-and-calibrated": Correction(
        "`train` saw only the middle of a photo, left sound photos out, and stored a model that was not calibrated",
        "audit.model.training",
    ),
    "fine-tuned-on-mirror-images": Correction(
        "fine-tuning mirrored the photos, which gives wrong labels to classes such as arrows and letters",
        "audit.learners",
        lambda identity: identity.get("photos.mirror") and not identity.get("photos.head_only"),
    ),
    "photo-in-an-axis": Correction(
        "one of the principal components that the model stored was nearly the feature vector of a single photo",
        "features.exposure",
        lambda identity: identity.get("photos.blended"),
    ),
    "head-behind-the-baseline": Correction(
        "the default head could be far worse than a plain logistic regression, lose rare classes and be overconfident",
        "audit.model.training",
        lambda identity: identity.get("photos.chosen_head"),
    ),
    "fine-tuned-without-edges": Correction(
        "fine-tuning cut off the edges of each photo, and gave rare classes too few steps",
        "audit.learners",
        lambda identity: identity.get("photos.head_only") is False,
    ),
    "duplicates-trained-on": Correction(
        "`train` learnt from the duplicates that `clean` leaves out",
        "audit.model.training",
        lambda identity: identity.get("photos.duplicates"),
    ),
}
"""By id. An id and its scope are for good, since both are in users' keys."""


def in_reach(code: Code, unit: str) -> list[str]:
    """The corrections to any module of a unit."""
    modules = code.closure(module_of(unit))
    return [name for name, correction in CORRECTIONS.items() if correction.module in modules]


def matching(candidates: Iterable[str], identity: Mapping[str, Any]) -> list[str]:
    return sorted(name for name in set(candidates) if CORRECTIONS[name].applies(identity))
