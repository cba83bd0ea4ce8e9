"""Train image classifiers on noisy labels and corrupted images."""

__version__ = "0.1.0"
