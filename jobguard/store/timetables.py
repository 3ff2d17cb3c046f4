"""The operations that store timetables, and that point jobs at them."""

from collections.abc import Iterator, Sequence
from datetime import timedelta, tzinfo
from typing import Any

from jobguard.model.decision import Verdict, headline
from jobguard.model.run import Objection
from jobguard.model.times import next_clock_change
from jobguard.model.timetable import FreshnessTest, PlaceTest, QueueTest, ReplicaTest, Stretch, Timetable
from jobguard.store.agent import JOB_ID
from jobguard.store.encode import fitted
from jobguard.store.operations import Call, Sql
from jobguard.store.results import stamp

Json = dict[str, Any]
_JOBS_PER_STATEMENT = 500


def write(timetable_id: int, timetable: Timetable) -> Call:
    zone, starts = timetable.zone, timetable.stretches[0].starts
    tests: dict[type, list[Json]] = {FreshnessTest: [], ReplicaTest: [], PlaceTest: [], QueueTest: []}
    for position, test in enumerate(timetable.tests):
        fields = {name: _encoded(value, zone) for name, value in test._asdict().items()}
        tests[type(test)].append(fields | {"position": position})
    change = next_clock_change(timetable.renews - timedelta(days=1), zone)
    return Call(
        "jobguard.write_timetable",
        {
            "id": timetable_id,
            "fingerprint": timetable.fingerprint,
            "starts_at": stamp(starts),
            "renews_at": stamp(timetable.renews),
            "ends_at": stamp(timetable.stretches[-1].ends),
            "stretches": [_stretch(each, zone) for each in timetable.stretches],
            "replicas": tests[ReplicaTest] or None,
            "watched": tests[FreshnessTest] or None,
            "places": tests[PlaceTest] or None,
            "queue": next(iter(tests[QueueTest]), None),
            "clocks_change_at": change and stamp(change),
            "later_offset": change and (change.astimezone(zone).utcoffset() or timedelta()) // timedelta(minutes=1),
        },
    )


def assign(job: str, timetable_id: int | None) -> Sql:
    return Sql(f"UPDATE jobguard.jobs SET timetable_id = ? WHERE job_id = {JOB_ID}", [timetable_id, job])


def replace(job_ids: Sequence[str], old_id: int | None, new_id: int) -> Iterator[Sql]:
    """A job that `attach` or another sweep has given another timetable meanwhile keeps that."""
    for first in range(0, len(job_ids), _JOBS_PER_STATEMENT):
        some = job_ids[first : first + _JOBS_PER_STATEMENT]
        yield Sql(
            "UPDATE jobguard.jobs SET timetable_id = ? WHERE sql_header = 1 AND COALESCE(timetable_id, 0) = ? "
            f"AND job_id IN ({', '.join('?' * len(some))})",
            [new_id, old_id or 0, *some],
        )


def _stretch(stretch: Stretch, zone: tzinfo) -> Json:
    return {
        "starts_at": stamp(stretch.starts),
        "ends_at": stamp(stretch.ends),
        "shut_by": next((each.policy for each in stretch.objections if each.verdict != "observe"), None),
        "objections": [_objection(each, zone) for each in stretch.objections],
    }


def _encoded(value: object, zone: tzinfo) -> object:
    if isinstance(value, Objection):
        return _objection(value, zone)
    return [each._asdict() for each in value] if isinstance(value, tuple) else value


def _objection(objection: Objection, zone: tzinfo) -> Json:
    policy, until, reason = objection.policy, objection.until, fitted(objection.reason, 1500)
    fields = {
        "policy": policy,
        "verdict": objection.verdict,
        "reason": reason,
        "skip_until": until and stamp(until),
        "headline": headline(Verdict("error" if objection.verdict == "error" else "skip", reason, policy, until), zone),
        "firm": objection.firm,
        "lost": objection.lost,
        "deferred": objection.deferred,
        "needs_sweep": objection.needs_sweep,
        "last_resume": objection.last_resume and stamp(objection.last_resume),
    }
    return {name: value for name, value in fields.items() if value is not None}
