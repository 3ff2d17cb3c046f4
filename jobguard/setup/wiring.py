"""The steps that `attach` puts in front of a job's own, and every route that results."""

from collections.abc import Iterator
from typing import NamedTuple

from jobguard.model.header import CHECK, DRAIN, VERDICT
from jobguard.model.job import GO_TO, NEXT_STEP, QUIT_FAILURE, QUIT_SUCCESS, Route, Step
from jobguard.model.launcher import SQL_CHECK_COMMAND, VERDICT_COMMAND
from jobguard.store import agent
from jobguard.store.operations import Operation

_DRAIN_STEP = 3


class Header(NamedTuple):
    check_command: str | None
    """None for a check in T-SQL."""
    proxy: str | None
    runs_on_error: bool
    drain_command: str | None = None
    drain_optional: bool = False
    """Whether the job's own steps follow a drain that fails."""


def add_header(job: str, header: Header, own_steps: list[Step], start_step: int) -> Iterator[Operation]:
    """For a job that has only its own steps."""
    program = {"subsystem": "CmdExec", "proxy_name": header.proxy}
    sql = {"subsystem": "TSQL", "database_name": "msdb"}
    if header.check_command:
        yield agent.add_step(job, CHECK, step_id=1, command=header.check_command, **program)
    else:
        yield agent.add_step(job, CHECK, step_id=1, command=SQL_CHECK_COMMAND, **sql)
    yield agent.add_step(job, VERDICT, step_id=2, command=VERDICT_COMMAND, **sql)
    if header.drain_command:
        yield agent.add_step(job, DRAIN, step_id=_DRAIN_STEP, command=header.drain_command, **program)
    yield agent.write_routes(job, _routed(header, own_steps, start_step))
    yield agent.update_job(job, start_step_id=1)


def _routed(header: Header, own_steps: list[Step], start_step: int) -> list[Step]:
    added = 3 if header.drain_command else 2

    def shifted(route: Route) -> Route:
        return route._replace(step_id=route.step_id + added) if route.step_id > 0 else route

    to_own_steps = Route(GO_TO, start_step + added) if own_steps else Route(QUIT_SUCCESS)
    to_work = Route(GO_TO, _DRAIN_STEP) if header.drain_command else to_own_steps
    steps = [
        Step(1, CHECK, on_success=to_work, on_fail=Route(NEXT_STEP)),
        Step(2, VERDICT, on_fail=to_work if header.runs_on_error else Route(QUIT_FAILURE)),
    ]
    if header.drain_command:
        after_failure = to_own_steps if own_steps and header.drain_optional else Route(QUIT_FAILURE)
        steps.append(Step(_DRAIN_STEP, DRAIN, on_success=to_own_steps, on_fail=after_failure))
    for step in own_steps:
        moved = step._replace(step_id=step.step_id + added)
        steps.append(moved._replace(on_success=shifted(step.on_success), on_fail=shifted(step.on_fail)))
    return steps
