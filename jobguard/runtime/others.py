"""Finds how the other jobs stand that a job's policies ask about."""

from collections.abc import Iterable

from jobguard.config.circles import by_name_alone, circle_from
from jobguard.config.library import Library
from jobguard.engine.facts import Record, Standing
from jobguard.engine.ledger import catch_up
from jobguard.engine.opinions import Selected, Selection
from jobguard.model.errors import JobguardError, UnreachableError
from jobguard.model.snapshot import Snapshot
from jobguard.store.store import Store


class Others:
    """It asks the server only about a job that came with no snapshot, as one does that an edit has just named."""

    def __init__(self, store: Store, every_job: Iterable[Snapshot] = ()) -> None:
        self._store = store
        self._snapshots = {each.job.name: each for each in every_job}
        self._standings: dict[str, Standing | JobguardError] = {}

    def add_to(self, selection: Selection, snapshot: Snapshot, library: Library) -> Selection:
        if not any(each.copy.others for each in selection.policies):
            return selection
        self._snapshots |= {each.job.name: each for each in (snapshot, *snapshot.others)}
        policies = [
            self._with_others(each) if each.copy.others and not each.fault else each for each in selection.policies
        ]

        def waits_for(name: str) -> list[str]:
            known = self._snapshots.get(name)
            return library.waits_for(known.job if known else by_name_alone(name))

        if circle := circle_from(snapshot.job.name, waits_for):
            policies = [each._replace(fault=each.fault or circle) if each.copy.others else each for each in policies]
        return selection._replace(policies=tuple(policies))

    def _with_others(self, selected: Selected) -> Selected:
        try:
            return selected._replace(others={name: self._standing(name) for name in selected.copy.others})
        except UnreachableError:
            raise
        except JobguardError as error:
            return selected._replace(fault=str(error))

    def _standing(self, name: str) -> Standing:
        if name not in self._standings:
            try:
                snapshot = self._snapshots[name] = self._snapshots.get(name) or self._store.snapshot(name)
                self._standings[name] = Standing(snapshot.as_configured(), Record.of(catch_up(snapshot).state))
            except JobguardError as error:
                self._standings[name] = error
        if isinstance(standing := self._standings[name], JobguardError):
            raise standing
        return standing
