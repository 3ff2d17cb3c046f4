"""Ends a process that takes too long, wherever it is stuck."""

import faulthandler
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deadline(seconds: float, message: str) -> Iterator[list[int]]:
    """If the block takes too long, exit with the code that it has put in the list, or else with the message and 1."""
    settled: list[int] = []
    stream = sys.stderr

    def give_up() -> None:
        if not settled:
            stream.write(f"jobguard: {message}\n")
            stream.flush()
        os._exit(settled[0] if settled else 1)

    timer = threading.Timer(seconds, give_up)
    timer.daemon = True
    timer.start()
    with open(os.devnull, "w") as nowhere:
        # A plugin stuck in C code holds the interpreter, and then only this watchdog still runs.
        faulthandler.dump_traceback_later(seconds + 1, exit=True, file=nowhere)
        try:
            yield settled
        finally:
            faulthandler.cancel_dump_traceback_later()
            timer.cancel()
