"""The sweep's visit to each attached job: what a check would do, except skip."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from jobguard.engine.decide import decide
from jobguard.engine.guarding import CHECK_TAKES, is_settled, runs_unchecked, why_unjudged
from jobguard.engine.isolation import TOO_SLOW
from jobguard.engine.opinions import Selected, Selection
from jobguard.engine.policy import keeps_hours
from jobguard.engine.starting import Starter
from jobguard.engine.watch import watch, watches
from jobguard.model.decision import Decision
from jobguard.model.errors import JobguardError, UnreachableError, describe
from jobguard.model.snapshot import Enrolment, Snapshot
from jobguard.model.state import State
from jobguard.runtime.check import TRIES
from jobguard.runtime.gather import Gatherer
from jobguard.runtime.guard import Guard
from jobguard.runtime.timetables import Timetables
from jobguard.store.rows import Committed


@dataclass
class Log:
    """What a sweep did, and what it found wrong."""

    done: list[tuple[str, str]] = field(default_factory=list)
    """A job's name, and something that was done to it."""
    faults: list[str] = field(default_factory=list)
    crashes: list[BaseException] = field(default_factory=list)
    """The errors of plugins that have a bug."""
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
    def __init__(
        self, guard: Guard, log: Log, every_job: Iterable[Snapshot] = (), obstacles: Mapping[str, str] = {}
    ) -> None:
        """`obstacles` say, by a job's id, why its header has not been put back."""
        self._guard, self._log, self._obstacles = guard, log, obstacles
        self._gatherer, self._starter = Gatherer(guard.store, every_job), Starter()
        self._timetables = Timetables()
        self._stuck: dict[str, str] = {}

    def visit(self, snapshots: Iterable[Snapshot]) -> None:
        """A job that changes between its snapshot and its commit is read again."""
        for _ in range(TRIES):
            decided = list(self._worth_acting_on(snapshots))
            with self._log.going_on("The timetables"):  # Before any start, which they will judge.
                self._timetables.write(self._guard.store)
            starting = self._starter.choose((each for _, each in decided), decided[0][0].server) if decided else set()
            news = [decision for snapshot, decision in decided if _says_anything(decision, snapshot)]
            committed = self._guard.store.commit_all(news)
            for snapshot, decision in decided:
                result = committed.get(decision.job_id)
                if result and not result.conflict:
                    self._record(snapshot, decision, result)
                if result is None or not (result.conflict or result.refused):
                    with self._log.going_on(snapshot.job.name):
                        self._start_or_stop(snapshot, decision, starts=decision.job_id in starting)
            snapshots = self._read_again(job_id for job_id, result in committed.items() if result.conflict)
            if not snapshots:
                return

    def _worth_acting_on(self, snapshots: Iterable[Snapshot]) -> Iterator[tuple[Snapshot, Decision]]:
        for snapshot in snapshots:
            with self._log.going_on(snapshot.job.name):
                decision = snapshot.enrolment and self._decide(snapshot, snapshot.enrolment)
                if decision and (decision.to_start or decision.to_stop or _says_anything(decision, snapshot)):
                    yield snapshot, decision

    def _decide(self, snapshot: Snapshot, enrolment: Enrolment) -> Decision | None:
        job, now, obstacle = snapshot.job, snapshot.server.now, self._obstacles.get(snapshot.job.job_id)
        has_just_started = bool(job.running_since and abs(now - job.running_since) < CHECK_TAKES)
        if has_just_started and enrolment.checks_in_python:
            return None  # A commit now would drop the changes that its check is making.
        is_arriving = bool(enrolment.arrived and not is_settled(snapshot))
        only_watches = job.running_since or is_arriving
        asks_only_some = only_watches and enrolment.checks_in_python and not runs_unchecked(snapshot)
        selection = self._select(snapshot, _bears_on_a_run if asks_only_some else bool)
        if enrolment.sql_header and not why_unjudged(snapshot, selection):
            selection = self._timetables.review(snapshot, selection)
        if not only_watches:
            return self._noted(snapshot, selection, decide(snapshot, selection, now, starting=False, obstacle=obstacle))
        watched = None if has_just_started else self._noted(snapshot, selection, watch(snapshot, selection, obstacle))
        has_news = watched and (watched.to_stop or _says_anything(watched, snapshot))
        if has_news or is_arriving or enrolment.checks_in_python or not snapshot.history:
            return watched
        # A job can be running at every sweep, and only a check in Python would count its runs.
        as_idle = snapshot._replace(job=job._replace(running_since=None))
        decision = decide(as_idle, selection, now, starting=False, obstacle=obstacle)
        return self._noted(snapshot, selection, decision._replace(to_start=None))

    def _select(self, snapshot: Snapshot, gathering: Callable[[Selected], bool]) -> Selection:
        selection = self._gatherer.gather(
            self._guard.select(snapshot), snapshot, self._guard.library_of(snapshot), gathering
        )
        if not self._stuck:
            return selection
        policies = (each._replace(fault=self._stuck.get(each.name, each.fault)) for each in selection.policies)
        return selection._replace(policies=tuple(policies))

    def _noted(self, snapshot: Snapshot, selection: Selection, decision: Decision) -> Decision:
        job = snapshot.job
        self._stuck |= {each.policy: each.fault for each in decision.opinions if each.fault and TOO_SLOW in each.fault}
        self._log.faults += [
            text if text in selection.problems else f"{job.name}: {text}" for text in decision.warnings
        ]
        self._log.crashes += [each.crash for each in decision.opinions if each.crash]
        return decision

    def _start_or_stop(self, snapshot: Snapshot, decision: Decision, *, starts: bool) -> None:
        store, name = self._guard.store, snapshot.job.name
        if starts and decision.to_start and store.start_run(snapshot, decision.version + 1, decision.to_start.places):
            self._log.done.append((name, decision.to_start.reason))
        if decision.to_stop and store.stop_run(snapshot, decision.to_stop):
            self._log.done += [(name, decision.to_stop.reason), (name, "sent stopped")]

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


def _bears_on_a_run(selected: Selected) -> bool:
    return watches(selected) or keeps_hours(selected.policy)


def _says_anything(decision: Decision, snapshot: Snapshot) -> bool:
    before = snapshot.enrolment or Enrolment()
    if decision.changes or decision.notices or decision.finished:
        return True
    if decision.policies is not None or decision.places is not None:
        return True
    if before.effect_error:  # A commit with no changes ends it, which only a decision about an idle job may do.
        return snapshot.job.running_since is None
    return decision.history_seen != before.history_seen or decision.state != State.read(before.state)
