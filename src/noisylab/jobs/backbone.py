"""The job that fetches pretrained weights, so that training needs no network."""

from typing import Any

from noisylab.jobs.context import Context
from noisylab.jobs.pinning import pin, weights_digest
from noisylab.models import hub
from noisylab.models.pretrained import fetch_weights, write_weights
from noisylab.models.sources import is_repository
from noisylab.store.artefacts import WEIGHTS
from noisylab.store.specs import BackboneJob


def run(context: Context[BackboneJob]) -> dict[str, Any]:
    name = context.job.settings.name
    if is_repository(name):
        description, tensors = hub.convert(hub.download(name, "the recipe's `features`"), name)
        write_weights(tensors, context.out / WEIGHTS, description)
    else:
        fetch_weights(name, context.out / WEIGHTS)
    pin(context.workspace, name, weights_digest(name, context.out / WEIGHTS))
    return {"name": name}
