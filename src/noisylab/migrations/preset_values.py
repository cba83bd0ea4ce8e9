"""The values of a cell that its preset has corrected since a release, which explain why a run is out of date."""

from collections.abc import Mapping
from typing import Any

from noisylab.config.resolve import PresetValues
from noisylab.recipe import RESNETS, scaled_epochs
from noisylab.utils.text import as_written

RECIPE, SETTINGS = "train.recipe.", "train.method.settings."


def corrected_values(
    former: Mapping[str, PresetValues], present: PresetValues, written: PresetValues, epoch_scale: float
) -> list[dict[str, Any]]:
    """Each value that differs between a release's preset and today's, under its name in a run's identity.

    `former` has the release's values by reason, and `present` has today's as they stand in a key. What the user has
    `written` was never the preset's to get wrong.
    """
    now, own, found = _named(present), _named(written), []
    for reason, values in former.items():
        changed = {name: value for name, value in _named(values).items() if name not in own and value != now.get(name)}
        listed = ", ".join(f"{name.rpartition('.')[2]}: {as_written(value)}" for name, value in changed.items())
        if changed.get(f"{RECIPE}network", RESNETS[0]) not in RESNETS:
            changed[f"{RECIPE}initialization"] = None  # Other networks leave it out of their keys.
        for name, value in changed.items():
            before, after = value, now.get(name)
            if name == f"{RECIPE}epochs":
                before, after = scaled_epochs(value, epoch_scale), scaled_epochs(now[name], epoch_scale)
            text = reason.replace("{before}", f"{{{listed}}}")
            found.append({"name": name, "before": before, "after": after, "reason": text})
    return found


def _named(values: PresetValues) -> dict[str, Any]:
    recipe = {RECIPE + name: value for name, value in values.recipe.items()}
    return recipe | {SETTINGS + name: value for name, value in values.settings.items()}
