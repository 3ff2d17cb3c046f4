"""Whether a job is still guarded, and what to say when it is not."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from jobguard.engine.facts import Record, moment
from jobguard.engine.opinions import Selected, Selection
from jobguard.engine.situation import Situation
from jobguard.engine.verdict import verdict_of
from jobguard.engine.workload import QueuePolicy
from jobguard.model.changes import Notice
from jobguard.model.decision import PAUSE
from jobguard.model.inspection import command_for, header_fault
from jobguard.model.run import Run
from jobguard.model.snapshot import Snapshot
from jobguard.model.state import State
from jobguard.model.times import show

SETTLES_AFTER = timedelta(minutes=2)
"""A job that has been left unchanged for so long is not in the middle of a deployment."""
PATIENCE = timedelta(minutes=10)
CHECK_TAKES = timedelta(minutes=1)
_ARRIVALS = {
    "recreated": "The job was dropped and recreated. It keeps its policies, any pause, its failure count and history.",
    "new owner": "The job was recreated with a different owner. It keeps any pause, its failure count and history.",
    "copy": "The job was created with a copy of jobguard's steps in it, so jobguard has attached it.",
}


def is_settled(snapshot: Snapshot) -> bool:
    """A change that is dated well ahead was made before the clock was put back."""
    return abs(snapshot.server.now - snapshot.job.modified) >= SETTLES_AFTER


def why_unjudged(snapshot: Snapshot, selection: Selection) -> str | None:
    """A copy has no last good copy of its policies to fall back on."""
    enrolment = snapshot.enrolment
    if enrolment and enrolment.arrived in ("copy", "new owner") and not enrolment.policies and selection.why_unknown:
        return f"The job is new to this server, and cannot be judged: {selection.why_unknown}"
    return None


def arrival_text(arrived: str | None, policies: Sequence[str]) -> str:
    applying = f"Its policies: {', '.join(policies)}." if policies else "No policy selects it."
    return f"{_ARRIVALS[arrived]} {applying}" if arrived else applying


def welcome(situation: Situation, state: State, selection: Selection, notify: str | None) -> Iterator[Notice]:
    """For a recreated or copied job whose header needs no putting back."""
    arrived, fault, job_id = situation.enrolment.arrived, situation.header_fault, situation.job.job_id
    is_guarded = not (fault and fault.kind == "broken") and not why_unjudged(situation.snapshot, selection)
    if arrived and is_guarded and state.welcomed != job_id:
        state.welcomed = job_id
        yield Notice("attached", arrival_text(arrived, [each.name for each in selection.policies]), notify)


def still_unguarded(situation: Situation, state: State, obstacle: str | None, notify: str | None) -> Iterator[Notice]:
    """`obstacle` is why the sweep has not put the job's guard right, if that needs doing."""
    job, now = situation.snapshot.job, situation.snapshot.server.now
    if obstacle is None:
        state.unguarded_since = state.told_unguarded = None
        return
    since = min(moment(state.unguarded_since) or job.modified, now)
    state.unguarded_since = since.timestamp()
    if now - since >= PATIENCE and not state.told_unguarded:
        state.told_unguarded = True
        fault = situation.header_fault
        what = f"The job is not guarded: {fault.text}" if fault else "The job is new here, or has been recreated"
        cure = f"Once that is resolved, the sweep will attach it, or you can run {command_for('attach', job.name)}."
        yield Notice("unguarded", f"{what}. The sweep has not been able to attach it. {obstacle} {cure}", notify)


def mark_bypasses(situation: Situation, policies: Sequence[Selected]) -> list[Run]:
    """The finished runs, with those marked that went round the header when they would have been skipped."""
    finished, unchecked = situation.caught.finished, situation.caught.unchecked
    if not (unchecked and situation.enrolment.header):
        return finished
    return [
        run._replace(bypassed=_why_skipped(situation, policies, run.started, unchecked[run]))
        if run in unchecked
        else run
        for run in finished
    ]


def runs_unchecked(snapshot: Snapshot) -> bool:
    """Whether the run in hand has had time for a check, and has had none. Agent can keep a CmdExec step waiting."""
    since, enrolment = snapshot.job.running_since, snapshot.enrolment
    if since is None or enrolment is None or not enrolment.header:
        return False
    was_checked = any(row.started >= since - CHECK_TAKES for row in snapshot.open_runs)
    return not was_checked and snapshot.server.now - since >= (CHECK_TAKES if header_fault(snapshot) else PATIENCE)


def bypass_in_hand(situation: Situation, policies: Sequence[Selected]) -> list[Run]:
    since = situation.snapshot.job.running_since
    if since is None or not runs_unchecked(situation.snapshot):
        return []
    why = _why_skipped(situation, policies, since, Record.of(situation.state))
    return [Run(since, since, "unknown", bypassed=why)]


def tell_of_bypasses(situation: Situation, state: State, runs: Sequence[Run], notify: str | None) -> Iterator[Notice]:
    """Each run is told once. While the header is at fault every run goes round it, so then only the first is told."""
    told, is_sound = moment(state.told_bypassed), situation.header_fault is None
    news = [run for run in runs if run.bypassed and not (told and abs(run.started - told) < CHECK_TAKES)]
    if news and (is_sound or told is None):
        state.told_bypassed = news[-1].started.timestamp()
        started = show(news[0].started, situation.snapshot.server.zone)
        more = f" So did {len(news) - 1:,} more, which `jobguard history` marks." if news[1:] else ""
        yield Notice("bypassed", f"The run that started at {started} {news[0].bypassed}.{more}", notify)
    if is_sound and situation.snapshot.job.running_since is None:
        state.told_bypassed = None


def _why_skipped(situation: Situation, policies: Sequence[Selected], start: datetime, record: Record) -> str | None:
    """Only what was in force at that start has a say. How the queue or other jobs stood then is not known."""
    in_force = [
        each
        for each in policies
        if each.copy.since and each.copy.since <= start.timestamp() and not isinstance(each.policy, QueuePolicy)
    ]
    opinions = situation.with_record(record).opinions_on_a_start(in_force, start)
    opinions = [each for each in opinions if not ((skip := each.skip()) and skip.deferred)]
    paused_at = situation.enrolment.paused_at
    if not (paused_at and paused_at <= start):
        opinions = [each for each in opinions if each.policy != PAUSE]
    verdict = verdict_of(opinions, situation.enrolment.runs_once_at(start))
    if verdict.action != "skip":
        return None
    who = "a pause" if verdict.policy == PAUSE else f"the policy '{verdict.policy}'"
    return f"bypassed jobguard's check, though {who} would have skipped it: {verdict.reason}"
