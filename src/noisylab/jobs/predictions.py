"""Storing a run's predictions on its test sets."""

from pathlib import Path

import numpy as np

from noisylab.files import replacing
from noisylab.results import PREDICTIONS, PROBABILITIES
from noisylab.training.loop import Trainer
from noisylab.training.predictions import EVERY_CLASS


def write_predictions(folder: Path, trainer: Trainer) -> None:
    """In two files, so that the built-in columns need not read the large one."""
    tensors = trainer.predictions()
    for file, large in ((PREDICTIONS, False), (PROBABILITIES, True)):
        arrays = {name: tensors[name].numpy() for name in sorted(tensors) if name.startswith(EVERY_CLASS) == large}
        with replacing(folder / file) as scratch, scratch.open("wb") as stream:
            np.savez_compressed(stream, allow_pickle=False, **arrays)
