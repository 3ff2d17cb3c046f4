"""One sweep of one server."""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from jobguard.config.library import Library
from jobguard.model.errors import JobguardError
from jobguard.model.job import SWEEP_JOB
from jobguard.model.patterns import jobs_among
from jobguard.model.snapshot import LEAST_SWEEP_ALLOWANCE, Server, Snapshot
from jobguard.model.times import SECOND
from jobguard.runtime import notices
from jobguard.runtime.guard import Guard
from jobguard.runtime.visits import Log, Visits
from jobguard.store.rows import Waiting
from jobguard.sweep.reconcile import Reconciler

_MISSED_SWEEPS = 3


class Swept(NamedTuple):
    server: str
    jobs: int
    done: list[tuple[str, str]]
    """A job's name, and something that was done to it."""
    faults: list[str]


def sweep(guard: Guard, every: timedelta | None = None, log: Log | None = None) -> Swept:
    """`every` is how often the caller sweeps, if it knows."""
    store, log = guard.store, log or Log()
    server, snapshots = store.snapshots(every_job=True)
    if not server.sysadmin:
        raise JobguardError("A sweep needs a sysadmin login.")
    guard.know_jobs(jobs_among(each.job.name for each in snapshots))
    roster = store.roster()
    reconciler = Reconciler(guard, roster, log)
    snapshots = reconciler.reconcile(server, snapshots)
    attached = [each for each in snapshots if each.enrolment]
    Visits(guard, log, snapshots, reconciler.obstacles).visit(attached)
    store.keep_house(server)

    folders = {each.job_id: each.policy_path for each in roster.gone}
    folders |= {each.job.job_id: each.enrolment.policy_path for each in attached if each.enrolment}

    def library_of(notice: Waiting) -> Library:
        """A job that has been detached or deleted has left no folder, so any that has its notifier will do."""
        if notice.job_id in folders:
            return guard.library(server, folders[notice.job_id])
        libraries = (guard.library(server, folder) for folder in dict.fromkeys([None, *folders.values()]))
        return next((each for each in libraries if each.has_notifier(notice.notifier or "")), guard.library(server))

    waiting = store.deliver()
    log.untold(notices.deliver(store, [each for each in waiting if not each.notifier], library_of, server.name))
    if any(each.notifier for each in waiting):
        with store.turn_to_send(server.now) as has_turn:
            log.untold(notices.deliver(store, store.undelivered() if has_turn else [], library_of, server.name))
    interval = every or _interval(server, snapshots)
    store.record_sweep(server, max(LEAST_SWEEP_ALLOWANCE, interval * _MISSED_SWEEPS), well=not log.has_untold_faults)
    return Swept(server.name, len(attached), log.done, list(dict.fromkeys(log.faults)))


def _interval(server: Server, snapshots: Sequence[Snapshot]) -> timedelta:
    """By the sweep job's schedules, or else the shorter of the last two gaps, since one may have been an outage."""
    for job in (each.job for each in snapshots if each.job.name == SWEEP_JOB and each.job.enabled):
        coming = job.next_start(server.now + SECOND, server.zone)
        if coming and (following := job.next_start(coming + SECOND, server.zone)):
            return max(coming - server.now, following - coming)
    gaps = [server.sweep_gap, abs(server.now - server.swept) if server.swept else None]
    return min((gap for gap in gaps if gap is not None), default=timedelta())
