"""Installing and uninstalling."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from jobguard.model.errors import JobguardError
from jobguard.model.header import CHECK, DRAIN
from jobguard.model.job import SWEEP_JOB, SWEEP_STEP, Job
from jobguard.model.schedule import DAILY
from jobguard.model.times import parse_zone
from jobguard.setup.launcher import python_of, quoted
from jobguard.store import admin, agent
from jobguard.store.operations import Operation, Sql, When, refuse_if, require_sysadmin
from jobguard.store.store import Store

_EVERY_FIVE_MINUTES = {
    "freq_type": DAILY, "freq_interval": 1, "freq_subday_type": 4, "freq_subday_interval": 5,
    "active_start_date": 20200101, "active_start_time": 30,
}  # fmt: skip


class Installation(NamedTuple):
    """A setting that is None keeps the value that it has."""

    timezone: str | None = None
    operator: str | None = None
    mail_profile: str | None = None
    retention_days: int | None = None
    sweep_command: str | None = None
    python: str | None = None
    """The interpreter that every step is to start."""
    guarded: Sequence[Job] = ()
    """The attached jobs and the sweep job, as they are before the installation."""

    def operations(self) -> list[Operation]:
        try:
            timezone = self.timezone and parse_zone(self.timezone).key
        except ValueError as error:
            raise JobguardError(f"The time zone '{self.timezone}' {error}") from None
        operations = list(admin.configure(timezone, self.operator, self.mail_profile, self.retention_days))
        if self.python:
            operations += _repointing(self.guarded, self.python)
        if self.sweep_command:
            operations.append(When(admin.HAS_CMDEXEC, list(_sweep_job(self.sweep_command))))
        return operations


def install(store: Store, installation: Installation) -> None:
    """Unless it was given, the time zone becomes the server's own, or else one that fits its clock."""
    store.backend.install(installation.operations())
    server = store.snapshots()[0]
    fitting = getattr(server.zone, "key", None)
    if installation.timezone and server.timezone != fitting:
        raise JobguardError(
            f"jobguard is installed, but {server.timezone} does not fit the server's clock and is not used. "
            "Run `jobguard install` again with the right --timezone."
        )
    if server.timezone is None or server.timezone != fitting:
        with suppress(ValueError):
            fitting = parse_zone(store.backend.timezone() or "").key
        store.run(list(admin.configure(timezone=fitting)))


def releasing(*, discard: bool) -> list[Operation]:
    """The first half of uninstalling. Without `discard` it refuses while the schema holds what exists nowhere else."""
    return [
        require_sysadmin("Uninstalling jobguard"),
        *(() if discard else admin.refuse_to_lose_data()),
        When(admin.has_attached_jobs(), [admin.detach("*", "uninstall")]),
        When(agent.has_job(SWEEP_JOB), [agent.delete_job(SWEEP_JOB)]),
    ]


def undoing() -> list[Operation]:
    """Takes back a first installation. The same script may have upgraded one that was in use, which this refuses."""
    message = "jobguard has attached jobs or history here, and this would remove both. Use `jobguard uninstall`."
    return [refuse_if(admin.has_been_used(), message), *releasing(discard=False)]


def _repointing(jobs: Sequence[Job], python: str) -> Iterator[Operation]:
    for job in jobs:
        for step in job.steps:
            old = python_of(step.command or "") if step.name in (CHECK, DRAIN, SWEEP_STEP) else None
            if step.command and old and old != python:
                command = quoted(python) + step.command.removeprefix(f'"{old}"')
                yield from agent.set_command(job.name, step.name, command)
    yield refuse_if(
        admin.has_header_with_another(quoted(python)),
        "Some attached jobs would go on starting another Python. Run `jobguard install` again, with --server.",
    )


def _sweep_job(command: str) -> Iterator[Operation]:
    exists = agent.has_job(SWEEP_JOB)
    description = "Applies jobguard policies between runs, wakes waiting requests and delivers notices."
    yield When(exists, agent.set_command(SWEEP_JOB, SWEEP_STEP, command))
    yield When(
        Sql(f"NOT {exists.text}", exists.parameters),
        [
            agent.add_job(SWEEP_JOB, owner_login_name=admin.SA, description=description),
            agent.add_step(SWEEP_JOB, SWEEP_STEP, subsystem="CmdExec", command=command),
            agent.add_schedule(SWEEP_JOB, name=SWEEP_JOB, **_EVERY_FIVE_MINUTES),
            agent.target_this_server(SWEEP_JOB),
        ],
    )
