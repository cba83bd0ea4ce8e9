"""The columns that a table shows, checked against the built-in ones and the plug-ins' metrics."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from noisylab.config.params import TableParams
from noisylab.config.reading import params_error
from noisylab.errors import suggest
from noisylab.pipeline.keys.fingerprints import Code
from noisylab.plugins.definitions import Definition
from noisylab.results.measures.catalogue import MEASURES, Metric


def shown_metrics(name: str, table: TableParams, defined: Mapping[str, Definition], code: Code) -> list[dict[str, Any]]:
    """The fields of a `Metric` for each one of a plug-in that the table shows."""
    metrics = []
    for column in (column for column in table.show if column not in MEASURES):
        if column not in defined:
            raise params_error(
                f"tables.{name}.show", f"unknown column '{column}'. {suggest(column, [*MEASURES, *defined])}"
            )
        unit, display = defined[column].unit, defined[column].display
        if table.rank and column == table.show[0] and display["higher_is_better"] is None:
            problem = f"to rank by '{column}', give its `extend.metric` the argument `higher_is_better`"
            raise params_error(f"tables.{name}.show", problem)
        own: dict[str, Any] = {"name": column, "unit": unit, "fingerprint": code.fingerprint(unit)}
        metrics.append(asdict(Metric(**display, per_test_set=True, from_predictions=True, **own)))
    return metrics
