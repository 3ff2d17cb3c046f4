"""What proposed policies would have done to the runs that a server remembers. Nothing is changed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from jobguard.engine import lost
from jobguard.engine.ledger import CaughtUp, count_run
from jobguard.engine.opinions import Answer, Selected, Selection, remember, with_protection
from jobguard.engine.policy import Policy
from jobguard.engine.situation import Situation
from jobguard.engine.verdict import verdict_of
from jobguard.engine.watch import ask_about_the_run, watches
from jobguard.engine.workload import QueuePolicy
from jobguard.model.decision import Verdict
from jobguard.model.effects.base import Replayed
from jobguard.model.errors import JobguardError
from jobguard.model.run import Run
from jobguard.model.snapshot import HeldPlace, Server, Snapshot
from jobguard.model.state import FAILURES_KEPT, State
from jobguard.reports.past import Past, pasts_of
from jobguard.runtime.guard import Guard


class Skipped(NamedTuple):
    start: datetime
    result: str
    """What the run really came to."""
    policy: str | None
    made_up: datetime | None = None
    """When the sweep would have started the job instead."""


class JobReplay(NamedTuple):
    job: str
    history_from: datetime | None
    runs: int
    skipped: list[Skipped]
    alerts_saved: int
    notices: dict[str, int]
    disabled_at: datetime | None
    deleted_at: datetime | None
    stopped: list[datetime]
    """The starts of the runs that would have been stopped."""


class Replay(NamedTuple):
    history_from: datetime | None
    jobs: list[JobReplay]
    not_replayed: list[str]
    """Policies that depend on facts that history does not keep."""


def replay(guard: Guard) -> tuple[Server, Replay]:
    """Policy files if the guard has a path, else the table's rows. `observe` is replayed as `enforce`."""
    server, snapshots = guard.store.snapshots(every_job=True, whole_history=True)
    library = guard.library(server._replace(policy_rows=(), window_rows=()) if guard.path else server)
    if problems := library.problems():
        raise JobguardError("\n".join(problems))
    pasts, policies_of, left_out = pasts_of(guard.store, snapshots), {}, set()
    groups: dict[str, list[Past]] = defaultdict(list)
    for snapshot in snapshots:
        selected = library.select(snapshot.job).policies
        left_out |= {each.name for each in selected if not _replayable(each)}
        policies = with_protection(Selection(tuple(_enforced(each) for each in selected if _replayable(each)))).policies
        policies_of[snapshot.job.job_id] = policies
        for each in policies:
            groups[each.place] += [pasts[snapshot.job.job_id]] if each.policy and each.policy.takes_places else []
    by_name = {past.job.name.lower(): past for past in pasts.values()}
    jobs = [
        _JobReplay(server, pasts[job_id], policies, by_name, groups).result()
        for job_id, policies in policies_of.items()
        if policies
    ]
    if not jobs and not left_out:
        raise JobguardError("No policy selects any job. Check --policies.")
    return server, Replay(min(filter(None, (each.history_from for each in jobs)), default=None), jobs, sorted(left_out))


def _replayable(selected: Selected) -> bool:
    policy = selected.policy
    return policy is not None and type(policy).gather is Policy.gather and not isinstance(policy, QueuePolicy)


def _enforced(selected: Selected) -> Selected:
    return selected._replace(copy=selected.copy._replace(definition=selected.copy.definition | {"mode": "enforce"}))


