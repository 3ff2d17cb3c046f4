"""A kit for testing policies: real checks on an embedded Agent, with no server and no waiting."""

import os
import textwrap
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

from jobguard.client import Client, Request
from jobguard.client.links import SqliteLink
from jobguard.config.sources import from_document
from jobguard.embedded import jobs
from jobguard.embedded.agent import Agent, AgentRun, Cache, Flow
from jobguard.embedded.play import Play
from jobguard.embedded.scenario import Scenario, ScheduleTable
from jobguard.embedded.sqlite.backend import Sqlite
from jobguard.embedded.subsystems import Subsystems
from jobguard.engine.catalog import Catalog
from jobguard.engine.settings import Settings
from jobguard.model.decision import Verdict
from jobguard.model.durations import parse_duration
from jobguard.model.effects.base import Effect
from jobguard.model.errors import describe
from jobguard.model.header import CHECK
from jobguard.model.job import Job
from jobguard.model.times import instant, parse_moment, parse_zone
from jobguard.ondemand.drain import Drain, Drained
from jobguard.ondemand.inline import drain_inline
from jobguard.runtime.guard import Guard
from jobguard.runtime.visits import Log
from jobguard.setup.attach import Options, Planner
from jobguard.store.backend import Backend
from jobguard.store.requests import Length, StillOpenError
from jobguard.store.store import Store
from jobguard.sweep.run import sweep

__all__ = ["PluginCrashedError", "Sandbox", "Started", "play"]

Work = Literal["succeeded", "failed"]
When = str | datetime
_HOUR, _SECOND = timedelta(hours=1), timedelta(seconds=1)


class PluginCrashedError(Exception):
    """On a server this would be a guard error. Its cause is what the plugin raised."""


class Started(NamedTuple):
    """What came of one start."""

    result: str
    """`succeeded` or `failed` if the work ran, `running` while it is held, else `skipped` or `guard_error`."""
    verdict: str
    """`run`, `skip` or `error`."""
    policy: str | None
    reason: str
    until: datetime | None
    effects: list[Effect]
    """Everything that the policies returned."""
    notices: list[str]
    """The kinds of the notices that it wrote."""
    alerted: bool
    """Whether Agent's own failure alert went out."""

    @property
    def skipped(self) -> bool:
        return self.result == "skipped"


class _Answering(Store):
    """A store whose answers to `gather` a test can give."""

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self.answers: dict[str, list[dict[str, Any]]] = {}
        self.primaries: dict[str, bool] = {}

    def query(self, sql: str, *parameters: object) -> list[dict[str, Any]]:
        given = [rows for words, rows in self.answers.items() if words.lower() in sql.lower()]
        return given[-1] if given else super().query(sql, *parameters)

    def is_primary(self, database: str) -> bool:
        return self.primaries[database] if database in self.primaries else super().is_primary(database)


