"""Plans what `attach` will do to each job, and why it must refuse some."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Literal, NamedTuple

from jobguard.config.selector import Selector
from jobguard.config.sources import is_row
from jobguard.engine.opinions import Answer, Selection, copies_of, notify_of, queue_policy
from jobguard.engine.policy import keeps_hours
from jobguard.engine.situation import Situation
from jobguard.engine.verdict import wanted_on_error
from jobguard.engine.workload import QueuePolicy
from jobguard.model.errors import JobguardError, NoMatchError
from jobguard.model.header import own_start, own_steps
from jobguard.model.inspection import checks_in_sql, overwritten
from jobguard.model.job import GO_TO, ON_SUCCESS, QUIT_FAILURE, SWEEP_JOB, SWEEP_STEP, Job
from jobguard.model.launcher import Launcher, read_command
from jobguard.model.settings import EMAIL, PAGE
from jobguard.model.snapshot import Enrolment, Snapshot
from jobguard.runtime.coverage import is_named, managed_as
from jobguard.runtime.gather import Gatherer
from jobguard.runtime.guard import Guard, for_a_timetable, without_header
from jobguard.runtime.lookup import find_jobs
from jobguard.runtime.timetables import Choice, Timetables
from jobguard.setup.queues import queue_notes, queue_operations
from jobguard.setup.rights import Rights, lack, starts_python
from jobguard.setup.wiring import Header, add_header
from jobguard.store import admin, agent, timetables
from jobguard.store.operations import Operation

_BACKUP_WORDS, _LOG_WORDS = {"backup", "backups", "bkp", "bak"}, {"log", "logs", "tlog", "tranlog", "trn"}


class Options(NamedTuple):
    launcher: Launcher = Launcher()
    header: bool | None = None
    """None keeps what an attached job has, and gives any other a header."""
    on_error: str | None = None
    """`run` or `fail`, or `auto` to follow the policies again. None keeps what the job has."""
    proxy: str | None = None
    for_later: bool = False
    """True for a script, whose policies select the job only from when it is run."""
    sql_header: bool | None = None
    """None keeps the kind of header that a job has. A new one is in T-SQL only where Agent has no CmdExec."""


class Plan(NamedTuple):
    job: str
    action: Literal["attach", "update", "leave out", "refuse"]
    policies: tuple[str, ...] = ()
    on_error: str | None = None
    notes: tuple[str, ...] = ()
    operations: Sequence[Operation] = ()
    policy_path: str | None = None
    timetable: Operation | None = None
    """It stores the job's timetable, and comes before the `operations`. Several plans can have the same one."""
    starts_python: bool = False


def timetables_of(plans: Sequence[Plan]) -> list[Operation]:
    """Each once."""
    return list({id(each.timetable): each.timetable for each in plans if each.timetable}.values())


def plan(guard: Guard, selector: Selector | None, options: Options) -> list[Plan]:
    """With no selector: every job that a policy selects, every attached one, and the sweep job.

    A job that takes its policies from another path is left as it is, unless a file here selects it.
    """
    server, snapshots = find_jobs(guard.store, selector)
    guard.catalog.load_all()  # Only then is every rival claim to a kind seen.
    # The server's own folder has been through this, and a fault in it refuses just the jobs that it concerns.
    if (guard.path or not selector) and (problems := guard.library(server).problems()):
        raise JobguardError("\n".join(problems))
    planner = Planner(guard)
    if selector:
        return [planner.plan(each, options, named=selector.names(each.job)) for each in snapshots]
    plans = []
    for snapshot in snapshots:
        selection = guard.select(snapshot)
        if enrolment := snapshot.enrolment:
            has_these_files = guard.path in (None, enrolment.policy_path or server.policy_path)
            wanted = has_these_files or any(not is_row(each.copy.source) for each in selection.policies)
        else:
            wanted = bool(selection.policies)
        if wanted:
            plans.append(planner.plan(snapshot, options, named=is_named(snapshot.job, selection)))
    if not plans:
        raise NoMatchError("No policy selects any job", ". Check --policies, or name the jobs to attach.")
    for job in (each.job for each in snapshots if each.job.name == SWEEP_JOB and each.enrolment is None):
        plans += _repointing_the_sweep(job, options.launcher)
    return plans


