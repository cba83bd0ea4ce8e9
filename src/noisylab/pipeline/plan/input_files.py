"""The files that params.yaml names, which no command may replace or delete."""

from pathlib import Path

from noisylab.models.backbones.sources import is_path
from noisylab.pipeline.plan.plan import Plan


def input_paths(plan: Plan) -> set[Path]:
    """Datasets' folders and lists, and local weights and backbones, with links resolved."""
    paths = {path for params in plan.params.datasets.values() for path in params.paths().values()}
    paths.update(filter(is_path, filter(None, (params.backbone for params in plan.params.datasets.values()))))
    for table in plan.graph.compiled["tables"].values():
        for recipe in (cell["recipe_values"] for cell in table["cells"]):
            paths.update(filter(None, [recipe["weights"]]))
            paths.update(filter(is_path, filter(None, [recipe.get("features")])))
    return {plan.workspace.locate(path).resolve() for path in paths}
