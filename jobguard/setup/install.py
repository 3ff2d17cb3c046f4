"""Installing and uninstalling."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from jobguard.model.errors import JobguardError, UnreachableError
from jobguard.model.header import CHECK, DRAIN
from jobguard.model.job import GO_TO, QUIT_FAILURE, SWEEP_FAILED_STEP, SWEEP_JOB, SWEEP_STEP
from jobguard.model.launcher import SWEEP_FAILED_COMMAND, Launcher, quoted, read_command
from jobguard.model.schedule import DAILY
from jobguard.model.snapshot import Snapshot
from jobguard.model.times import parse_zone
from jobguard.setup.upgrade import review
from jobguard.store import admin, agent, reconciling
from jobguard.store.operations import Operation, Sql, When, refuse_if, require_sysadmin
from jobguard.store.store import Store

_NO_PYTHON = (
    "The server is another machine. Give --python, with the path of jobguard's Python there, "
    "or --no-sweep-job if you will run the sweep from elsewhere."
)
_EVERY_MINUTE = {
    "freq_type": DAILY, "freq_interval": 1, "freq_subday_type": 4, "freq_subday_interval": 1,
    "active_start_date": 20200101, "active_start_time": 30,
}  # fmt: skip


class Installation(NamedTuple):
    """A setting that is None keeps the value that it has."""

    timezone: str | None = None
    operator: str | None = None
    mail_profile: str | None = None
    retention_days: int | None = None
    policy_path: str | None = None
    auto_attach: bool | None = None
    launcher: Launcher = Launcher(None)
    """Its interpreter is the one that every step is to start."""
    creates_sweep_job: bool = False
    guarded: Sequence[Snapshot] = ()
    """The attached jobs and the sweep job, as they are before the installation."""
    unguarded: Sequence[str] = ()
    """The jobs that a policy selects and nothing guards. `install` lists them, so the sweep need not announce them."""

    def operations(self) -> list[Operation]:
        try:
            timezone = self.timezone and parse_zone(self.timezone).key
        except ValueError as error:
            raise JobguardError(f"The time zone '{self.timezone}' {error}") from None
        operations = list(admin.configure(timezone, self.operator, self.mail_profile, self.retention_days))
        if self.policy_path:
            operations += admin.set_policy_path(self.policy_path)
        if self.auto_attach is not None:
            operations.append(admin.set_auto_attach(self.auto_attach))
        operations += [reconciling.note_unattached(name, by_choice=False) for name in self.unguarded]
        if self.launcher.python:
            operations += [*_repointing(self.guarded, self.launcher.python), admin.set_server_launcher(self.launcher)]
        if self.creates_sweep_job and self.launcher.python is None:
            operations.append(refuse_if(admin.HAS_CMDEXEC, _NO_PYTHON))
        elif self.creates_sweep_job:
            operations.append(When(admin.HAS_CMDEXEC, list(_sweep_job(self.launcher.command("sweep")))))
        operations.append(_watching_the_sweep())
        return operations


def install(store: Store, installation: Installation) -> Sequence[str]:
    """Returns the jobs that a policy selects and nothing guards."""
    if store.backend.installed_version() is None and installation.policy_path:
        # Jobs can be read only once the schema is there, and the sweep must not meet the folder before that list.
        store.backend.install(installation._replace(policy_path=None).operations())
        installation = installation._replace(unguarded=review(store, installation.policy_path).unguarded)
        store.run(Installation(policy_path=installation.policy_path, unguarded=installation.unguarded).operations())
    else:
        store.backend.install(installation.operations())
    _settle_time_zone(store, installation)
    return installation.unguarded


def _settle_time_zone(store: Store, installation: Installation) -> None:
    """Unless it was given, the time zone becomes the server's own, or else one that fits its clock."""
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


def uninstall(store: Store, release: Sequence[Operation]) -> None:
    """Each job is detached in a transaction of its own, so Agent's refusal of one leaves the others detached."""
    before = _attached_names(store)
    try:
        store.backend.uninstall(release)
    except UnreachableError:
        raise
    except JobguardError as error:
        if detached := sorted(before - _attached_names(store)):
            raise JobguardError(f"{error}\nThese jobs have been detached already: {', '.join(detached)}.") from None
        raise


