"""Test your own method with the checks that every built-in method passes."""

import logging
from functools import partial
from typing import Any

from noisylab.errors import NoisylabError
from noisylab.methods.contract import Method
from noisylab.methods.registry import check_class
from noisylab.testing.checks import CHECKS
from noisylab.testing.toy import toy_trainer

__all__ = ["check_method"]


def check_method(method: type[Method], **settings: Any) -> None:
    """Train a method on tiny tasks in the real training loop, and raise AssertionError at the first failed check.

    The method must learn an easy task, give the same result twice from one seed, resume exactly from a checkpoint, stay
    finite on awkward batches, train on streamed data, and not depend on the test labels. Its loss must also be fit for
    `torch.compile` and for a GPU. The GPU is simulated, so you do not need one.

    Args:
        method: Your subclass of `Method`.
        **settings: Values for the method's settings, in place of the defaults.

    Example:
        def test_my_method():
            check_method(MyMethod)
    """
    # Some of the tasks are made to be awkward, so the training loop's warnings about them would only mislead.
    log = logging.getLogger("noisylab")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        check_class(method)
        for check in CHECKS:
            check(partial(toy_trainer, method, settings=settings))
    except NoisylabError as error:
        raise AssertionError(str(error)) from error
    finally:
        log.setLevel(level)
