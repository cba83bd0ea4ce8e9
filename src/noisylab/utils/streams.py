"""Every random stream of the package, by name. No other module seeds a generator with a number of its own.

A generator is seeded with a list of numbers: the seed, the stream, and then a position, such as the member and epoch.
NumPy pads a list to four numbers with zeros, so [seed, 103] and [seed, 103, 0] are the same. Two purposes must
therefore differ in their stream, and not only in how many numbers follow it.

Stored results depend on these values. Add new ones, and never change or reuse one.
"""

from enum import IntEnum, unique

import numpy as np

Seed = tuple[int, ...]
"""A seed, a stream and a position, handed on to code that draws for each step of a pass."""


@unique
class Stream(IntEnum):
    """Draws that follow a seed."""

    AUDIT = 0
    """The subsamples, rotations and trial damage of the photo commands. They choose nothing that a table uses."""
    WEIGHTS = 1
    ORDER = 2
    AUGMENTATION = 3
    SCORING = 4
    EVALUATION = 5
    CORRUPTED_SAMPLES = 101
    LABEL_NOISE = 102
    OUTLIERS_OR_HOLD_OUT = 103
    """Chooses the outliers under open-set noise, and the validation samples under any other. No run does both by it."""
    TRUSTED_SAMPLES = 104
    HOLD_OUT_WITH_OUTLIERS = 105
    TEST_CORRUPTION = 106
    """Every run has the same corrupted test sets, so the severity takes the place of the seed."""


@unique
class Fixed(IntEnum):
    """Draws that are the same for every seed. They take the place of a seed in stream 0, which no table's run uses."""

    SUBSET = 0
    LONG_TAIL = 1
    TRIAL_INPUT = 2
    """Inputs on which two forms of one network are compared."""


@unique
class View(IntEnum):
    """Further streams within one augmented pass."""

    STRONG = 1
    OPERATIONS = 2


def generator(seed: int, stream: Stream, *position: int) -> np.random.Generator:
    return pass_generator((seed, stream, *position))


def fixed_generator(draw: Fixed) -> np.random.Generator:
    return pass_generator((draw,))


def image_generator(seed: int, sample: int) -> np.random.Generator:
    """For corrupting one training image. Its list is [seed, 0, 0, 0, sample], the only long one in stream 0."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(sample,)))


def pass_generator(seed: Seed) -> np.random.Generator:
    return np.random.default_rng([int(number) for number in seed])


def single_seed(seed: int, stream: Stream, *position: int) -> int:
    """For a generator that takes one number, such as torch's."""
    return int(np.random.SeedSequence([seed, int(stream), *position]).generate_state(1)[0])
