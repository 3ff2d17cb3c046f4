"""Real drains in virtual time: their threads take turns, and the clock moves only when all of them wait."""

import math
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from types import SimpleNamespace
from typing import NamedTuple

import pytest

from jobguard.model.errors import JobguardError, UnreachableError
from jobguard.ondemand.drain import Drain
from jobguard.ondemand.workers import Workers
from jobguard.runtime.guard import Guard
from jobguard.store.backend import Returned
from jobguard.store.queue import Queue
from jobguard.store.store import Store

PROCEDURE = {"run": "procedure", "procedure": "Sales.dbo.load"}
"""No server runs it. A request's parameters say what it `takes`, `returns`, and how long its `rollback` is."""
_MOST_TURNS = 10_000


class _Sleeper(NamedTuple):
    until: float
    ready: Callable[[], bool]
    turn: threading.Event


class Clock:
    """It stands in for `time` and for the drain's `threading` while it is entered. `now` is in seconds."""

    def __init__(self):
        self.now, self.threads, self.errors = 0.0, [], []
        self.interrupt_at = math.inf
        """When Ctrl+C is pressed."""
        self._sleepers, self._turns, self._patch = [], 0, pytest.MonkeyPatch()
        self._ours = {threading.current_thread()}

    def __enter__(self):
        monotonic, sleep = time.monotonic, time.sleep
        self._patch.setattr(time, "monotonic", lambda: 1000 + self.now if self._is_ours() else monotonic())
        self._patch.setattr(time, "sleep", lambda seconds: (self.sleep if self._is_ours() else sleep)(seconds))
        threads = SimpleNamespace(Thread=self.thread, Event=lambda: _Event(self), Lock=threading.Lock)
        for module in ("jobguard.ondemand.workers", "jobguard.engine.isolation"):
            self._patch.setattr(f"{module}.threading", threads)
        return self

    def __exit__(self, *error):
        self._turns = _MOST_TURNS
        while self._sleepers:
            self._pause(math.inf, lambda: True)
        self._patch.undo()
        assert not self.errors

    def sleep(self, seconds):
        self.wait(float(seconds), lambda: False)

    def wait(self, seconds, ready):
        self._pause(math.inf if seconds is None else round(self.now + seconds, 6), ready)
        if self._turns >= _MOST_TURNS:
            pytest.fail("The drain never ends.")
        if self.now >= self.interrupt_at and threading.current_thread() is threading.main_thread():
            self.interrupt_at = math.inf
            raise KeyboardInterrupt
        return ready()

    def at(self, seconds, action):
        self.thread(target=lambda: (self.sleep(seconds - self.now), action()), daemon=True).start()

    def thread(self, target, args=(), daemon=False):
        turn, state = threading.Event(), SimpleNamespace(daemon=daemon, alive=False)

        def run():
            turn.wait()
            try:
                target(*args)
            except pytest.fail.Exception:
                pass
            except Exception as error:
                self.errors.append(error)
            state.alive = False
            self._pass_the_turn()

        def start():
            state.alive, real = True, threading.Thread(target=run, daemon=True)
            self._ours.add(real)
            self._sleepers.append(_Sleeper(self.now, lambda: True, turn))
            real.start()

        state.start, state.is_alive = start, lambda: state.alive
        state.join = lambda seconds=None: self.wait(seconds, lambda: not state.alive)
        self.threads.append(state)
        return state

    def _is_ours(self):
        return threading.current_thread() in self._ours

    def _pause(self, until, ready):
        turn = threading.Event()
        self._sleepers.append(_Sleeper(until, ready, turn))
        self._pass_the_turn()
        turn.wait()

    def _pass_the_turn(self):
        self._turns += 1
        sleeper = min(self._sleepers, key=lambda each: self.now if each.ready() else each.until)
        if self._turns >= _MOST_TURNS or (sleeper.until == math.inf and not sleeper.ready()):
            self._turns, sleeper = _MOST_TURNS, self._sleepers[0]
        elif not sleeper.ready():
            self.now = sleeper.until
        self._sleepers.remove(sleeper)
        sleeper.turn.set()


class _Event:
    def __init__(self, clock):
        self._clock, self._is_set = clock, False

    def set(self):
        self._is_set = True

    def is_set(self):
        return self._is_set

    def wait(self, seconds=None):
        return self._clock.wait(seconds, self.is_set)


class Connection:
    """To a sandbox's server, which can be away. Only one thread runs at a time, so all share one real connection."""

    def __init__(self, rig, query_seconds):
        self._rig, self.query_seconds, self.closed, self._cancelled = rig, query_seconds, False, False

    def __getattr__(self, name):
        def through(*arguments, **named):
            self._rig.tell_the_time()
            if any(start <= self._rig.clock.now < end for start, end in self._rig.outages):
                raise UnreachableError("The server did not answer.")
            return self._rig.disturb(getattr(self._rig.box.store.backend, name), *arguments, **named)

        return through

    def another(self, query_seconds):
        self._rig.connections.append(Connection(self._rig, query_seconds))
        return self._rig.connections[-1]

    def run_procedure(self, procedure, arguments):
        clock, self._cancelled = self._rig.clock, False
        work = SimpleNamespace(began=clock.now, ended=None, connection=self)
        self._rig.work.append(work)
        cancelled = clock.wait(float(arguments.get("takes", 0)), lambda: self._cancelled)
        clock.sleep(arguments.get("rollback", 0) if cancelled else 0)
        work.ended = clock.now
        if cancelled:
            raise JobguardError("The call was cancelled.")
        return Returned(arguments.get("returns", 0))

    def cancel(self):
        self._cancelled = True

    def close(self):
        self.closed = True


class Rig:
    """The job Import in a sandbox, and what its drain did."""

    def __init__(self, box, clock):
        self.box, self.clock, self.job = box, clock, box.add_job("Import")
        self.work, self.connections, self.outages = [], [], []
        self.disturb = lambda call, *arguments, **named: call(*arguments, **named)
        self._began = box.now

    @property
    def queue(self):
        self.tell_the_time()
        return Queue(self.box.store.backend)

    def tell_the_time(self):
        self.box.advance(self._began + timedelta(seconds=int(self.clock.now)) - self.box.now)

    def submit(self, *requests, method="load"):
        return [self.queue.submit(method, parameters) for parameters in requests]

    def drain(self, **options):
        connection = Connection(self, 30)
        guard = Guard(Store(connection), catalog=self.box.guard.catalog, inline=self.box.guard.inline)
        return Workers(Drain(guard, guard.attached("Import"), **options), connection).run()

    def fates(self):
        return [(each.status, each.attempts) for each in self.queue.requests()]

    def times(self):
        """When each piece of work began and ended, to the half second."""
        return [(round(each.began * 2) / 2, round(each.ended * 2) / 2) for each in self.work]