class Planner:
    def __init__(self, guard: Guard) -> None:
        self._guard, self._gatherer = guard, Gatherer(guard.store)
        self._timetables = Timetables()

    @cached_property
    def rights(self) -> Rights:
        return Rights(self._guard.store.access())

    def plan(self, snapshot: Snapshot, options: Options, named: bool) -> Plan:
        job = snapshot.job
        if not named and not snapshot.enrolment and (kind := managed_as(job)):
            return Plan(job.name, "leave out", notes=(f"It is {kind}. To attach it anyway, give its exact name.",))
        try:
            return self._attach(snapshot, options)
        except JobguardError as error:
            return Plan(job.name, "refuse", notes=(str(error),))

    def _attach(self, snapshot: Snapshot, options: Options) -> Plan:
        before, job, server = snapshot.enrolment, snapshot.as_configured(), snapshot.server
        options = with_header_chosen(snapshot, options)
        selection, answers = self.policies(snapshot, options)
        refuse_faults(selection, answers)
        if job.running_since:
            raise JobguardError("It is running. Wait until it ends.")

        folder = self._guard.library_of(snapshot).root
        own_folder = None if folder == (server.policy_path or self._guard.path) else folder
        row = enrolling(snapshot, options, selection, answers, own_folder)
        header = self.header(snapshot, selection, row) if row.header else None
        queue = queue_policy(selection) if header else None
        operations = [*header_operations(snapshot, row, header), *self._releases(job, queue)]
        operations += queue_operations(snapshot, queue)
        operations += [admin.take_waiting_requests()] if queue else []
        choice = self.timetable(snapshot, selection, for_later=options.for_later) if row.sql_header else None
        if choice and choice.failed:
            raise JobguardError(f"Policy '{choice.failed[0].name}': {choice.failed[0].fault}")
        operations.append(timetables.assign(job.name, choice.timetable_id if choice else None))
        if self._guard.path and server.policy_path is None:
            operations.append(admin.remember_first("policy_path", self._guard.path))
        if row.launcher and server.launcher is None:
            operations.append(admin.remember_first("launcher", row.launcher.text()))
        return Plan(
            job=job.name,
            action="update" if before else "attach",
            policies=tuple(each.name for each in selection.policies),
            on_error=("run" if header.runs_on_error else "fail") if header else None,
            notes=(*_notes(snapshot, row, folder), *_backup_notes(job, selection), *queue_notes(job, queue)),
            operations=[*operations, admin.log_action(job.name, "attach")],
            policy_path=folder,
            timetable=choice.write if choice else None,
            starts_python=row.launcher is not None,
        )

    def _releases(self, job: Job, queue: QueuePolicy | None) -> Iterator[Operation]:
        """A method can be taken from a job whose own policy no longer has it."""
        for method in queue.method if queue else ():
            for holder_id in self.rights.holders("method", method):
                with suppress(JobguardError):  # The holder is gone, or its policies do not say.
                    selection = self._guard.select(self._guard.store.snapshot(job_id=holder_id))
                    theirs = queue_policy(selection)
                    still_has_it = theirs and method.lower() in map(str.lower, theirs.method)
                    if not (still_has_it or selection.problems or holder_id.upper() == job.job_id.upper()):
                        yield admin.release_method(method, holder_id)

    def policies(self, snapshot: Snapshot, options: Options) -> tuple[Selection, list[Answer]]:
        """The job's policies, and what they say now."""
        copies = snapshot.enrolment.policies if snapshot.enrolment else ()
        library = self._guard.library_of(snapshot)
        selection = library.select(snapshot.job, copies)
        selection = selection if options.header else without_header(selection, snapshot.job.name)
        selection = for_a_timetable(selection) if options.sql_header else selection
        selection = self._gatherer.gather(selection, snapshot, library)
        situation = Situation(snapshot, policies=selection.policies)
        return selection, situation.ask(selection.policies, snapshot.server.now, starting=False)

    def timetable(self, snapshot: Snapshot, selection: Selection, *, for_later: bool = False) -> Choice:
        if for_later:  # Those that are stored now may be gone by then.
            snapshot = snapshot._replace(server=snapshot.server._replace(timetables={}))
        return self._timetables.choose(snapshot, selection.policies)

    def header(self, snapshot: Snapshot, selection: Selection, row: admin.Enrolling) -> Header:
        job = snapshot.as_configured()
        queue = queue_policy(selection)
        if not snapshot.server.has_cmdexec and not row.sql_header:
            raise JobguardError("This Agent has no CmdExec, so a check in Python cannot run. Use --sql-header.")
        if not snapshot.server.has_cmdexec and queue and queue.drained:
            name = next(each.name for each in selection.policies if each.policy is queue)
            raise JobguardError(
                f"The workloads of the policy '{name}' need a drain, and this Agent has no CmdExec to run one. "
                "Do the work in the job's own steps, with run = 'steps'."
            )
        if job.delete_level & ON_SUCCESS:
            raise JobguardError(
                "It is set to delete itself on success or completion, and Agent counts a skip as success. "
                "Clear that setting, and use an auto_delete policy."
            )
        if row.proxy or not (job.owner and job.owner_is_sysadmin):
            missing = self.rights.missing_for_job(job, row.proxy, selection, sql_header=row.sql_header)
            if missing:
                raise JobguardError(
                    f"Grants are missing: {'; '.join(map(lack, missing))}. Run `jobguard grants` for it."
                )
        launcher = row.launcher or Launcher(None)
        check = None if row.sql_header else launcher.command("check")
        header = Header(check, row.proxy, runs_on_error=row.error_action == GO_TO)
        if queue and queue.drained:
            return header._replace(drain_command=launcher.command("drain"), drain_optional=queue.mode != "enforce")
        return header


