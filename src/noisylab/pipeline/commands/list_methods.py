"""The list of methods, with their settings and citations."""

import json
from collections.abc import Iterator

from noisylab.config.reading import read_params
from noisylab.errors import NoisylabError, suggest
from noisylab.methods.registry import find_methods
from noisylab.pipeline.store.workspace import PARAMS, Workspace
from noisylab.plugins.loading import import_plugins


def describe_methods(workspace: Workspace, wanted: str | None) -> Iterator[str]:
    plugins = read_params(workspace).plugins if (workspace.root / PARAMS).exists() else []
    methods = find_methods(import_plugins(workspace, plugins))
    if wanted is not None and wanted not in methods:
        raise NoisylabError(f"unknown method '{wanted}'. {suggest(wanted, methods)}")
    for name in [wanted] if wanted else methods:
        method = methods[name]
        yield f"{name} ({method.label})" if method.label not in ("", name) else name
        if method.citation:
            yield f"  {method.citation}"
        for setting, field in method.Settings.model_fields.items():
            default = (
                "required"
                if field.is_required()
                else json.dumps(field.get_default(call_default_factory=True), default=str)
            )
            description = f"  # {' '.join(field.description.split())}" if field.description else ""
            yield f"    {setting}: {default}{description}"
        yield ""
