"""Calling code that may raise anything, or never return."""

import os
import threading
from collections.abc import Callable
from typing import TypeVar

from jobguard.model.errors import JobguardError, describe

T = TypeVar("T")
PLUGIN_SECONDS = 5.0
TOO_SLOW = "it gave no answer within"


class TooSlowError(JobguardError):
    """The function is still running, on a thread that nobody waits for."""


def within(seconds: float, function: Callable[[], T], plugin: str | None = None) -> T:
    """Call a function on a thread that is abandoned if it takes too long. Every fault is a JobguardError.

    `plugin` is the module whose file and line a fault is to name.
    """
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
        raise JobguardError(_located(errors[0], plugin)) from errors[0]
    if not results:
        raise TooSlowError(f"{TOO_SLOW} {seconds:g} seconds")
    return results[0]


def is_built_in(module: str) -> bool:
    return module.partition(".")[0] == "jobguard"


def isolated(module: str, function: Callable[[], T]) -> T:
    """Call a plugin's code. The built-in ones never block, so they are spared the thread."""
    if not is_built_in(module):
        return within(PLUGIN_SECONDS, function, module)
    try:
        return function()
    except Exception as error:
        raise JobguardError(_located(error, module)) from error


def _located(error: BaseException, plugin: str | None) -> str:
    """With the last line of the plugin's own package that was running, unless the error was written for users."""
    where, frames = "", error.__traceback__
    package = plugin and plugin.partition(":")[0].partition(".")[0]
    while frames and not isinstance(error, JobguardError):
        if frames.tb_frame.f_globals.get("__name__", "").partition(".")[0] == package:
            where = f" ({os.path.basename(frames.tb_frame.f_code.co_filename)}, line {frames.tb_lineno})"
        frames = frames.tb_next
    return describe(error) + where
