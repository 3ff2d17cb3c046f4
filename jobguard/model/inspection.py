"""Whether a job's header is still as `attach` wrote it: its steps, their commands and their routes."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from jobguard.model.header import CHECK, DRAIN, OURS, VERDICT
from jobguard.model.job import GO_TO, QUIT_FAILURE, QUIT_SUCCESS, Job, Route, Step
from jobguard.model.launcher import SQL_CHECK_COMMAND, VERDICT_COMMAND, Launcher, read_command
from jobguard.model.snapshot import Snapshot

ALERT_NOTE = " -- jobguard has muted: ["
"""How the note that `jobguard.write_alert_note` leaves in a job begins."""
_COMMANDS = {CHECK: "check", DRAIN: "drain"}
_SQL_COMMANDS = {CHECK: SQL_CHECK_COMMAND, VERDICT: VERDICT_COMMAND}


class HeaderFault(NamedTuple):
    kind: Literal["broken", "moved", "edited", "overwritten"]
    """The sweep puts a `broken` header back. The rest are a person's doing, and are left for a person."""
    text: str
    step: str = ""
    """The name of the step that is `overwritten`."""
    still_skips: bool = False

    def cure(self, job_name: str, command: str = "attach") -> str:
        attach = command_for(command, job_name)
        if self.kind == "overwritten":
            return (
                f"Move that command to the step that it was meant for, delete the step '{self.step}', and run {attach}."
            )
        if self.kind == "moved":
            return f"To have the header lead to that step, run {attach}."
        return f"To put the header back now, run {attach}."


def command_for(command: str, job_name: str) -> str:
    """A command for a message. It gives the job's name only if any shell would take that as it is."""
    if re.fullmatch(r"\w[\w .,:()#+-]*", job_name):
        return f'`jobguard {command} "{job_name}"`'
    return f"`jobguard {command}` on the job"


def header_fault(snapshot: Snapshot) -> HeaderFault | None:
    """None too for a job that is not meant to have a header."""
    job, enrolment = snapshot.job, snapshot.enrolment
    if enrolment is None or not enrolment.header:
        return None
    if enrolment.arrived:  # Its script may be from any server, and the sweep has yet to renew its commands.
        return _fault(job.steps, job.start_step, enrolment.start_step, enrolment.sql_header, None)
    folder = enrolment.policy_path or snapshot.server.policy_path
    return _fault(job.steps, job.start_step, enrolment.start_step, enrolment.sql_header, (enrolment.launcher, folder))


def overwritten(steps: tuple[Step, ...]) -> HeaderFault | None:
    """Whether a step of the header holds somebody else's command, as `sp_update_jobstep @step_id = 1` leaves it."""
    foreign = [step for step in steps if step.name in OURS and (step.command or "").strip() and not _is_ours(step)]
    if step := next(iter([*foreign, *_renamed(steps)]), None):
        text = f"step {step.step_id}, '{step.name}', is part of the header but holds a command that is not jobguard's"
        if step.step_id == 2:
            text += ", which runs whenever the check holds a start back"
        return HeaderFault("overwritten", text, step.name)
    return None


def checks_in_sql(steps: Sequence[Step]) -> bool | None:
    """By a job's steps, whatever jobguard has on record. None if they have no check of jobguard's."""
    check = next((step for step in steps if step.name == CHECK and _is_ours(step)), None)
    return check and _is_our_sql(check)


def half_built(job: Job) -> str | None:
    """A sign that a deployment has more to add to the job."""
    numbers = {step.step_id for step in job.steps}
    for step in job.steps:
        targets = (step.target(step.on_success), step.target(step.on_fail))
        if step.name not in OURS and any(each and each not in numbers for each in targets):
            return f"Its step '{step.name}' leads to a step that does not exist."
    return None if job.has_server else "It has no target server."