class _JobReplay:
    """The other jobs are taken to have run as they really did."""

    def __init__(
        self,
        server: Server,
        real: Past,
        policies: Sequence[Selected],
        by_name: Mapping[str, Past],
        groups: Mapping[str, Sequence[Past]],
    ) -> None:
        since = real.runs[0].started.timestamp() if real.runs else None
        self._policies = [each._replace(copy=each.copy._replace(since=since)) for each in policies]
        self._server, self._real, self._job = server, real, real.job._replace(enabled=True)
        names = [name for each in policies for name in each.copy.others]
        if unknown := [name for name in names if name.lower() not in by_name]:
            raise JobguardError(f"A policy of '{real.job.name}' names the job '{unknown[0]}', which does not exist.")
        self._others = {name: by_name[name.lower()] for name in names}
        self._rivals = [(each.place, past) for each in policies for past in groups[each.place] if past is not real]
        self._state, self._past = State(), Replayed()
        self._finished: list[Run] = []
        self._stopped: list[datetime] = []

    def result(self) -> JobReplay:
        runs, past, skipped = self._real.runs, self._past, []
        saved, ended_at = 0, None
        for run, following in zip(runs, [*(each.started for each in runs[1:]), self._server.now], strict=False):
            past.muted = False
            verdict = (
                Verdict("skip", policy=past.deleted_by or past.disabled_by) if ended_at else self._judge(run.started)
            )
            ended_at = ended_at or (run.started if past.deleted_by or past.disabled_by else None)
            start = run.started
            if verdict.action == "skip":
                made_up = None if ended_at else self._make_up(run.started, verdict, following)
                skipped.append(Skipped(run.started, run.result, verdict.policy, made_up))
                start = made_up or start
            worked = verdict.action != "skip" or skipped[-1].made_up is not None
            if run.result == "failed" and self._job.alerts_on_failure and (past.muted or not worked):
                saved += 1
            if worked:
                self._work(run._replace(started=start, ended=start + (run.ended - run.started)))
        if not ended_at:
            self._sweep_now()
        return JobReplay(
            job=self._job.name,
            history_from=runs[0].started if runs else None,
            runs=len(runs),
            skipped=skipped,
            alerts_saved=saved,
            notices=dict(past.notices),
            disabled_at=ended_at if past.disabled_by else None,
            deleted_at=ended_at if past.deleted_by else None,
            stopped=self._stopped,
        )

    def _judge(self, start: datetime) -> Verdict:
        situation, policies = self._as_at(start)
        answers = situation.ask(policies, start, starting=True)
        self._take_in(answers)
        self._finished, opinions = [], [each.opinion for each in answers]
        verdict = verdict_of(opinions, run_once=False)
        lost.note_start(situation, answers, opinions, verdict, start)
        return verdict

    def _make_up(self, start: datetime, skip: Verdict, next_start: datetime) -> datetime | None:
        """Tried as the skip ends, and as each run ends of a job that it may be waiting for."""
        if not self._state.lost:
            return None
        related = [*self._others.values(), *(past for _, past in self._rivals)]
        chances = {end for past in related for end in past.ends_between(start, next_start)}
        for at in sorted(chances | ({skip.until} if skip.until and skip.until < next_start else set())):
            situation, policies = self._as_at(at)
            self._past.is_started = False
            self._take_in(situation.ask([each for each in policies if _makes_up(each)], at, starting=False), some=True)
            if self._past.is_started and verdict_of(situation.opinions_on_a_start(policies, at), False).action == "run":
                self._judge(at)
                return at
        return None

    def _sweep_now(self) -> None:
        """For the work that has not happened since the last run."""
        situation, policies = self._as_at(self._server.now)
        watchers = [each for each in policies if watches(each) or _makes_up(each)]
        self._take_in(situation.ask(watchers, self._server.now, starting=False), some=True)

    def _work(self, run: Run) -> None:
        if any(map(watches, self._policies)):
            self._past.stop_is_failure = None
            self._take_in(ask_about_the_run(*self._as_at(run.ended, running_since=run.started)), some=True)
        if self._past.stop_is_failure is not None:
            run = run._replace(result="stopped", stop_is_failure=self._past.stop_is_failure)
            self._stopped.append(run.started)
        del self._state.failures[:-FAILURES_KEPT]
        count_run(self._state, run)
        self._finished = [run]

    def _as_at(self, at: datetime, running_since: datetime | None = None) -> tuple[Situation, list[Selected]]:
        places = tuple(
            HeldPlace(place, past.job.job_id, past.job.name, is_running=True)
            for place, past in self._rivals
            if (run := past.running_at(at)) and (run.started, past.job.name) < (at, self._job.name)
        )
        policies = self._policies
        if self._others:
            policies = [
                each._replace(others={name: self._others[name].standing(at) for name in each.copy.others})
                for each in policies
            ]
        snapshot = Snapshot(
            self._server._replace(now=at, places=places), self._job._replace(running_since=running_since)
        )
        return Situation(snapshot, CaughtUp(self._state, self._finished, [], 0), policies), policies

    def _take_in(self, answers: Sequence[Answer], *, some: bool = False) -> None:
        for _, opinion in answers:
            for effect in opinion.effects:
                effect.replay(self._past, opinion.policy)
        remember(self._state, answers, keep_the_rest=some)


def _makes_up(selected: Selected) -> bool:
    return selected.policy is not None and selected.policy.makes_up_starts