def _attached_names(store: Store) -> set[str]:
    if store.backend.installed_version() is None:
        return set()
    return {each.job.name for each in store.snapshots(any_version=True)[1]}


def releasing(*, discard: bool) -> list[Operation]:
    """The first half of uninstalling. Without `discard` it refuses while the schema holds what exists nowhere else."""
    return [
        require_sysadmin("Uninstalling jobguard"),
        *(() if discard else admin.refuse_to_lose_data()),
        admin.require_all_removable(),
        When(admin.has_jobs_to_detach(), [admin.detach("*", "uninstall")]),
        refuse_if(admin.HAS_HEADERS, "Copied jobs still have the header. Run `jobguard install`, and uninstall again."),
        When(agent.has_job(SWEEP_JOB), [agent.delete_job(SWEEP_JOB)]),
    ]


def undoing() -> list[Operation]:
    """Takes back a first installation. The same script may have upgraded one that was in use, which this refuses."""
    message = "jobguard has attached jobs or history here, and this would remove both. Use `jobguard uninstall`."
    return [refuse_if(admin.has_been_used(), message), *releasing(discard=False)]


def _repointing(snapshots: Sequence[Snapshot], python: str) -> Iterator[Operation]:
    """A job keeps the server that its steps connect to. Version 1 recorded that nowhere but in the steps."""
    for snapshot in snapshots:
        job, recorded = snapshot.job, snapshot.enrolment.launcher if snapshot.enrolment else None
        steps = [step for step in job.steps if step.name in (CHECK, DRAIN, SWEEP_STEP)]
        written = {step: command for step in steps if (command := read_command(step.command))}
        earlier = recorded or next((command.launcher for command in written.values()), None)
        if earlier is None:
            continue
        launcher = earlier._replace(python=python)
        for step, command in written.items():
            if step.command != launcher.command(command.name):
                yield from agent.set_command(job.name, step.name, launcher.command(command.name))
        if snapshot.enrolment and launcher != recorded:
            yield admin.set_launcher(job.name, launcher)
    yield refuse_if(
        admin.has_header_with_another(quoted(python)),
        "Some attached jobs would go on starting another Python. Run `jobguard install` again, with --server.",
    )


def _sweep_job(command: str) -> Iterator[Operation]:
    exists = agent.has_job(SWEEP_JOB)
    description = "Keeps jobs guarded, applies jobguard policies between runs, wakes requests and delivers notices."
    yield When(exists, agent.set_command(SWEEP_JOB, SWEEP_STEP, command))
    yield When(
        Sql(f"NOT {exists.text}", exists.parameters),
        [
            agent.add_job(SWEEP_JOB, owner_login_name=admin.SA, description=description),
            agent.add_step(SWEEP_JOB, SWEEP_STEP, subsystem="CmdExec", command=command),
            agent.add_schedule(SWEEP_JOB, name=SWEEP_JOB, **_EVERY_MINUTE),
            agent.target_this_server(SWEEP_JOB),
        ],
    )


def _watching_the_sweep() -> Operation:
    """Gives the sweep job the step that tells of its failure. Version 1 had none, and swept every five minutes."""
    sweep, teller = (agent.step_id_of(SWEEP_JOB, name) for name in (SWEEP_STEP, SWEEP_FAILED_STEP))
    as_first_written = agent.own_schedule(SWEEP_JOB, name=SWEEP_JOB, **_EVERY_MINUTE | {"freq_subday_interval": 5})
    step = {"command": SWEEP_FAILED_COMMAND, "database_name": "msdb", "on_success_action": QUIT_FAILURE}
    return When(
        Sql(f"({sweep.text} IS NOT NULL AND {teller.text} IS NULL)", [*sweep.parameters, *teller.parameters]),
        [
            agent.add_step(SWEEP_JOB, SWEEP_FAILED_STEP, subsystem="TSQL", **step),
            When(
                agent.quits_on_failure(SWEEP_JOB, SWEEP_STEP),
                agent.update_step(SWEEP_JOB, SWEEP_STEP, on_fail_action=GO_TO, on_fail_step_id=teller),
            ),
            When(
                Sql(f"{as_first_written.text} IS NOT NULL", as_first_written.parameters),
                [agent.update_schedule(as_first_written, freq_subday_interval=1)],
            ),
        ],
    )