def with_header_chosen(snapshot: Snapshot, options: Options) -> Options:
    """With no None for either choice."""
    before, has_header, in_sql = snapshot.enrolment, options.header, options.sql_header
    if has_header is None:
        has_header = before is None or before.header or in_sql is not None
    if in_sql is None:
        in_sql = checks_in_sql(snapshot.job.steps) if before is None else before.sql_header
        in_sql = in_sql or not snapshot.server.has_cmdexec
    return options._replace(header=has_header, sql_header=has_header and in_sql)


def refuse_faults(selection: Selection, answers: Sequence[Answer]) -> None:
    if selection.problems:
        raise JobguardError(" ".join(selection.problems))
    for _, opinion in answers:
        if opinion.fault:
            raise JobguardError(f"Policy '{opinion.policy}': {opinion.fault}")


def enrolling(
    snapshot: Snapshot, options: Options, selection: Selection, answers: Sequence[Answer], own_folder: str | None
) -> admin.Enrolling:
    """What is not given is kept from jobguard's own record, and never taken from the job's steps."""
    job, server, before = snapshot.job, snapshot.server, snapshot.enrolment or Enrolment(header=False)
    by_hand = before.on_error if options.on_error is None else options.on_error
    by_hand = None if by_hand == "auto" else by_hand
    on_error = wanted_on_error(by_hand, [each.opinion for each in answers])
    earlier = before.launcher or server.launcher
    launcher = options.launcher.keeping(earlier)
    if launcher.python is None and earlier:
        launcher = launcher._replace(python=earlier.python)
    uses_python = options.header and starts_python(selection, sql_header=bool(options.sql_header))
    return admin.Enrolling(
        header=bool(options.header),
        sql_header=bool(options.sql_header),
        start_step=own_start(job.steps, job.start_step, before.start_step if before.header else None),
        on_error=by_hand,
        error_action=GO_TO if on_error == "run" else QUIT_FAILURE,
        policy_path=own_folder,
        policies=copies_of(answers, None if options.for_later else server.now),
        notify=notify_of(selection.policies),
        launcher=launcher if uses_python else None,
        proxy=(options.proxy or before.proxy) if uses_python else None,
    )


def header_operations(snapshot: Snapshot, row: admin.Enrolling, header: Header | None) -> Iterator[Operation]:
    job, steps = snapshot.job, own_steps(snapshot.job.steps)
    if fault := overwritten(job.steps):
        raise JobguardError(f"Its {fault.text}. {fault.cure(job.name)}")
    if header and not steps and not header.drain_command:
        raise JobguardError("It has no steps of its own to guard.")
    if header and steps and row.start_step > len(steps):
        raise JobguardError("Its start step does not exist. Choose one in the job's properties.")
    yield admin.clear_header(job.name, steps, row.start_step)
    if header:
        yield from add_header(job.name, header, steps, row.start_step)
    yield from admin.enrol(job.name, row)
    if snapshot.override(EMAIL) or snapshot.override(PAGE):
        yield admin.write_alert_note(job.name)


def _notes(snapshot: Snapshot, row: admin.Enrolling, folder: str | None) -> Iterator[str]:
    before, job = snapshot.enrolment, snapshot.as_configured()
    if not row.policies:
        yield "No policy selects it yet."
    if before and (old := before.policy_path or snapshot.server.policy_path) and old != folder:
        yield f"It no longer takes policies from {old}."
    kept = {each.name for each in row.policies}
    if before and (lost := [f"'{each.name}'" for each in before.policies if each.name not in kept]):
        yield f"These policies no longer apply to it: {', '.join(lost)}."
    if row.header and row.sql_header != bool(before and before.sql_header):
        yield "It gets a header in T-SQL." if row.sql_header else "Its check will now need Python on the server."
    if row.sql_header and snapshot.server.swept is None:
        yield "Its T-SQL check reads a timetable that the sweep must renew, but no sweep has run on this server yet."
    if row.header and (job.email.level | job.page.level) & ON_SUCCESS:
        yield "It notifies on success, so it will notify for skipped runs too: Agent counts a skip as a success."


def _backup_notes(job: Job, selection: Selection) -> Iterator[str]:
    words = {each.lower() for each in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", f"{job.name} {job.category}")}
    if not (words & _BACKUP_WORDS and words & _LOG_WORDS):
        return
    for each in selection.policies:
        if is_named(job, Selection((each,))):
            continue
        if keeps_hours(each.policy):
            yield f"It looks like a log backup, and '{each.name}' would skip it. A protect policy prevents that."
        elif each.policy and (each.policy.takes_places or each.copy.others):
            yield f"It looks like a log backup, and '{each.name}' would keep it waiting. Exclude it from that policy."


def _repointing_the_sweep(job: Job, launcher: Launcher) -> Iterator[Plan]:
    step = job.step(SWEEP_STEP)
    if step is None or launcher.python is None:
        return
    written = read_command(step.command)
    launcher = launcher.keeping(written and written.launcher)
    if step.command != launcher.command("sweep"):
        operations = [
            *agent.set_command(job.name, SWEEP_STEP, launcher.command("sweep")),
            admin.set_server_launcher(launcher),
        ]
        yield Plan(
            job.name,
            "update",
            notes=("It will start this copy of jobguard.",),
            operations=operations,
            starts_python=True,
        )
