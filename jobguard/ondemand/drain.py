"""The drain controller: which request is next, and when to stop. It launches nothing and holds no thread."""

import time
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from jobguard.engine.opinions import queue_policy
from jobguard.engine.situation import Situation
from jobguard.engine.workload import BatchWorkload, QueuePolicy, Workload
from jobguard.model.decision import PAUSE
from jobguard.model.errors import JobguardError
from jobguard.model.header import own_steps
from jobguard.model.snapshot import Snapshot
from jobguard.runtime.guard import Guard
from jobguard.store.queue import Ended, Lease, Queue, Result, Terms

LEASE_SECONDS = 60
CANCELLED = "It was cancelled."


class Drained(NamedTuple):
    done: int
    ended: list[Ended]
    """Attempts that did not succeed. Those whose status is `failed` have no attempt left."""
    left: dict[str, int]
    """Open requests by method."""
    stopped: str | None
    """Why the drain stopped taking requests, if it was not for want of them."""
    faults: list[str]

    @property
    def ok(self) -> bool:
        return not self.faults and not any(each.status == "failed" for each in self.ended)


class Drain:
    """`take` may be called from several threads, each with a queue of its own."""

    def __init__(
        self,
        guard: Guard,
        snapshot: Snapshot,
        lease_seconds: int = LEASE_SECONDS,
        clock: Callable[[], datetime] | None = None,
    ) -> None:
        self._guard, self._queue = guard, Queue(guard.store.backend)
        self.job_id, self.lease_seconds = snapshot.job.job_id, lease_seconds
        began = time.monotonic()
        self._clock = clock or (lambda: snapshot.server.now + timedelta(seconds=time.monotonic() - began))
        self._held: set[Lease] = set()
        self._done: list[int] = []
        self._cancelled: set[int] = set()
        self._ended: list[Ended] = []
        self._judged: tuple[datetime | None, str | None]
        self._look(snapshot)
        self._managed, self.methods = self._methods(snapshot)
        # Whatever `run-once` let this run past does not stop its drain either.
        situation = self._view[0]
        self._waived = situation.let_past if snapshot.job.running_since else []
        self._waived_pause = situation.enrolment.paused_until if PAUSE in self._waived else None
        self._terms = {
            name: Terms(
                name,
                each.attempts,
                round(each.retry_after.total_seconds()),
                lease_seconds,
                self._waived_pause,
                each.batch if isinstance(each, BatchWorkload) else None,
            )
            for name, each in self.methods.items()
        }
        self.renew()

    @property
    def lanes(self) -> list[str]:
        """A method's name once for each of its workers."""
        return [name for name, workload in self.methods.items() for _ in range(workload.workers)]

    def take(
        self,
        queue: Queue,
        method: str | None,
        done: Result | None = None,
        patience: float = 0,
        is_over: Callable[[], bool] = lambda: False,
    ) -> Lease | None:
        """Hand in a result, and claim the method's next request unless the job must stop."""

        def may_claim() -> bool:
            return not is_over() and not self.obstacle()

        terms = self._terms[method] if method and may_claim() else None
        if terms is None and done is None:
            return None
        accepted, lease = queue.next(self.job_id, terms, done, patience, may_claim)
        if done:
            self._held.discard(done.lease)
            is_all_settled = accepted == len(done.lease.request_ids)
            failed = [] if is_all_settled else queue.failed_among(self.job_id, done.lease)
            self._ended += [each for each in failed if each not in self._ended]
            if accepted:
                self._count(done, but={each.request_id for each in failed})
        if lease:
            self._held.add(lease)
        return lease

    def _count(self, result: Result, but: set[int]) -> None:
        lease = result.lease
        request_ids = [each for each in lease.request_ids if each not in but]
        if result.succeeded:
            self._done += request_ids
            return
        status = "failed" if lease.last_attempt or result.for_good else "pending"
        status = "cancelled" if lease.request_id in self._cancelled else status
        self._ended += [Ended(each, lease.method, status, result.output) for each in request_ids]

    def check_in(self, progress: Mapping[Lease, str]) -> set[int]:
        """Record the progress of attempts. Returns the ids of the requests that are to be stopped."""
        cancelled = self._queue.check_in(self.job_id, progress)
        self._cancelled |= cancelled
        return cancelled

    def renew(self) -> list[Lease]:
        """Renew the leases. Returns those that were lost."""
        ended, lost = self._queue.renew(self.job_id, self._held.copy(), self.lease_seconds)
        self._ended += ended
        return lost

    def look_again(self) -> None:
        """Read the job and its policies afresh."""
        self._guard.forget()
        self._look(self._guard.attached(job_id=self.job_id))

    def obstacle(self) -> str | None:
        """Why no new request may be taken now. Policies are asked at most once a second."""
        now = self._clock().replace(microsecond=0)
        if self._judged[0] != now:
            self._judged = now, self._judge(now)
        return self._judged[1]

    def close(self) -> Drained:
        self.renew()
        left = self._queue.sleep(self.job_id) if self._managed else {}
        known = {name.lower() for name in self.methods}
        faults = [
            f"Requests wait for the method '{name}', which the policy no longer has."
            for name in left
            if self.methods and name.lower() not in known
        ]
        stopped = self.obstacle() if self._managed else "no on_demand policy was enforced on the job at its last check"
        return Drained(len(self._done), self._ended, left, stopped if left or not self._managed else None, faults)

    def _look(self, snapshot: Snapshot) -> None:
        self._view = Situation(snapshot), self._guard.gathered(snapshot)
        self._judged = None, None

    def _methods(self, snapshot: Snapshot) -> tuple[bool, dict[str, Workload]]:
        situation, selection = self._view
        policy = queue_policy(selection)
        selected = next((each for each in selection.policies if policy and each.policy is policy), None)
        # Until a check or a sweep has closed the requests that polling served, the job still polls.
        polls = situation.state.queue_mode in ("observed", "polling") and own_steps(snapshot.job.steps)
        if polls or (selected and not selected.enforced):
            return False, {}
        troubles = [*selection.problems, *(each.fault for each in selection.policies if each.fault and not each.policy)]
        if (selected and selected.stale) or (policy is None and troubles):
            why = " ".join(troubles) or "Give --policies."
            raise JobguardError(
                f"The on_demand policy cannot be read, so nothing is launched and the requests wait. {why}"
            )
        if policy is None and (snapshot.queue is None or snapshot.queue.open):
            raise JobguardError(f"No on_demand policy selects the job '{snapshot.job.name}'. Check --policies.")
        if policy is None:
            return False, {}
        if snapshot.queue is None:
            raise JobguardError(f"The job '{snapshot.job.name}' has no queue yet. Run `jobguard attach` on it again.")
        if not policy.drained:
            raise JobguardError(
                f"The job '{snapshot.job.name}' does its work in its own steps, so start the job instead."
            )
        return True, dict(policy.method)

    def _judge(self, now: datetime) -> str | None:
        situation, selection = self._view
        others = [each for each in selection.policies if each.enforced and not isinstance(each.policy, QueuePolicy)]
        for opinion in situation.opinions_on_a_start(others, now):
            waived = opinion.policy in self._waived
            if opinion.policy == PAUSE:
                waived = situation.enrolment.paused_until == self._waived_pause
            if skip := opinion.skip(run_once=waived):
                return f"{skip.reason} ({opinion.policy.strip('()')})"
            if opinion.fault and opinion.forbids and situation.enrolment.on_error != "run":
                return opinion.fault
        return None