class Sandbox:
    """A server with policies, given as the text of a policy file. A time with no offset is the server's.

    Its clock is the real one, which freezegun can set, until `now` or `at` names a time.
    """

    def __init__(
        self,
        policies: str = "",
        *,
        now: When | None = None,
        timezone: str = "UTC",
        plugins: Iterable[type[Settings]] = (),
        agent_cache: Cache = "live",
        raises: bool = True,
        header: Literal["python", "sql"] = "python",
        server: str | None = None,
        on: tuple[Backend, Callable[[datetime], None]] | None = None,
    ) -> None:
        """`plugins` are classes that need not be installed, and `server` is the name that `servers` selects by.

        `on` is for jobguard's own tests.
        Unless it `raises`, a plugin that crashes is a guard error, as on a server.
        """
        self.zone = parse_zone(timezone)
        if on is None:
            embedded = Sqlite.new(self.zone.key)
            embedded.query("UPDATE server SET name = ?", server)
            on = embedded, embedded.set_clock
        self.store, self._set_clock = _Answering(on[0]), on[1]
        self._raises, self._options = raises, Options(header=True, sql_header=header == "sql")
        self._held: dict[str, tuple[AgentRun, Flow]] = {}
        self.guard = Guard(self.store, catalog=_catalog(plugins))
        self._real: datetime | None = datetime.now(UTC).replace(microsecond=0)
        self.agent = Agent(self.store, self._real, self.zone, self._set_clock, agent_cache)
        self.sweep_every = timedelta(days=3650)
        """How often a sweep is expected. Sweeps come only when a test asks, so by default none is ever missed."""
        self.started: list[str] = []
        """The jobs that the latest sweep started."""
        self._work = timedelta(), True
        self.subsystems = Subsystems(self.agent, self.guard, lambda job, step, start, lease: self._work)
        self._tick(now)
        self.set_policies(policies)

    @property
    def now(self) -> datetime:
        return self._tick(None)

    def set_policies(self, text: str) -> None:
        self.guard.inline = [from_document("policies", tomllib.loads(textwrap.dedent(text)))]
        self.guard.forget()
        jobs.prepare(self.guard, self.zone.key)

    def advance(self, length: str | timedelta) -> None:
        self._tick(self.now + parse_duration(length))

    def add_job(
        self,
        name: str,
        *,
        category: str | None = None,
        operator: str | None = "DBA",
        every: str = "1h",
        history: Sequence[Work] = (),
        attach: bool = True,
        **settings: object,
    ) -> Job:
        """A job whose `history` is one run an hour, up to an hour ago. `settings` go to `sp_add_job`.

        Its schedule is there for policies to see; only `start` starts the job.
        """
        now = self.now
        job = jobs.add_job(self.store, name, category, operator, **settings)
        self.guard.forget()
        jobs.add_work(self.guard, job)
        columns = ScheduleTable.model_validate({"every": every}).columns(now.astimezone(self.zone).date())
        jobs.add_schedule(self.store, name, f"{name} schedule", columns)
        self.agent.boot([job.job_id], self.subsystems)
        for hours, work in enumerate(history, -len(history)):
            self._run(name, work, now + hours * _HOUR, "10s")
        self._move_clock(now)
        if attach:
            self._raise(self._crashes_at_attach(name))
            jobs.attach_jobs(self.guard, [name], self._options)
        return self.job(name)

    def _crashes_at_attach(self, name: str) -> list[BaseException | None]:
        planner, snapshot = Planner(self.guard), self.store.snapshot(name)
        selection, answers = planner.policies(snapshot, self._options)
        failed = planner.timetable(snapshot, selection).failed if self._options.sql_header else ()
        return [*(each.opinion.crash for each in answers), *(each.crash for each in failed)]

    def job(self, name: str) -> Job:
        """The job as Agent has it now."""
        return self.store.snapshot(name).job

    def start(
        self,
        name: str,
        work: Work = "succeeded",
        *,
        at: When | None = None,
        takes: str = "10s",
        at_step: int | None = None,
    ) -> Started:
        """Start a job and run it to its end. `work` is how its work ends, if the header lets it begin."""
        before = len(self.notices())
        run = self._run(name, work, self._tick(at), takes, at_step)
        self._move_clock(max(self.agent.now, run.start + 5 * _SECOND))
        return self._started(run, before)

    def hold(self, name: str, work: Work = "succeeded", *, at: When | None = None) -> Started:
        """Start a job, and keep its work running until `finish` or until a sweep stops it."""
        before = len(self.notices())
        self._expect(work, "0s")
        flow = self.agent.begin_now(self.job(name).job_id, self._tick(at))
        run = self.agent.runs[-1]
        if next(flow, None) is not None:
            self._held[name] = run, flow
        return self._started(run, before)

    def finish(self, name: str, *, at: When | None = None) -> str:
        """End a run that is held. Returns its result, which is `stopped` if a sweep has ended it already."""
        if name not in self._held:
            raise ValueError(f"no run of {name!r} is held")
        run, flow = self._held.pop(name)
        self._tick(at)
        for wait in flow:
            self._move_clock(self.agent.now + wait)
        return run.result

    def client(self) -> Client:
        """For the application under test. Its `wait` runs the request's drain, since nothing else would."""
        backend = self.store.backend
        assert isinstance(backend, Sqlite)
        return _SandboxClient(self, SqliteLink(backend.session.connection, backend))

    def drain(self, name: str) -> Drained:
        """Run a job's due requests with their real workloads. The clock stands still meanwhile."""
        self._tick(None)
        return drain_inline(
            Drain(self.guard, self.guard.attached(name), clock=lambda: self.agent.now), self.store.backend
        )

    def answer(self, words: str, rows: Iterable[Mapping[str, Any]]) -> None:
        """Give these rows to every `outside.query` whose SQL has these words."""
        self.store.answers[words] = [dict(row) for row in rows]

    def set_primary(self, database: str, is_primary: bool) -> None:
        """Give `outside.is_primary` its answer."""
        self.store.primaries[database] = is_primary
        if isinstance(self.store.backend, Sqlite):  # A header in T-SQL asks the server itself.
            self.store.backend.query("REPLACE INTO databases (name, is_primary) VALUES (?, ?)", database, is_primary)

    def _started(self, run: AgentRun, notices_before: int) -> Started:
        self._raise([each.crash for each in run.decision.opinions] if run.decision else [])
        effects = [effect for opinion in run.decision.opinions for effect in opinion.effects] if run.decision else []
        if run.verdict:
            verdict = run.verdict
        elif CHECK in run.output:
            verdict = Verdict("error", run.output[CHECK])
        else:
            verdict = Verdict("run", "the job has no header")
        return Started(
            result=run.result if run.end else "running",
            verdict=verdict.action,
            policy=verdict.policy,
            reason=verdict.reason,
            until=verdict.until,
            effects=effects,
            notices=self.notices()[notices_before:],
            alerted=run.alerted,
        )

    def sweep(self, at: When | None = None, *, work: Work | Literal["held"] = "succeeded") -> list[str]:
        """Run a sweep, and return the kinds of the notices that it wrote.

        The jobs that it starts then run one after another, with `work` as their end, or are held.
        """
        self._tick(at)
        before, log = len(self.notices()), Log()
        sweep(self.guard, self.sweep_every, log)
        self._raise(log.crashes)
        notices = self.notices()[before:]
        self.agent.take_stop_requests()
        self.started = sorted(self.store.snapshot(job_id=each).job.name for each in self.agent.tables.start_requests())
        for name in self.started:
            if work == "held":
                self.hold(name)
            else:
                self.start(name, work)
        return notices

    def notices(self) -> list[str]:
        """The kinds of all the notices so far."""
        rows = self.store.backend.query("SELECT kind FROM jobguard.notices WHERE notifier IS NULL ORDER BY id")
        return [row["kind"] for row in rows]

    def _run(self, name: str, work: Work, at: datetime, takes: str, at_step: int | None = None) -> AgentRun:
        self._expect(work, takes)
        return self.agent.run_now(self.job(name).job_id, at, at_step)

    def _expect(self, work: Work, takes: str) -> None:
        if work not in ("succeeded", "failed"):
            raise ValueError(f"work is 'succeeded' or 'failed', not {work!r}")
        self._work = parse_duration(takes), work == "succeeded"

    def _raise(self, crashes: Sequence[BaseException | None]) -> None:
        if self._raises and (crash := next(filter(None, crashes), None)):
            raise PluginCrashedError(describe(crash)) from crash

    def _tick(self, at: When | None) -> datetime:
        real = datetime.now(UTC).replace(microsecond=0)
        if at is not None:
            self._real = None
            self._move_clock(instant(parse_moment(at, day_ends=False), self.zone))
        elif self._real is not None and abs(real - self._real) > 2 * _SECOND:
            self._real = real
            self._move_clock(real)
        return self.agent.now

    def _move_clock(self, now: datetime) -> None:
        self.agent.now = now
        self._set_clock(now)


