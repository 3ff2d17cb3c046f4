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
from jobguard.reports.status import Survey, survey
from jobguard.runtime.guard import Guard
from jobguard.runtime.visits import Log
from jobguard.store.backend import Backend
from jobguard.store.store import Store
from jobguard.sweep.run import Swept, sweep


class Sweeper:
    """It keeps its connection from one sweep to the next, and makes another after any failure."""

    def __init__(
        self,
        name: str,
        connect: Callable[[], Backend],
        policy_path: str | None,
        deadline: timedelta,
        *,
        surveys: bool = False,
    ) -> None:
        self.name, self._connect, self._policy_path, self._deadline = name, connect, policy_path, deadline
        self._idle: list[Backend] = []
        self._surveys = surveys
        self.survey: Survey | None = None
        """How the jobs stood after the latest sweep, if it `surveys` them and that sweep finished."""

    def once(self, every: timedelta | None = None) -> Swept:
        """With `every`, nobody reads an exit code, so the server is told of a failure."""
        try:
            swept, self.survey = within(self._deadline.total_seconds(), partial(self._sweep, every))
            return swept._replace(server=self.name)
        except TooSlowError:
            fault = f"The sweep gave up after {format_duration(self._deadline)}."
        except JobguardError as error:
            fault = str(error)
        self.survey = None
        return Swept(self.name, 0, [], [fault])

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

    def _sweep(self, every: timedelta | None) -> tuple[Swept, Survey | None]:
        """It has its connection to itself, since it goes on running if it is given up on."""
        store, log = Store(self._idle.pop() if self._idle else self._connect()), Log()
        try:
            guard = Guard(store, self._policy_path)
            swept = sweep(guard, every, log)
            if every and log.has_untold_faults:
                store.tell_sweep_failed(" ".join(swept.faults))
            surveyed = survey(guard) if self._surveys else None
        except Exception as error:
            if every and not isinstance(error, UnreachableError):
                with suppress(JobguardError):
                    store.tell_sweep_failed(describe(error))
            store.backend.close()
            raise
        self.close()
        self._idle.append(store.backend)
        return swept, surveyed
