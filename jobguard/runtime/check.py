"""The header's first step: gather, decide, act."""

from datetime import datetime
from typing import NamedTuple

from jobguard.engine.decide import decide
from jobguard.model.decision import Decision, headline
from jobguard.model.errors import ConflictError, JobguardError
from jobguard.model.snapshot import Snapshot
from jobguard.model.times import past_instant
from jobguard.runtime.guard import Guard
from jobguard.store.store import Receipt

TRIES = 8


class Checked(NamedTuple):
    snapshot: Snapshot
    decision: Decision
    receipt: Receipt

    @property
    def headline(self) -> str:
        return headline(self.decision.verdict, self.snapshot.server.zone)


def check(
    guard: Guard, name: str | None = None, *, job_id: str | None = None, start: datetime | None = None
) -> Checked:
    """Judge the run that began at `start` on the server's wall clock, or one that begins now."""
    for tries_left in reversed(range(TRIES)):
        snapshot = guard.attached(name, job_id)
        server = snapshot.server
        if start:
            guard.distrust_step(snapshot)
        if snapshot.enrolment and not snapshot.enrolment.header:
            raise JobguardError(
                f"The job '{snapshot.job.name}' has no header to check; `jobguard sweep` looks after it."
            )
        now = past_instant(start, server.zone, server.now) if start else server.now.replace(microsecond=0)
        decision = decide(snapshot, guard.gathered(snapshot), now)
        if start is None:
            # A check by hand is followed by no steps, and no outcome would settle what it claimed.
            decision = decision._replace(claims=())
        try:
            return Checked(snapshot, decision, guard.store.commit(decision))
        except ConflictError:
            if not tries_left:
                raise
    raise AssertionError("unreachable")
