"""Watching the trainers that a job or a command makes for itself."""

from contextlib import contextmanager
from unittest.mock import patch

from noisylab.testing.checks import watched_gpu
from noisylab.training.loop import Trainer


@contextmanager
def trainers_on_the_card():
    """Gives the list of them. Each must train on the simulated card, and read nothing back within a step."""
    made, start = [], Trainer.__init__

    def start_and_watch(self, *args, **kwargs):
        start(self, *args, **kwargs)
        made.append(watch(self))

    with watched_gpu() as watch, patch.object(Trainer, "__init__", start_and_watch):
        yield made
        assert all(weight.is_cuda for trainer in made for weight in trainer.weights().values())
