"""The one entrance for Python: the photo commands as functions, and the finished runs of a workspace.

Every function raises `noisylab.errors.NoisylabError`, with a message that names the cause, if its input is wrong.
"""

from noisylab.analysis.frame import load_runs
from noisylab.analysis.run import LoadedRun, Predictions, load_run
from noisylab.audit.api import audit, clean, evaluate, export, predict, score_labels, train

__all__ = [
    "LoadedRun",
    "Predictions",
    "audit",
    "clean",
    "evaluate",
    "export",
    "load_run",
    "load_runs",
    "predict",
    "score_labels",
    "train",
]