class _SandboxClient(Client):
    def __init__(self, sandbox: Sandbox, link: SqliteLink) -> None:
        super().__init__(link)
        self._sandbox = sandbox

    def wait(self, request_id: int, timeout: Length | None = None) -> Request:
        request = self.request(request_id)
        if request.job and not request.finished_at and not self._link.has_uncommitted():
            self._sandbox.drain(request.job)
        try:
            return super().wait(request_id, timedelta())
        except StillOpenError:
            raise StillOpenError(
                f"Request {request_id} is still open after a drain. A sandbox's clock stands still, so if the "
                "request waits for a retry or a later time, call the sandbox's advance first."
            ) from None


def play(scenario: str | os.PathLike[str], *, plugins: Iterable[type[Settings]] = ()) -> dict[str, Any]:
    """Play a scenario, given as its text or its path. Returns what `jobguard simulate --json` prints."""
    if isinstance(scenario, str) and "\n" in scenario:
        loaded = Scenario("scenario", tomllib.loads(textwrap.dedent(scenario)))
    else:
        loaded = Scenario.load(os.fspath(scenario))
    return Play(loaded, catalog=_catalog(plugins)).to_the_end()


def _catalog(plugins: Iterable[type[Settings]]) -> Catalog:
    catalog = Catalog()
    catalog.add(plugins)
    return catalog
