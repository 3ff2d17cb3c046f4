"""Plans what `attach` will do to each job, and why it must refuse some."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from jobguard.config.selector import Selector, chosen
from jobguard.config.sources import is_row
from jobguard.engine.opinions import Answer, Selection, copies_of, notify_of, queue_policy
from jobguard.engine.situation import Situation
from jobguard.engine.verdict import wanted_on_error
from jobguard.engine.workload import QueuePolicy
from jobguard.model.errors import JobguardError
from jobguard.model.header import CHECK, own_start, own_steps
from jobguard.model.job import GO_TO, ON_SUCCESS, QUIT_FAILURE, SWEEP_JOB, SWEEP_STEP, Job
from jobguard.model.schedule import Schedule
from jobguard.model.snapshot import Snapshot
from jobguard.model.text import fold, suggestion
from jobguard.runtime.gather import Gatherer
from jobguard.runtime.guard import Guard, without_header
from jobguard.setup.launcher import Launcher
from jobguard.setup.rights import Rights, lack, needs_server_state, proxy_of
from jobguard.setup.wiring import Header, add_header
from jobguard.store import admin, agent
from jobguard.store.operations import Operation

_MANAGED = {
    "a replication job": r"repl-.*|.* (distribution|snapshot|logreader|merge|queuereader)",
    "a change data capture job": r"cdc\..*_(capture|cleanup) .*",
    "a log shipping job": r"log shipping",
}


class Options(NamedTuple):
    launcher: Launcher = Launcher()
    header: bool | None = None
    """None keeps what an attached job has, and gives any other a header."""
    on_error: str | None = None
    """`run` or `fail`, or `auto` to follow the policies again. None keeps what the job has."""
    proxy: str | None = None
    for_later: bool = False
    """True for a script, whose policies select the job only from when it is run."""


class Plan(NamedTuple):
    job: str
    action: Literal["attach", "update", "leave out", "refuse"]
    policies: tuple[str, ...] = ()
    on_error: str | None = None
    notes: tuple[str, ...] = ()
    operations: Sequence[Operation] = ()
    policy_path: str | None = None


def plan(guard: Guard, selector: Selector | None, options: Options) -> list[Plan]:
    """With no selector: every job that a policy selects, every attached one, and the sweep job.

    A job that takes its policies from another path is left as it is, unless a file here selects it.
    """
    server, snapshots = guard.store.snapshots(every_job=True)
    guard.catalog.load_all()  # Only then is every rival claim to a kind seen.
    if problems := guard.library(server).problems():
        raise JobguardError("\n".join(problems))
    planner = _Planner(guard, Rights(guard.store.access(), (each.job for each in snapshots)), options)
    if selector:
        return [planner.plan(each, named=selector.names(each.job)) for each in chosen(snapshots, selector)]
    plans = []
    for snapshot in snapshots:
        copies = [each.copy for each in guard.select(snapshot).policies]
        selectors = [Selector.read(copy.definition) for copy in copies]
        if enrolment := snapshot.enrolment:
            wanted = guard.path in (None, enrolment.policy_path) or any(not is_row(copy.source) for copy in copies)
        else:
            wanted = bool(copies)
        if wanted:
            plans.append(planner.plan(snapshot, named=any(each and each.names(snapshot.job) for each in selectors)))
    if not plans:
        raise JobguardError("No policy selects any job. Check --policies, or name the jobs to attach.")
    for job in (each.job for each in snapshots if each.job.name == SWEEP_JOB and each.enrolment is None):
        step = job.step(SWEEP_STEP)
        if step and step.command != (command := options.launcher.keeping(step.command).sweep()):
            operations = agent.set_command(job.name, SWEEP_STEP, command)
            plans.append(
                Plan(job.name, "update", notes=("It will start this copy of jobguard.",), operations=operations)
            )
    return plans


class _Planner:
    def __init__(self, guard: Guard, rights: Rights, options: Options) -> None:
        self._guard, self._rights, self._options = guard, rights, options
        self._gatherer = Gatherer(guard.store)

    def plan(self, snapshot: Snapshot, named: bool) -> Plan:
        job = snapshot.job
        if not named and not snapshot.enrolment and (kind := _managed_as(job)):
            return Plan(job.name, "leave out", notes=(f"It is {kind}. Name it to attach it.",))
        try:
            return self._attach(snapshot)
        except JobguardError as error:
            return Plan(job.name, "refuse", notes=(str(error),))

    def _attach(self, snapshot: Snapshot) -> Plan:
        options, before, job = self._options, snapshot.enrolment, snapshot.as_configured()
        wants_header = (before is None or before.header) if options.header is None else options.header
        path = self._guard.library_of(snapshot).root
        selection, answers = self._policies(snapshot, wants_header)
        if job.running_since:
            raise JobguardError("It is running. Wait until it ends.")

        by_hand = before.on_error if before and options.on_error is None else options.on_error
        by_hand = None if by_hand == "auto" else by_hand
        on_error = wanted_on_error(by_hand, [each.opinion for each in answers])
        header = self._header(snapshot, selection, path, on_error) if wants_header else None
        queue = queue_policy(selection) if header else None
        row = admin.Enrolling(
            header=wants_header,
            start_step=own_start(job.steps, job.start_step, before.start_step if before and before.header else None),
            on_error=by_hand,
            error_action=GO_TO if on_error == "run" else QUIT_FAILURE,
            policy_path=path,
            policies=copies_of(answers, None if options.for_later else snapshot.server.now),
            notify=notify_of(selection.policies),
        )
        return Plan(
            job=job.name,
            action="update" if before else "attach",
            policies=tuple(each.name for each in selection.policies),
            on_error=on_error if header else None,
            notes=(*_notes(snapshot, row), *_queue_notes(job, queue)),
            operations=list(_operations(snapshot, row, header, queue)),
            policy_path=path,
        )

    def _policies(self, snapshot: Snapshot, has_header: bool) -> tuple[Selection, list[Answer]]:
        """The job's policies and what they say now. Any fault in them refuses the job."""
        copies = snapshot.enrolment.policies if snapshot.enrolment else ()
        selection = self._guard.library_of(snapshot).select(snapshot.job, copies)
        selection = selection if has_header else without_header(selection, snapshot.job.name)
        if selection.problems:
            raise JobguardError(" ".join(selection.problems))
        gathered = self._gatherer.gather(selection, snapshot).policies
        answers = Situation(snapshot).ask(gathered, snapshot.server.now, starting=False)
        for _, opinion in answers:
            if opinion.fault:
                raise JobguardError(f"Policy '{opinion.policy}': {opinion.fault}")
        return selection, answers

    def _header(self, snapshot: Snapshot, selection: Selection, path: str | None, on_error: str) -> Header:
        job = snapshot.as_configured()
        if not snapshot.server.has_cmdexec:
            raise JobguardError("Agent on Linux has no CmdExec, so a header cannot run. Use --no-header.")
        if job.delete_level & ON_SUCCESS:
            raise JobguardError(
                "It is set to delete itself on success or completion, and Agent counts a skip as success. "
                "Clear that setting, and use an auto_delete policy."
            )
        old = job.step(CHECK)
        launcher = self._options.launcher.keeping(old.command if old else None)
        proxy = proxy_of(job, self._options.proxy)
        if missing := self._rights.missing_for_job(job, proxy, server_state=needs_server_state(selection)):
            raise JobguardError(f"Grants are missing: {'; '.join(map(lack, missing))}. Run `jobguard grants` for it.")
        header = Header(launcher.check(path), proxy, runs_on_error=on_error == "run")
        if (queue := queue_policy(selection)) and queue.drained:
            return header._replace(drain_command=launcher.drain(path), drain_optional=queue.mode != "enforce")
        return header


