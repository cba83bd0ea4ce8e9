"""Settings whose default, `auto`, depends on the count of classes."""

from typing import Any

MANY_CLASSES = 100
"""From here up a method takes its authors' values for CIFAR-100, and below it those for CIFAR-10."""


def fill_auto(settings: Any, **values: object) -> Any:
    """With each of `values` in place of a setting that is auto. Names that the settings lack are passed over."""
    return settings.model_copy(update={k: v for k, v in values.items() if getattr(settings, k, None) == "auto"})
