"""Brings the server's jobs into line with the policies: those made again, copied, stripped, new or gone."""

from collections.abc import Sequence
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING

from jobguard.engine.guarding import PATIENCE, SETTLES_AFTER, is_settled
from jobguard.engine.opinions import Selection, notify_of
from jobguard.engine.queueing import STRANDED_AFTER
from jobguard.model.changes import Notice
from jobguard.model.durations import format_duration
from jobguard.model.errors import JobguardError, UnreachableError
from jobguard.model.inspection import command_for, half_built, header_fault
from jobguard.model.roster import Gone, Orphans, Roster, Unattached, has_header_steps
from jobguard.model.snapshot import Server, Snapshot
from jobguard.model.text import count
from jobguard.model.times import show
from jobguard.runtime.coverage import missing_guard
from jobguard.runtime.guard import Guard
from jobguard.runtime.visits import Log
from jobguard.store import reconciling
from jobguard.store.operations import Operation

if TYPE_CHECKING:
    from jobguard.setup.unattended import Unattended

_GONE_AFTER = timedelta(hours=1)


class Reconciler:
    def __init__(self, guard: Guard, roster: Roster, log: Log) -> None:
        self._guard, self._store, self._roster, self._log = guard, guard.store, roster, log
        self._notes: list[Operation] = []
        self.obstacles: dict[str, str] = {}
        """Why an attached job's guard has not been put right, by the job's id."""

    def reconcile(self, server: Server, snapshots: Sequence[Snapshot]) -> list[Snapshot]:
        """Returns the snapshots as they are afterwards."""
        rows = self._roster.notes_on([each.job for each in snapshots])
        after = list(snapshots)
        for at, snapshot in enumerate(snapshots):
            with self._log.going_on(snapshot.job.name):
                after[at] = self._reconcile(snapshot, rows.get(snapshot.job.job_id))
        awaited = {each.job.name.lower() for each in snapshots if each.job.job_id in self._roster.successors}
        for gone in self._roster.gone:
            if gone.last_name.lower() not in awaited:
                self._tell_if_gone(server, gone)
        attached = {each.job.job_id for each in after if each.enrolment}
        for orphans in self._roster.orphans:
            if orphans.job_id not in attached:
                self._tell_if_stranded(server, orphans)
        if self._notes:
            self._store.run(self._notes)
        return after

    def _reconcile(self, snapshot: Snapshot, row: Unattached | None) -> Snapshot:
        if snapshot.enrolment is None and self._can_adopt(snapshot):
            self._store.adopt(snapshot.job.job_id)
            snapshot = self._store.snapshot(job_id=snapshot.job.job_id)
        if snapshot.job.is_jobguards:
            return snapshot
        if snapshot.enrolment:
            return self._keep_guarded(snapshot)
        if self._roster.as_adopted(snapshot).enrolment:
            return snapshot
        return self._see_to_unattached(snapshot, row)

    def _can_adopt(self, snapshot: Snapshot) -> bool:
        """Saved settings are matched to a job's schedules, which a deployment adds last."""
        job, inheritance = snapshot.job, self._roster.successors.get(snapshot.job.job_id)
        if inheritance and not inheritance.has_overrides:
            return True
        is_overdue = abs(snapshot.server.now - job.created) >= PATIENCE
        return bool(inheritance or has_header_steps(job)) and (is_settled(snapshot) or is_overdue)

    def _keep_guarded(self, snapshot: Snapshot) -> Snapshot:
        fault, job = header_fault(snapshot), snapshot.job
        is_broken = fault is not None and fault.kind == "broken"
        has_arrived = snapshot.enrolment is not None and snapshot.enrolment.arrived is not None
        if not is_broken and (fault or not has_arrived):
            return snapshot
        if not is_broken and (job.running_since or not is_settled(snapshot)):
            return snapshot  # Its header works meanwhile.
        snapshot, obstacle = self._attach(
            snapshot, "put its header back" if is_broken else "recognised it as a recreated or copied job"
        )
        if obstacle:
            self.obstacles[job.job_id] = obstacle
            self._log.faults.append(f"{job.name}: {f'Not guarded: {fault.text}. ' if fault else ''}{obstacle}")
        return snapshot

    def _see_to_unattached(self, snapshot: Snapshot, row: Unattached | None) -> Snapshot:
        job, server = snapshot.job, snapshot.server
        if row and (row.job_id, row.job_name) != (job.job_id, job.name):
            self._notes.append(reconciling.move_note(row.job_id, job.job_id, job.name))
        if job.has_alert_note and is_settled(snapshot):
            self._store.run([reconciling.recover_alerts(job.job_id)])
            self._log.done.append((job.name, "gave it back the alerts that were muted when it was scripted"))
            snapshot = self._store.snapshot(job_id=job.job_id)
        if row and row.by_choice:
            return snapshot
        selection = missing_guard(self._guard, snapshot)
        if selection is None:
            if row and not self._guard.select(snapshot).problems:
                self._notes.append(reconciling.forget_announcement(job.job_id))
            return snapshot
        obstacle = None
        if server.auto_attach:
            snapshot, obstacle = self._attach(snapshot, "attached it")
            if obstacle is None:
                return snapshot
        may_pass = not is_settled(snapshot) or (server.auto_attach and job.running_since)
        if row is None and not (may_pass and abs(server.now - job.created) < PATIENCE):
            self._announce(snapshot, selection, obstacle)
        return snapshot

    def _attach(self, snapshot: Snapshot, summary: str) -> tuple[Snapshot, str | None]:
        """Returns the job as it is afterwards, and what stood in the way."""
        job = snapshot.job
        if job.running_since:
            return snapshot, "It is running."
        if not is_settled(snapshot):
            return snapshot, f"It has been changed within the last {format_duration(SETTLES_AFTER)}."
        if sign := half_built(job):
            return snapshot, sign
        try:
            operations, kinds = self._unattended.plan(snapshot)
            self._store.run(operations)
        except UnreachableError:
            raise
        except JobguardError as error:
            return self._store.snapshot(job_id=job.job_id), str(error)
        self._log.done += [(job.name, what) for what in (summary, *(f"sent {kind}" for kind in kinds))]
        return self._store.snapshot(job_id=job.job_id), None

    @cached_property
    def _unattended(self) -> "Unattended":
        """Most sweeps attach nothing, and are spared the import."""
        from jobguard.setup.unattended import Unattended

        return Unattended(self._guard)

    def _announce(self, snapshot: Snapshot, selection: Selection, obstacle: str | None) -> None:
        job, names = snapshot.job, ", ".join(f"'{each.name}'" for each in selection.policies if each.enforced)
        why = f" The sweep could not attach it. {obstacle}" if obstacle else ""
        text = (
            f"The job is selected by {names}, but is not attached, so nothing guards it.{why} "
            f"Run {command_for('attach', job.name)}, or to leave it alone {command_for('detach', job.name)}."
        )
        notice = Notice("unguarded", text, notify_of(selection.policies))
        self._notes.append(
            reconciling.announce(job.job_id, job.name, notice, [each.copy for each in selection.policies])
        )
        self._log.done.append((job.name, "sent unguarded"))

    def _tell_if_gone(self, server: Server, gone: Gone) -> None:
        if gone.gone_told or gone.gone_since is None or server.now - gone.gone_since < _GONE_AFTER:
            return
        waiting = f" It has {count(gone.open_requests, 'open request')}." if gone.open_requests else ""
        text = (
            f"The job has been missing since {show(gone.gone_since, server.zone)}, and jobguard did not delete it."
            f"{waiting} If it is recreated with this name within {count(server.retention.days, 'day')}, "
            "jobguard will guard it as before."
        )
        self._notes.append(reconciling.tell_gone(gone.job_id, Notice("job_gone", text, gone.notify)))
        self._log.done.append((gone.last_name, "sent job_gone"))

    def _tell_if_stranded(self, server: Server, orphans: Orphans) -> None:
        """A job that has only just gone may be in the middle of a deployment."""
        since = max(orphans.due_from, (orphans.gone_since or server.now) if orphans.was_attached else orphans.due_from)
        if not orphans.was_told and server.now - since >= STRANDED_AFTER:
            self._notes.append(reconciling.tell_stranded(orphans.job_id, Notice("stranded", orphans.text), server.now))
            self._log.done.append((orphans.method, "sent stranded"))
