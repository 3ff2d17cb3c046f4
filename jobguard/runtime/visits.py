"""The sweep's visit to each attached job: what a check would do, except skip."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from jobguard.engine.decide import decide, watch
from jobguard.engine.guarding import CHECK_TAKES, is_settled, runs_unchecked
from jobguard.engine.isolation import TOO_SLOW
from jobguard.model.decision import Decision
from jobguard.model.errors import JobguardError, UnreachableError, describe
from jobguard.model.snapshot import Enrolment, Snapshot
from jobguard.model.state import State
from jobguard.runtime.check import TRIES
from jobguard.runtime.gather import Gatherer
from jobguard.runtime.guard import Guard
from jobguard.store.rows import Committed


@dataclass
class Log:
    """What a sweep did, and what it found wrong."""

    done: list[tuple[str, str]] = field(default_factory=list)
    """A job's name, and something that was done to it."""
    faults: list[str] = field(default_factory=list)
    has_untold_faults: bool = False
    """Whether some fault is in no notice."""

    def untold(self, faults: Iterable[str]) -> None:
        for fault in faults:
            self.faults.append(fault)
            self.has_untold_faults = True

    @contextmanager
    def going_on(self, job_name: str) -> Iterator[None]:
        """One broken job must not stop the rest."""
        try:
            yield
        except UnreachableError:
            raise
        except Exception as error:
            self.untold([f"{job_name}: {describe(error)}"])


class Visits:
    def __init__(self, guard: Guard, log: Log, obstacles: Mapping[str, str] = {}) -> None:
        """`obstacles` say, by a job's id, why its header has not been put back."""
        self._guard, self._log, self._obstacles = guard, log, obstacles
        self._gatherer = Gatherer(guard.store)
        self._stuck: dict[str, str] = {}

    def visit(self, snapshots: Iterable[Snapshot]) -> None:
        """A job that changes between its snapshot and its commit is read again."""
        for _ in range(TRIES):
            decided = list(self._with_news(snapshots))
            committed = self._guard.store.commit_all([decision for _, decision in decided])
            for snapshot, decision in decided:
                if not (result := committed[decision.job_id]).conflict:
                    self._record(snapshot, decision, result)
            snapshots = self._read_again(job_id for job_id, result in committed.items() if result.conflict)
            if not snapshots:
                return

    def _with_news(self, snapshots: Iterable[Snapshot]) -> Iterator[tuple[Snapshot, Decision]]:
        for snapshot in snapshots:
            with self._log.going_on(snapshot.job.name):
                decision = snapshot.enrolment and self._decide(snapshot, snapshot.enrolment)
                if decision and snapshot.enrolment and _says_anything(decision, snapshot.enrolment):
                    yield snapshot, decision

    def _decide(self, snapshot: Snapshot, enrolment: Enrolment) -> Decision | None:
        job, now, obstacle = snapshot.job, snapshot.server.now, self._obstacles.get(snapshot.job.job_id)
        if job.running_since and abs(now - job.running_since) < CHECK_TAKES:
            return None  # A commit now would drop the changes that its check is making.
        only_watches = job.running_since or (enrolment.arrived and not is_settled(snapshot))
        selection = self._guard.select(snapshot)
        if not only_watches or runs_unchecked(snapshot):
            selection = self._gatherer.gather(selection, snapshot)
        if self._stuck:
            policies = (each._replace(fault=self._stuck.get(each.name, each.fault)) for each in selection.policies)
            selection = selection._replace(policies=tuple(policies))
        if only_watches:
            decision = watch(snapshot, selection, obstacle)
        else:
            decision = decide(snapshot, selection, now, starting=False, obstacle=obstacle)
        self._stuck |= {each.policy: each.fault for each in decision.opinions if each.fault and TOO_SLOW in each.fault}
        self._log.faults += [
            text if text in selection.problems else f"{job.name}: {text}" for text in decision.warnings
        ]
        return None if only_watches and not (decision.notices or obstacle) else decision

    def _record(self, snapshot: Snapshot, decision: Decision, committed: Committed) -> None:
        name, errors = snapshot.job.name, committed.errors
        if committed.refused:
            self._log.untold([f"{name}: {errors}"])
            return
        if errors:
            self._log.faults.append(f"{name}: {errors}")
        else:
            self._log.done += [(name, change.summary) for change in decision.changes]
        self._log.done += [(name, f"sent {notice.kind}") for notice in decision.notices]

    def _read_again(self, job_ids: Iterable[str]) -> list[Snapshot]:
        snapshots = []
        for job_id in job_ids:
            try:
                snapshots.append(self._guard.store.snapshot(job_id=job_id))
            except UnreachableError:
                raise
            except JobguardError:
                continue  # It has been deleted.
        return snapshots


def _says_anything(decision: Decision, before: Enrolment) -> bool:
    return bool(
        decision.changes
        or decision.notices
        or decision.finished
        or decision.policies is not None
        or before.effect_error
        or decision.history_seen != before.history_seen
        or decision.state != State.read(before.state)
    )
