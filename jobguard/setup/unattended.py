"""Plans the attaching that a sweep does with nobody there. It uses nothing that a job's owner can write."""

from collections.abc import Iterator

from jobguard.engine.guarding import arrival_text, welcome, why_unjudged
from jobguard.engine.opinions import Selection, notify_of, queue_policy
from jobguard.engine.situation import Situation
from jobguard.model.changes import Notice
from jobguard.model.errors import JobguardError
from jobguard.model.header import CHECK, DRAIN, OURS, own_steps
from jobguard.model.inspection import header_fault
from jobguard.model.job import Job
from jobguard.model.launcher import Launcher, read_command
from jobguard.model.snapshot import Enrolment, Snapshot
from jobguard.runtime.guard import Guard
from jobguard.setup.attach import Options, Planner, enrolling, header_operations, refuse_faults, with_header_chosen
from jobguard.setup.queues import queue_operations
from jobguard.setup.rights import starts_python
from jobguard.store import admin, agent, reconciling, timetables
from jobguard.store.operations import Operation

_PROGRAMS = {CHECK: "check", DRAIN: "drain"}


class Unattended:
    def __init__(self, guard: Guard) -> None:
        self._guard, self._planner = guard, Planner(guard)

    def plan(self, snapshot: Snapshot) -> tuple[list[Operation], list[str]]:
        """The operations, and the kinds of the notices among them. It raises where only a person can go on."""
        job, before = snapshot.job, snapshot.enrolment
        if unjudged := why_unjudged(snapshot, self._guard.select(snapshot)):
            raise JobguardError(unjudged)
        can_run = before and (snapshot.server.has_cmdexec or not before.checks_in_python)
        if before and can_run and header_fault(snapshot) is None:
            operations, notices = self._take_in(snapshot, before)
        else:
            operations, notices = self._attach(snapshot)
        operations += [reconciling.add_notice(job.job_id, notice) for notice in notices]
        operations.append(admin.log_action(job.name, "attach", "by the sweep"))
        return [reconciling.lock_unchanged(snapshot), *operations], [notice.kind for notice in notices]

    def _take_in(self, snapshot: Snapshot, enrolment: Enrolment) -> tuple[list[Operation], list[Notice]]:
        """A recreated or copied job whose header is sound keeps its steps, which get this server's commands."""
        job, selection = snapshot.job, self._guard.select(snapshot)
        programs = [step for step in job.steps if step.name in _PROGRAMS and read_command(step.command)]
        launcher = _launcher(snapshot) if programs else None
        operations: list[Operation] = []
        for step in programs:
            if launcher and step.command != launcher.command(_PROGRAMS[step.name]):
                operations += agent.set_command(job.name, step.name, launcher.command(_PROGRAMS[step.name]))
        operations += [*self._queue(snapshot, selection), reconciling.settle(job.job_id, launcher)]
        situation = Situation(snapshot)
        return operations, list(welcome(situation, situation.state, selection, notify_of(selection.policies)))

    def _attach(self, snapshot: Snapshot) -> tuple[list[Operation], list[Notice]]:
        job, before = snapshot.job, snapshot.enrolment
        # A server that has never been told of a Python of its own is swept from another machine.
        has_no_python = before is None and snapshot.server.launcher is None
        options = with_header_chosen(snapshot, Options(Launcher(None), header=True, sql_header=has_no_python or None))
        selection, answers = self._planner.policies(snapshot, options)
        if before is None:  # An attached job is better off with its header back, whatever ails its policies.
            refuse_faults(selection, answers)
        elif before.start_step > 1 and _leads_into_header(job):
            raise JobguardError(
                "One of its own steps leads into the header, so the sweep cannot tell which step should come next."
            )
        if snapshot.server.has_cmdexec and starts_python(selection, sql_header=bool(options.sql_header)):
            options = options._replace(launcher=_launcher(snapshot))
        row = enrolling(snapshot, options, selection, answers, before.policy_path if before else None)
        header = self._planner.header(snapshot, selection, row)
        operations = [*header_operations(snapshot, row, header), *self._queue(snapshot, selection)]
        if row.sql_header:
            choice = self._planner.timetable(snapshot, selection)
            operations += [*filter(None, [choice.write]), timetables.assign(job.name, choice.timetable_id)]
        arrival = arrival_text(before.arrived if before else None, [each.name for each in selection.policies])
        text = f"{_what_was_done(snapshot, row.start_step)} {arrival}"
        return operations, [Notice("attached", text, notify_of(selection.policies)), *selection.losses]

    def _queue(self, snapshot: Snapshot, selection: Selection) -> Iterator[Operation]:
        """A job keeps the queue that it had. One that is new gets a queue only if no other job has had its methods."""
        policy, before = queue_policy(selection), snapshot.enrolment
        is_new = before is None or before.arrived == "copy"
        if policy is None or not (snapshot.queue or is_new):
            return
        for method in policy.method:
            if any(
                each.upper() != snapshot.job.job_id.upper() for each in self._planner.rights.holders("method", method)
            ):
                raise JobguardError(
                    f"Its method '{method}' belongs to another job, so only a person can give it to this one."
                )
        yield from queue_operations(snapshot, policy)


def _launcher(snapshot: Snapshot) -> Launcher:
    launcher = (snapshot.enrolment and snapshot.enrolment.launcher) or snapshot.server.launcher
    if not launcher:
        raise JobguardError("The server has no record of jobguard's Python. Run `jobguard install` on it.")
    return launcher


def _leads_into_header(job: Job) -> bool:
    ours = {step.step_id for step in job.steps if step.name in OURS}
    own = (step for step in job.steps if step.name not in OURS)
    return any(step.target(route) in ours for step in own for route in (step.on_success, step.on_fail))


def _what_was_done(snapshot: Snapshot, start_step: int) -> str:
    fault, steps = header_fault(snapshot), own_steps(snapshot.job.steps)
    if fault is None and snapshot.enrolment:
        return "This Agent has no CmdExec, so the sweep has given the job a header in T-SQL."
    if fault is None:
        return "The sweep has attached the job, which a policy selects."
    leads_to = f" It leads to the step '{steps[start_step - 1].name}'." if steps else ""
    return f"The sweep found that {fault.text}, and has put the header back.{leads_to}{_intruder(snapshot.job)}"


def _intruder(job: Job) -> str:
    """A warning about a step that a script has added by number, counting without the header."""
    last_of_ours = max((step.step_id for step in job.steps if step.name in OURS), default=0)
    step = next((step for step in job.steps if step.name not in OURS and step.step_id < last_of_ours), None)
    if step is None:
        return ""
    return (
        f" The step '{step.name}' had been added where the header stands, so check the order of the job's steps: "
        "that one may never run, or one that it was meant to replace may run as well."
    )
