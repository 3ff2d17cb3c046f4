"""Runs a drain in real time: a thread for each worker, while the caller's thread minds leases and timeouts."""

import threading
import time
from contextlib import ExitStack, closing
from functools import cache

from jobguard.model.errors import JobguardError, describe
from jobguard.ondemand.attempt import Attempt
from jobguard.ondemand.drain import Drain, Drained
from jobguard.ondemand.relay import Relay
from jobguard.store.backend import Backend
from jobguard.store.queue import Queue

_TICK_SECONDS = 0.1
_IDLE_SECONDS = 1.0
_QUEUE_SECONDS = 60


class Workers:
    def __init__(self, drain: Drain, backend: Backend) -> None:
        self._drain, self._backend, self._lanes = drain, backend, drain.lanes
        self._relays: list[Relay] = []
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
            self._abort_all("The drain was stopped.")
        drained = self._drain.close()
        return drained._replace(faults=[*dict.fromkeys(self._faults), *drained.faults])

    def _supervise(self, threads: list[threading.Thread]) -> None:
        lease = self._drain.lease_seconds
        renewed = tried = time.monotonic()
        for thread in threads:
            while thread.is_alive():
                thread.join(_TICK_SECONDS)
                for attempt in self._attempts():
                    attempt.abort_if_late()
                if time.monotonic() - tried < lease / 4:
                    continue
                tried = time.monotonic()
                # A younger lease has not run out, though it looks lost if its claim is still on the way.
                older = [attempt for attempt in self._attempts() if attempt.seconds_used() > lease / 4]
                try:
                    lost = self._drain.tend()
                except JobguardError:
                    # Work that outlives its lease could run beside its own retry.
                    if time.monotonic() - renewed > lease:
                        raise
                    continue
                renewed = tried
                for attempt in older:
                    if attempt.lease in lost:
                        attempt.abort("Its lease ran out.")

    def _attempts(self) -> list[Attempt]:
        return [attempt for relay in self._relays if (attempt := relay.attempt)]

    def _abort_all(self, reason: str) -> None:
        for attempt in self._attempts():
            attempt.abort(reason)

    def _work(self, method: str) -> None:
        try:
            with ExitStack() as stack:
                queue = Queue(stack.enter_context(closing(self._backend.another(_QUEUE_SECONDS))))
                server = cache(lambda: stack.enter_context(closing(self._backend.another(0))))
                relay = Relay(self._drain, queue, method, server)
                self._relays.append(relay)
                while True:
                    lease = self._drain.take(queue, method)
                    while lease:
                        result = relay.run(lease, self._over.is_set)
                        lease = self._drain.take(queue, None if self._over.is_set() else method, result)
                    if not self._idle():
                        return
        except Exception as error:
            self._faults.append(describe(error))
            self._over.set()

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
