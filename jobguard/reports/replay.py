"""What proposed policies would have done to the runs that a server remembers. Nothing is changed."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple, cast

from jobguard.engine.ledger import CaughtUp, catch_up, count_run
from jobguard.engine.opinions import Answer, Selected, remember
from jobguard.engine.policy import Policy
from jobguard.engine.situation import Situation
from jobguard.engine.verdict import verdict_of
from jobguard.engine.workload import QueuePolicy
from jobguard.model.effects.base import Replayed
from jobguard.model.errors import JobguardError
from jobguard.model.run import Result, Run
from jobguard.model.snapshot import Server, Snapshot
from jobguard.model.state import FAILURES_KEPT, State
from jobguard.runtime.guard import Guard

_WORK = ("succeeded", "failed")
_MOST_LEDGER_ROWS = 1_000_000


class Skipped(NamedTuple):
    start: datetime
    result: str
    """What the run really came to."""
    policy: str | None


class JobReplay(NamedTuple):
    job: str
    history_from: datetime | None
    runs: int
    skipped: list[Skipped]
    alerts_saved: int
    notices: dict[str, int]
    disabled_at: datetime | None
    deleted_at: datetime | None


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
    ledger: dict[str, dict[datetime, Run]] = defaultdict(dict)
    for row in guard.store.runs(None, _MOST_LEDGER_ROWS)[0]:
        if row.ended_at:
            ledger[row.job_id][row.started_at] = Run(row.started_at, row.ended_at, cast(Result, row.result))
    jobs, left_out = [], set()
    for snapshot in snapshots:
        selected = library.select(snapshot.job).policies
        left_out |= {each.name for each in selected if not _replayable(each)}
        if policies := [_enforced(each) for each in selected if _replayable(each)]:
            known = {run.started: run for run in catch_up(snapshot._replace(enrolment=None)).finished}
            runs = sorted(run for run in (known | ledger[snapshot.job.job_id]).values() if run.result in _WORK)
            jobs.append(_replay_job(snapshot, policies, runs))
    if not jobs and not left_out:
        raise JobguardError("No policy selects any job. Check --policies.")
    return server, Replay(min(filter(None, (each.history_from for each in jobs)), default=None), jobs, sorted(left_out))


def _replayable(selected: Selected) -> bool:
    policy = selected.policy
    return policy is not None and type(policy).gather is Policy.gather and not isinstance(policy, QueuePolicy)


def _enforced(selected: Selected) -> Selected:
    return selected._replace(copy=selected.copy._replace(definition=selected.copy.definition | {"mode": "enforce"}))


def _replay_job(real: Snapshot, policies: list[Selected], runs: list[Run]) -> JobReplay:
    since = runs[0].started.timestamp() if runs else None
    policies = [each._replace(copy=each.copy._replace(since=since)) for each in policies]
    job, state = real.as_configured()._replace(enabled=True), State()
    snapshot = Snapshot(real.server, job)
    finished: list[Run] = []
    skipped: list[Skipped] = []
    past, saved, stopped_at = Replayed(), 0, None
    for run in runs:
        past.muted, held_by = False, past.deleted_by or past.disabled_by
        if stopped_at is None:
            answers = Situation(snapshot, CaughtUp(state, finished, [], 0)).ask(policies, run.started, starting=True)
            finished, held_by = [], _replay_start(past, answers)
            remember(state, answers)
            stopped_at = run.started if past.deleted_by or past.disabled_by else None
        if held_by:
            skipped.append(Skipped(run.started, run.result, held_by))
        else:
            del state.failures[:-FAILURES_KEPT]
            count_run(state, run)
            finished = [run]
        if run.result == "failed" and job.alerts_on_failure and (past.muted or held_by):
            saved += 1
    return JobReplay(
        job=job.name,
        history_from=runs[0].started if runs else None,
        runs=len(runs),
        skipped=skipped,
        alerts_saved=saved,
        notices=dict(past.notices),
        disabled_at=stopped_at if past.disabled_by else None,
        deleted_at=stopped_at if past.deleted_by else None,
    )


def _replay_start(past: Replayed, answers: list[Answer]) -> str | None:
    """Returns the policy that would have skipped it."""
    opinions = [each.opinion for each in answers]
    for opinion in opinions:
        for effect in opinion.effects:
            effect.replay(past, opinion.policy)
    verdict = verdict_of(opinions, run_once=False)
    return verdict.policy if verdict.action == "skip" else None
