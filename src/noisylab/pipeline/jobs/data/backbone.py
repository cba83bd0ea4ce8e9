"""The job that fetches pretrained weights, so that training needs no network."""

from typing import Any

from noisylab.models.backbones import hub
from noisylab.models.backbones.pretrained import fetch_weights, write_weights
from noisylab.models.backbones.sources import is_repository
from noisylab.pipeline.jobs.context import Context
from noisylab.pipeline.jobs.pinning import pin, weights_digest
from noisylab.pipeline.store.artefacts import WEIGHTS
from noisylab.pipeline.store.specs import BackboneJob


def run(context: Context[BackboneJob]) -> dict[str, Any]:
    name = context.job.settings.name
    if is_repository(name):
        description, tensors = hub.convert(hub.download(name, "the recipe's `features`"), name)
        write_weights(tensors, context.out / WEIGHTS, description)
    else:
        fetch_weights(name, context.out / WEIGHTS)
    pin(context.workspace, name, weights_digest(name, context.out / WEIGHTS))
    return {"name": name}
