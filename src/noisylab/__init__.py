"""Train image classifiers on noisy labels and corrupted images."""

from noisylab.utils.telemetry import turn_off_telemetry

__version__ = "0.3.0"

turn_off_telemetry()
