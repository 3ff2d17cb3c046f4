"""Finds which timetable each job with a header in T-SQL should have, and writes those that are new."""

from collections import defaultdict
from collections.abc import Sequence

from jobguard.engine.opinions import Selected
from jobguard.engine.situation import Situation
from jobguard.engine.timetabling import Draft
from jobguard.model.snapshot import Snapshot
from jobguard.store import timetables
from jobguard.store.encode import new_token
from jobguard.store.operations import Call
from jobguard.store.store import Store


class Timetables:
    """One serves a whole sweep or `attach`, so that jobs with the same answers share a timetable."""

    def __init__(self) -> None:
        self._ids: dict[str, int] | None = None
        self._unwritten: dict[int, Call] = {}
        self._replacements: dict[tuple[int | None, int], list[str]] = defaultdict(list)

    def choose(self, snapshot: Snapshot, policies: Sequence[Selected]) -> tuple[int, Call | None]:
        """The id of the job's timetable, and the operation that stores it if it is not stored yet."""
        draft, server = Draft(Situation(snapshot, policies=policies), policies), snapshot.server
        own = snapshot.timetable
        if own and own.fingerprint == draft.fingerprint and own.is_good_at(server.now):
            return own.id, None
        if self._ids is None:
            self._ids = {
                each.fingerprint: each.id for each in server.timetables.values() if each.is_good_at(server.now)
            }
        if draft.fingerprint not in self._ids:
            timetable, new_id = draft.finish(), new_token()
            self._ids[draft.fingerprint], self._unwritten[new_id] = new_id, timetables.write(new_id, timetable)
        chosen = self._ids[draft.fingerprint]
        return chosen, self._unwritten.get(chosen)

    def review(self, snapshot: Snapshot, policies: Sequence[Selected]) -> None:
        """For a sweep, which then calls `write`."""
        had, (chosen, _) = snapshot.enrolment and snapshot.enrolment.timetable_id, self.choose(snapshot, policies)
        if chosen != had:
            self._replacements[had, chosen].append(snapshot.job.job_id)

    def write(self, store: Store) -> None:
        """No round trip if nothing has changed."""
        replacements, self._replacements = self._replacements, defaultdict(list)
        for new_id in list(self._unwritten):
            store.backend.call(self._unwritten[new_id].procedure, **self._unwritten[new_id].arguments)
            del self._unwritten[new_id]
        if replacements:
            store.run([each for ids, job_ids in replacements.items() for each in timetables.replace(job_ids, *ids)])
