"""Calling code that may raise anything, or never return."""

import threading
from collections.abc import Callable
from typing import TypeVar

from jobguard.model.errors import JobguardError, describe

T = TypeVar("T")
PLUGIN_SECONDS = 5.0
TOO_SLOW = "it gave no answer within"


class TooSlowError(JobguardError):
    """The function is still running, on a thread that nobody waits for."""


def within(seconds: float, function: Callable[[], T]) -> T:
    """Call a function on a thread that is abandoned if it takes too long. Every fault is a JobguardError."""
    results: list[T] = []
    errors: list[BaseException] = []

    def call() -> None:
        try:
            results.append(function())
        except BaseException as error:  # A plugin's sys.exit(10) must not pass for a skip.
            errors.append(error)

    thread = threading.Thread(target=call, daemon=True)
    thread.start()
    thread.join(seconds)
    if errors:
        raise JobguardError(describe(errors[0])) from errors[0]
    if not results:
        raise TooSlowError(f"{TOO_SLOW} {seconds:g} seconds")
    return results[0]


def is_built_in(module: str) -> bool:
    return module.partition(".")[0] == "jobguard"


def isolated(module: str, function: Callable[[], T]) -> T:
    """Call a plugin's code. The built-in ones never block, so they are spared the thread."""
    if not is_built_in(module):
        return within(PLUGIN_SECONDS, function)
    try:
        return function()
    except Exception as error:
        raise JobguardError(describe(error)) from error
