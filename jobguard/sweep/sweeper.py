"""Sweeps one server, once or again and again, whatever becomes of each sweep."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial

from jobguard.engine.isolation import TooSlowError, within
from jobguard.model.durations import format_duration
from jobguard.model.errors import JobguardError, UnreachableError, describe
from jobguard.runtime.guard import Guard
from jobguard.runtime.visits import Log
from jobguard.store.backend import Backend
from jobguard.store.store import Store
from jobguard.sweep.run import Swept, sweep


class Sweeper:
    """It keeps its connection from one sweep to the next, and makes another after any failure."""

    def __init__(self, name: str, connect: Callable[[], Backend], policy_path: str | None, deadline: timedelta) -> None:
        """`name` stands for the server until it has given its own."""
        self.name, self._connect, self._policy_path, self._deadline = name, connect, policy_path, deadline
        self._idle: list[Backend] = []

    def once(self, every: timedelta | None = None) -> Swept:
        """With `every`, nobody reads an exit code, so the server is told of a failure."""
        try:
            return within(self._deadline.total_seconds(), partial(self._sweep, every))
        except TooSlowError:
            return Swept(self.name, 0, [], [f"The sweep gave up after {format_duration(self._deadline)}."])
        except JobguardError as error:
            return Swept(self.name, 0, [], [str(error)])

    def repeat(self, every: timedelta, stop: threading.Event, report: Callable[[Swept], None]) -> None:
        """A sweep that overruns is followed by the next at once, and no sweep is made up."""
        while not stop.is_set():
            due = time.monotonic() + every.total_seconds()
            report(self.once(every))
            stop.wait(due - time.monotonic())
        self.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _sweep(self, every: timedelta | None) -> Swept:
        """It has its connection to itself, since it goes on running if it is given up on."""
        store, log = Store(self._idle.pop() if self._idle else self._connect()), Log()
        try:
            swept = sweep(Guard(store, self._policy_path), every, log)
            if every and log.has_untold_faults:
                store.tell_sweep_failed(" ".join(swept.faults))
        except Exception as error:
            if every and not isinstance(error, UnreachableError):
                with suppress(JobguardError):
                    store.tell_sweep_failed(describe(error))
            store.backend.close()
            raise
        self.name = swept.server
        self.close()
        self._idle.append(store.backend)
        return swept
