"""Saves a round trip for each brief procedure: the request is claimed in the batch that runs it."""

import math
import time
from collections.abc import Callable, Iterator

from jobguard.model.errors import JobguardError
from jobguard.ondemand.attempt import Attempt
from jobguard.ondemand.drain import Drain
from jobguard.store.backend import Backend, Call
from jobguard.store.queue import Lease, Queue, Result

_BRIEF_SECONDS = 0.05
_FRESH_SECONDS = 0.25
"""How long a list of upcoming requests is followed, and so how long one that comes due meanwhile can be overtaken."""
_MOST_AHEAD = 200


class Relay:
    """Runs one worker's attempts. Reading ahead claims nothing, so a kill costs only the request in hand."""

    def __init__(self, drain: Drain, queue: Queue, method: str, server: Callable[[], Backend]) -> None:
        self._drain, self._queue, self._server = drain, queue, server
        self._workload = drain.methods[method]
        # Several workers would all want the same request.
        self._next_look = 0.0 if self._workload.one_call and self._workload.workers == 1 else math.inf
        self.attempt: Attempt | None = None

    def run(self, lease: Lease, stopping: Callable[[], bool]) -> Result:
        """Attempt a claimed request, and those that can follow on. Returns the one result not yet handed in."""
        attempt, result = self._attempt(lease)
        ahead = self._ahead(lease)
        while result.succeeded and not result.output and attempt.seconds_used() < _BRIEF_SECONDS:
            if not (upcoming := next(ahead, None)) or stopping() or self._drain.obstacle():
                break
            attempt, outcome = self._attempt(upcoming, self._drain.offer(result.lease, upcoming))
            # Any other ending may be the claim's or the procedure's. The claim went through if the success did.
            claimed = attempt.returned == 0 or self._queue.succeeded(result.lease)
            self._drain.settle(result.lease, upcoming, claimed)
            if not claimed:
                break
            result = outcome
        return result

    def _attempt(self, lease: Lease, claim: Call | None = None) -> tuple[Attempt, Result]:
        attempt = self.attempt = Attempt(lease, self._workload, self._server, claim)
        result = attempt.run()
        self.attempt = None
        return attempt, result

    def _ahead(self, first: Lease) -> Iterator[Lease]:
        """Upcoming requests, while the list is fresh. Only a list that was used up is read again any sooner."""
        if time.monotonic() < self._next_look or first.attempt > 1:
            return
        self._next_look = time.monotonic() + _FRESH_SECONDS
        try:
            upcoming = self._queue.read_ahead(self._drain.job_id, first, _MOST_AHEAD)
        except JobguardError:
            self._next_look = math.inf  # The drain does without. A fault that matters shows in its next claim.
            return
        for lease in upcoming:
            if time.monotonic() > self._next_look:
                return
            yield lease
        if len(upcoming) == _MOST_AHEAD:
            self._next_look = 0.0
