"""Runs a drain in real time: a thread for each worker, while the caller's thread minds leases and timeouts."""

import threading
import time
from contextlib import ExitStack, closing
from functools import cache

from jobguard.model.errors import JobguardError, describe
from jobguard.ondemand.attempt import CLEAN_UP_SECONDS, Attempt
from jobguard.ondemand.drain import Drain, Drained
from jobguard.store.backend import Backend
from jobguard.store.queue import Queue, Result

_TICK_SECONDS = 0.1
_IDLE_SECONDS = 1.0
_QUEUE_SECONDS = 60


class Workers:
    def __init__(self, drain: Drain, backend: Backend) -> None:
        self._drain, self._backend, self._lanes = drain, backend, drain.lanes
        self._attempts: set[Attempt] = set()
        self._faults: list[str] = []
        self._lock = threading.Lock()
        self._busy = len(self._lanes)
        self._over = threading.Event()

    def run(self) -> Drained:
        """Work until no worker finds a request that is due."""
        threads = [threading.Thread(target=self._work, args=(method,), daemon=True) for method in self._lanes]
        for thread in threads:
            thread.start()
        try:
            self._supervise(threads)
        finally:
            self._over.set()
            for attempt in self._attempts.copy():
                attempt.abort("The drain was stopped.")
            deadline = time.monotonic() + CLEAN_UP_SECONDS
            while self._attempts and time.monotonic() < deadline:
                time.sleep(_TICK_SECONDS)
        drained = self._drain.close()
        return drained._replace(faults=[*dict.fromkeys(self._faults), *drained.faults])

    def _supervise(self, threads: list[threading.Thread]) -> None:
        lease = self._drain.lease_seconds
        renewed = tried = time.monotonic()
        for thread in threads:
            while thread.is_alive():
                thread.join(_TICK_SECONDS)
                for attempt in self._attempts.copy():
                    attempt.abort_if_late()
                if time.monotonic() - tried < lease / 4:
                    continue
                tried = time.monotonic()
                try:
                    lost = self._drain.tend()
                except JobguardError:
                    # Work that outlives its lease could run beside its own retry.
                    if time.monotonic() - renewed > lease:
                        raise
                    continue
                renewed = tried
                for attempt in self._attempts.copy():
                    if attempt.lease in lost:
                        attempt.abort("Its lease ran out.")

    def _work(self, method: str) -> None:
        try:
            with ExitStack() as stack:
                queue = Queue(stack.enter_context(closing(self._backend.another(_QUEUE_SECONDS))))
                server = cache(lambda: stack.enter_context(closing(self._backend.another(0))))
                while True:
                    lease = self._drain.take(queue, method)
                    while lease:
                        result = self._attempt(Attempt(lease, self._drain.methods[method], server))
                        lease = self._drain.take(queue, None if self._over.is_set() else method, result)
                    if not self._idle():
                        return
        except Exception as error:
            self._faults.append(describe(error))
            self._over.set()

    def _attempt(self, attempt: Attempt) -> Result:
        self._attempts.add(attempt)
        try:
            return attempt.run()
        finally:
            self._attempts.remove(attempt)

    def _idle(self) -> bool:
        """Wait while other workers are busy. Returns whether to look for a request again."""
        with self._lock:
            self._busy -= 1
            if not self._busy:
                self._over.set()
        self._over.wait(_IDLE_SECONDS)
        with self._lock:
            self._busy += 1
            return not self._over.is_set()
