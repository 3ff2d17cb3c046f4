"""Gathers the outside facts that policies ask for, each within a time limit."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, TypeVar

from jobguard.config.library import Library
from jobguard.engine.facts import Record
from jobguard.engine.isolation import PLUGIN_SECONDS, TooSlowError, within
from jobguard.engine.ledger import catch_up
from jobguard.engine.opinions import Selected, Selection
from jobguard.engine.policy import Policy
from jobguard.model.errors import JobguardError
from jobguard.model.snapshot import Snapshot
from jobguard.runtime.others import Others
from jobguard.store.store import Store

T = TypeVar("T")


class Gatherer:
    """One serves a whole sweep, so that a question, or a wait for a plugin that hangs, is not repeated."""

    def __init__(self, store: Store, every_job: Iterable[Snapshot] = ()) -> None:
        self._store, self._others = store, Others(store, every_job)
        self._answers: dict[str, Any] = {}
        self._stuck: dict[str, JobguardError] = {}

    def gather(
        self, selection: Selection, snapshot: Snapshot, library: Library, only: Callable[[Selected], bool] = bool
    ) -> Selection:
        selection = self._others.add_to(selection, snapshot, library)
        if not any(map(_gathers, selection.policies)):
            return selection
        policies = (self._gather(each, snapshot) if only(each) else each for each in selection.policies)
        return selection._replace(policies=tuple(policies))

    def _gather(self, selected: Selected, snapshot: Snapshot) -> Selected:
        policy, job = selected.policy, snapshot.job
        if policy is None or not _gathers(selected):
            return selected
        if selected.stale and snapshot.server.sysadmin and not job.owner_is_sysadmin:
            return selected._replace(
                fault="its last good copy, which the job's owner can write, is not run as a sysadmin"
            )
        if selected.name in self._stuck:
            return selected.failed(self._stuck[selected.name])
        outside = _Outside(self._store, self._answers)
        try:
            return selected._replace(
                gathered=within(PLUGIN_SECONDS, partial(policy.gather, job, outside), type(policy).__module__)
            )
        except TooSlowError as error:
            self._stuck[selected.name] = error
            self._store.backend.abandon()
            return selected.failed(error)
        except JobguardError as error:
            return selected.failed(error)
        finally:
            outside.closed = True


def _gathers(selected: Selected) -> bool:
    return selected.policy is not None and type(selected.policy).gather is not Policy.gather


class _Outside:
    def __init__(self, store: Store, answers: dict[str, Any]) -> None:
        self._store, self._answers = store, answers
        self.closed = False

    def query(self, sql: str, *parameters: object) -> list[dict[str, Any]]:
        return self._once(("query", sql, parameters), lambda: self._store.query(sql, *parameters))

    def record(self, job_name: str) -> Record:
        return self._once(("record", job_name), lambda: Record.of(catch_up(self._store.snapshot(job_name)).state))

    def is_primary(self, database: str) -> bool:
        return self._once(("primary", database), lambda: self._store.is_primary(database))

    def _once(self, question: object, ask: Callable[[], T]) -> T:
        if self.closed:
            raise JobguardError("the time for gathering is over")
        key = repr(question)
        if key not in self._answers:
            try:
                self._answers[key] = ask()
            except JobguardError as error:
                self._answers[key] = error
        answer: T | JobguardError = self._answers[key]
        if isinstance(answer, JobguardError):
            raise answer
        return answer