@lru_cache(maxsize=256)
def _fault(
    steps: tuple[Step, ...],
    start_step: int,
    own_start: int,
    sql_header: bool,
    recorded: tuple[Launcher | None, str | None] | None,
) -> HeaderFault | None:
    if fault := overwritten(steps) or (recorded and _edited(steps, *recorded)):
        return fault
    check, verdict, drain = map({step.name: step for step in steps}.get, OURS)
    if check is None or verdict is None:
        missing = f"the step '{VERDICT if check else CHECK}' is missing" if check or verdict else "the header is gone"
        return HeaderFault("broken", missing)
    for step in filter(None, (check, verdict, drain)):
        if not _can_run(step, in_sql=step is verdict or (step is check and sql_header)):
            return HeaderFault("broken", f"the step '{step.name}' has lost its command or its settings")
    if start_step < check.step_id:
        return HeaderFault("broken", f"the job starts at step {start_step}, which was put in front of '{CHECK}'")
    fault = _route_fault(steps, check, verdict, drain, own_start)
    if start_step > check.step_id and fault is None:
        return HeaderFault("moved", f"the job starts at step {start_step}, past '{CHECK}'")
    return fault and fault._replace(still_skips=fault.still_skips and start_step == check.step_id)


def _route_fault(
    steps: tuple[Step, ...], check: Step, verdict: Step, drain: Step | None, own_start: int
) -> HeaderFault | None:
    if check.target(check.on_fail) != verdict.step_id or verdict.on_success.action != QUIT_SUCCESS:
        return HeaderFault("broken", f"a skip no longer ends at '{VERDICT}'")
    own = [step.step_id for step in steps if step.name not in OURS]
    start = own[min(own_start, len(own)) - 1] if own else None
    first = drain.step_id if drain else start
    if first is None or check.target(check.on_success) != first:
        text = f"'{CHECK}' no longer leads to the job's own start step"
    elif drain and drain.target(drain.on_success) != start:
        text = f"'{DRAIN}' no longer leads to the job's own start step"
    elif verdict.on_fail.action != QUIT_FAILURE and verdict.target(verdict.on_fail) != first:
        text = f"after an error, '{VERDICT}' neither fails the job nor starts its work"
    else:
        return None
    return HeaderFault("broken", text, still_skips=True)


def _is_ours(step: Step) -> bool:
    return _is_our_sql(step) or _is_our_program(step)


def _is_our_sql(step: Step) -> bool:
    command = re.sub(re.escape(ALERT_NOTE) + r"[^]\n]*]", "", step.command or "")
    return step.name in _SQL_COMMANDS and command.split() == _SQL_COMMANDS[step.name].split()


def _is_our_program(step: Step) -> bool:
    written = read_command(step.command)
    return written is not None and written.name == _COMMANDS.get(step.name)


def _can_run(step: Step, in_sql: bool) -> bool:
    if in_sql:
        return _is_our_sql(step) and step.subsystem.upper() == "TSQL" and (step.database or "").lower() == "msdb"
    return _is_our_program(step) and step.subsystem.upper() == "CMDEXEC" and step.success_code == 0


def _renamed(steps: tuple[Step, ...]) -> Iterator[Step]:
    """A step that has the place and the routes of the check or the verdict step, beside the other of the two."""
    if len(steps) < 3:
        return
    first, second = steps[:2]
    jumps_over_second = first.on_success.action == GO_TO and first.on_success != Route(GO_TO, 2)
    if not jumps_over_second or first.target(first.on_fail) != 2:
        return
    names = {step.name for step in steps}
    if CHECK not in names and second.name == VERDICT:
        yield first
    if (
        VERDICT not in names
        and first.name == CHECK
        and second.name != DRAIN
        and second.on_success.action == QUIT_SUCCESS
    ):
        yield second


def _edited(steps: tuple[Step, ...], launcher: Launcher | None, folder: str | None) -> HeaderFault | None:
    for step in steps:
        written = read_command(step.command) if step.name in _COMMANDS else None
        if written and launcher and written.launcher != launcher:
            return HeaderFault(
                "edited", f"the step '{step.name}' names another interpreter or server than it was given"
            )
        if written and written.policies and written.policies.rstrip("\\") != (folder or "").rstrip("\\"):
            return HeaderFault("edited", f"the step '{step.name}' names a policy folder that is not the job's")
    return None
