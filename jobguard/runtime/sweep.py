"""The sweep: what a check would do, except skip, for every attached job that is not running."""

from typing import NamedTuple

from jobguard.config.library import Library
from jobguard.engine.decide import decide
from jobguard.engine.isolation import TOO_SLOW
from jobguard.model.decision import Decision
from jobguard.model.errors import ConflictError, UnreachableError, describe
from jobguard.model.snapshot import Enrolment, Snapshot
from jobguard.runtime import notices
from jobguard.runtime.check import TRIES
from jobguard.runtime.gather import Gatherer
from jobguard.runtime.guard import Guard
from jobguard.store.rows import Waiting


class Swept(NamedTuple):
    server: str
    jobs: int
    done: list[tuple[str, str]]
    """A job's name, and something that was done to it."""
    faults: list[str]


def sweep(guard: Guard) -> Swept:
    server, snapshots = guard.store.snapshots()
    run = _Sweep(guard)
    for snapshot in snapshots:
        try:
            run.visit(snapshot)
        except UnreachableError:
            raise
        except Exception as error:  # One broken job must not stop the rest.
            run.faults.append(f"{snapshot.job.name}: {describe(error)}")
    by_id = {each.job.job_id: each for each in snapshots}

    def library_of(notice: Waiting) -> Library:
        snapshot = by_id.get(notice.job_id) or next(iter(snapshots), None)
        return guard.library_of(snapshot) if snapshot else guard.library(server)

    run.faults += notices.deliver(guard.store, guard.store.finish_sweep(server.now), library_of, server.name)
    return Swept(server.name, len(snapshots), run.done, list(dict.fromkeys(run.faults)))


def sweep_one(guard: Guard, snapshot: Snapshot) -> None:
    _Sweep(guard).visit(snapshot)


class _Sweep:
    def __init__(self, guard: Guard) -> None:
        self._guard, self._gatherer = guard, Gatherer(guard.store)
        self._stuck: dict[str, str] = {}
        self.done: list[tuple[str, str]] = []
        self.faults: list[str] = []

    def visit(self, snapshot: Snapshot) -> None:
        for _ in range(TRIES):
            if snapshot.enrolment is None or snapshot.job.running_since:
                return
            decision = self._decide(snapshot)
            if not _says_anything(decision, snapshot.enrolment):
                return
            try:
                receipt = self._guard.store.commit(decision)
            except ConflictError:
                snapshot = self._guard.store.snapshot(job_id=snapshot.job.job_id)
                continue
            name = snapshot.job.name
            if receipt.errors:
                self.faults.append(f"{name}: {receipt.errors}")
            else:
                self.done += [(name, change.summary) for change in decision.changes]
            self.done += [(name, f"sent {notice.kind}") for notice in decision.notices]
            return

    def _decide(self, snapshot: Snapshot) -> Decision:
        selection = self._guard.gathered(snapshot, self._gatherer)
        if self._stuck:
            policies = (each._replace(fault=self._stuck.get(each.name, each.fault)) for each in selection.policies)
            selection = selection._replace(policies=tuple(policies))
        decision = decide(snapshot, selection, snapshot.server.now, starting=False)
        self._stuck |= {each.policy: each.fault for each in decision.opinions if each.fault and TOO_SLOW in each.fault}
        self.faults += [
            text if text in selection.problems else f"{snapshot.job.name}: {text}" for text in decision.warnings
        ]
        return decision


def _says_anything(decision: Decision, before: Enrolment) -> bool:
    return bool(
        decision.changes
        or decision.notices
        or decision.finished
        or decision.policies is not None
        or before.effect_error
        or decision.history_seen != before.history_seen
        or decision.state.text() != before.state
    )
