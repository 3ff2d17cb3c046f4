"""Runs a drain in real time: a thread for each worker and one for the leases, while the caller's minds timeouts."""

import threading
import time
from contextlib import ExitStack, closing
from functools import cache, partial

from jobguard.model.errors import describe
from jobguard.ondemand.attempt import CLEAN_UP_SECONDS, Attempt
from jobguard.ondemand.drain import CANCELLED, Drain, Drained
from jobguard.store.backend import Backend
from jobguard.store.queue import Queue, Result

_TICK_SECONDS = 0.1
_IDLE_SECONDS = 1.0
_CHECK_IN_SECONDS = 1.0
_QUEUE_SECONDS = 60
_LEASE_LOST = "Its lease ran out."


class Workers:
    def __init__(self, drain: Drain, backend: Backend) -> None:
        self._drain, self._backend, self._lanes = drain, backend, drain.lanes
        self._attempts: set[Attempt] = set()
        self._faults: list[str] = []
        self._lock = threading.Lock()
        self._busy = len(self._lanes)
        self._over = threading.Event()
        """No new request is to be taken."""
        self._ended = threading.Event()
        self._renewed = time.monotonic()

    def run(self) -> Drained:
        """Work until no worker finds a request that is due."""
        workers = [threading.Thread(target=self._work, args=(method,), daemon=True) for method in self._lanes]
        keeper = threading.Thread(target=self._keep_leases, daemon=True)
        for thread in (*workers, keeper):
            thread.start()
        try:
            for thread in workers:
                while thread.is_alive():
                    thread.join(_TICK_SECONDS)
                    self._abort_overdue()
        finally:
            self._stop()
        keeper.join()
        drained = self._drain.close()
        return drained._replace(faults=[*dict.fromkeys(self._faults), *drained.faults])

    def _abort_overdue(self) -> None:
        unrenewed = time.monotonic() - self._renewed
        for attempt in self._attempts.copy():
            attempt.abort_if_late()
            # Work that outlives its lease could run beside its own retry.
            if min(unrenewed, attempt.seconds_used()) > self._drain.lease_seconds:
                attempt.abort(_LEASE_LOST)

    def _stop(self) -> None:
        """End whatever still runs, and give it time to clean up."""
        self._over.set()
        self._ended.set()
        deadline = time.monotonic() + CLEAN_UP_SECONDS
        while self._attempts and time.monotonic() < deadline:
            for attempt in self._attempts.copy():
                attempt.abort("The drain was stopped.")
            time.sleep(_TICK_SECONDS)

    def _keep_leases(self) -> None:
        lease = self._drain.lease_seconds
        tended, pause = time.monotonic(), lease / 4
        while not self._ended.wait(min(pause, _CHECK_IN_SECONDS)):
            began = time.monotonic()
            try:
                if pause <= _CHECK_IN_SECONDS:
                    self._renew(began)
                    self._drain.look_again()
                    tended = began
                self._check_in()
                pause = max(0, tended + lease / 4 - time.monotonic())
            except Exception as error:
                pause = min(lease / 4, _CHECK_IN_SECONDS)
                if began - tended > lease:
                    self._fail(error)

    def _renew(self, now: float) -> None:
        lost = self._drain.renew()
        self._renewed = now
        for attempt in self._attempts.copy():
            if attempt.lease in lost:
                attempt.abort(_LEASE_LOST)

    def _check_in(self) -> None:
        if attempts := self._attempts.copy():
            progress = {each.lease: text for each in attempts if (text := each.take_progress())}
            cancelled = self._drain.check_in(progress)
            for attempt in attempts:
                if attempt.request_id in cancelled:
                    attempt.abort(CANCELLED)

    def _fail(self, error: Exception) -> None:
        self._faults.append(describe(error))
        self._over.set()

    def _work(self, method: str) -> None:
        patience = self._drain.lease_seconds
        try:
            with ExitStack() as stack:
                queue = Queue(stack.enter_context(closing(self._backend.another(_QUEUE_SECONDS))))
                server = cache(lambda: stack.enter_context(closing(self._backend.another(0))))
                take = partial(self._drain.take, queue, method, patience=patience, is_over=self._over.is_set)
                while True:
                    lease = take()
                    while lease:
                        result = self._attempt(Attempt(lease, self._drain.methods[method], server))
                        lease = take(result)
                    if not self._idle():
                        return
        except Exception as error:
            self._fail(error)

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
