"""The contract tests that the library's own methods pass, for use on yours."""

from functools import partial
from typing import Any

from noisylab.errors import NoisylabError
from noisylab.methods.contract import Method
from noisylab.methods.registry import check_class
from noisylab.testing.checks import CHECKS
from noisylab.testing.toy import toy_trainer

__all__ = ["check_method"]


def check_method(method: type[Method], **settings: Any) -> None:
    """Train the method on tiny tasks through the real loop. Raises AssertionError at the first broken promise."""
    try:
        check_class(method)
        for check in CHECKS:
            check(partial(toy_trainer, method, settings=settings))
    except NoisylabError as error:
        raise AssertionError(str(error)) from error