def _operations(
    snapshot: Snapshot, row: admin.Enrolling, header: Header | None, queue: QueuePolicy | None
) -> Iterator[Operation]:
    job, steps = snapshot.job, own_steps(snapshot.job.steps)
    schedule = _queue_schedule(job, queue) if queue else None
    if header and not steps and not header.drain_command:
        raise JobguardError("It has no steps of its own to guard.")
    if header and steps and row.start_step > len(steps):
        raise JobguardError("Its start step does not exist. Choose one in the job's properties.")
    yield admin.clear_header(job.name, steps, row.start_step)
    if snapshot.queue and snapshot.queue.schedule_id != (schedule and schedule.schedule_id):
        yield agent.enable_schedule(snapshot.queue.schedule_id)  # Nothing would wake it again.
    if header:
        yield from add_header(job.name, header, steps, row.start_step)
    yield from admin.enrol(job.name, row)
    if queue or snapshot.queue:
        yield from admin.set_queue(job.name, schedule.name if schedule else None, list(queue.method) if queue else [])
    yield admin.log_action(job.name, "attach")


def _notes(snapshot: Snapshot, row: admin.Enrolling) -> Iterator[str]:
    before, job = snapshot.enrolment, snapshot.as_configured()
    if not row.policies:
        yield "No policy selects it yet."
    if before and before.policy_path and before.policy_path != row.policy_path:
        yield f"It no longer takes policies from {before.policy_path}."
    if row.header and (job.email.level | job.page.level) & ON_SUCCESS:
        yield "It notifies on success, and Agent counts a skip as one."


def _queue_notes(job: Job, policy: QueuePolicy | None) -> Iterator[str]:
    steps = own_steps(job.steps)
    if policy is None or not steps:
        return
    if policy.drained:
        yield (
            f"Its own steps, from '{steps[0].name}' on, will run after each drain. "
            "Remove those that a workload replaces when you enforce the policy."
        )
    elif other := next((step for step in steps if step.subsystem != "TSQL"), None):
        yield f"The step '{other.name}' is not T-SQL, so it must name its job when it reads jobguard.claimed_requests."
    if policy.mode == "observe":
        yield "When the policy is first enforced, requests from before the last success will be closed as served."


def _queue_schedule(job: Job, policy: QueuePolicy) -> Schedule:
    found = [each for each in job.schedules if policy.schedule is None or fold(each.name) == fold(policy.schedule)]
    if policy.schedule and not found:
        names = [each.name for each in job.schedules]
        raise JobguardError(f"It has no schedule '{policy.schedule}'{suggestion(policy.schedule, names) or '.'}")
    if len(found) != 1:
        raise JobguardError(
            f"It has {len(found)} schedules that fit. Give it one, or name one in the policy's `schedule`."
        )
    schedule = found[0]
    if schedule.shared:
        raise JobguardError(f"Its schedule '{schedule.name}' is shared with another job. Give it one of its own.")
    if not schedule.recurs:
        raise JobguardError(f"Its schedule '{schedule.name}' does not recur, so switching it on would start nothing.")
    if schedule.owner != job.owner:
        raise JobguardError(
            f"Its schedule '{schedule.name}' has another owner than the job's, {job.owner}. "
            "Change that with sp_update_schedule @owner_login_name."
        )
    return schedule


def _managed_as(job: Job) -> str | None:
    """What owns a job that SQL Server rewrites or inspects by itself."""
    if job.multi_server:
        return "a multi-server job"
    signs = [job.category, *(f"{job.name} {step.subsystem}" for step in job.steps)]
    found = [kind for kind, pattern in _MANAGED.items() if any(re.fullmatch(pattern, fold(sign)) for sign in signs)]
    return found[-1] if found else None
