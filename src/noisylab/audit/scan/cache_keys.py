"""The names under which the photo cache stores its records. They change with the code that computes the records."""

from functools import cache

from noisylab.pipeline.keys.corrections import CORRECTIONS
from noisylab.pipeline.keys.fingerprints import edits
from noisylab.pipeline.keys.sources import Sources
from noisylab.pipeline.keys.units import library_id, make_key, module_of

_DECODER = module_of(library_id("features.pixels"))
_CALLERS = module_of(library_id("audit.scan")), module_of(library_id("audit.reader"))
"""These two count by their own text alone, since they import the code of every kind of record."""


@cache
def code_version(*modules: str, alone: tuple[str, ...] = ()) -> str:
    """A hash of the edits and corrections to these modules and all that they import. Empty if there are none.

    The modules in `alone` count without their imports. As with a run's key, the shipped code keeps its name from
    release to release until a `Correction` names one of its modules, so an upgrade computes only what it corrects.
    """
    sources = Sources()
    used = {name: module for start in modules for name, module in sources.closure(start).items()}
    used |= {name: sources.closure(name)[name] for name in alone}
    edited = edits(used)
    corrections = sorted(name for name, correction in CORRECTIONS.items() if correction.module in used)
    return make_key([edited, corrections]) if edited or corrections else ""


def versioned(name: str, *modules: str) -> str:
    """The kind of the records that `modules` compute from the decoder's pixels."""
    return f"{name}/{version}" if (version := code_version(_DECODER, *modules, alone=_CALLERS)) else name
