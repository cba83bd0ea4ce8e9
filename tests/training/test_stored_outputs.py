"""Stored losses of every method. An edit that is declared neutral must leave them as they are.

After an edit that is meant to change results, write them anew:

    PYTHONPATH=tests python tests/training/test_stored_outputs.py
"""

import json
from pathlib import Path

import pytest
from toy import METHODS, trainer_for

STORED = Path(__file__).with_name("stored_losses.json")


def losses(name):
    trainer = trainer_for(name, lr=0.01)
    trainer.run()
    return [round(epoch["loss"], 5) for epoch in trainer.progress.history]


@pytest.mark.parametrize("name", METHODS)
def test_the_losses_are_the_stored_ones(name):
    # The tolerance is for another processor's rounding.
    assert losses(name) == pytest.approx(json.loads(STORED.read_text())[name], rel=2e-3, abs=2e-4)


if __name__ == "__main__":
    STORED.write_text("{\n" + ",\n".join(f' "{name}": {losses(name)}' for name in METHODS) + "\n}\n")
