"""What is wrong with a job's guard or its policies, and which of that is news."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from jobguard.engine import queueing
from jobguard.engine.facts import moment
from jobguard.engine.opinions import Answer
from jobguard.engine.situation import Situation
from jobguard.model.changes import Notice
from jobguard.model.run import Run
from jobguard.model.state import State
from jobguard.model.times import is_a_day_from, show


class Faults(NamedTuple):
    found: tuple[str, ...]
    due: tuple[Notice, ...]
    mended: tuple[str, ...]


def rewiring(situation: Situation) -> str | None:
    fault = situation.header_fault
    return fault and f"The steps were rewired: {fault.text}. {fault.cure(situation.job.name)}"


def rewired(situation: Situation, notify: str | None, *, starting: bool) -> list[Notice]:
    """A sweep says nothing of a header that it will put back."""
    fault = situation.header_fault
    if fault is None or (fault.kind == "broken" and not starting):
        return []
    return [Notice("rewired", rewiring(situation) or "", notify)]


def policy_faults(problems: Sequence[str], answers: Sequence[Answer], notify: str | None) -> list[Notice]:
    failures = [f"Policy '{opinion.policy}': {opinion.fault}" for _, opinion in answers if opinion.fault]
    return [Notice("policy_error", text, notify, shared=True) for text in (*problems, *failures)]


def lasting_faults(
    situation: Situation, problems: Sequence[str], answers: Sequence[Answer], notify: str | None, *, starting: bool
) -> list[Notice]:
    """`problems` are those of the policies' sources."""
    faults = [*policy_faults(problems, answers, notify), *rewired(situation, notify, starting=starting)]
    snapshot, policies = situation.snapshot, [each.selected for each in answers]
    stranded = queueing.why_stranded(snapshot, situation.queue, policies, snapshot.server.now - queueing.STRANDED_AFTER)
    return faults + [Notice("stranded", text, notify) for text in stranded]


def note_faults(state: State, faults: Sequence[Notice], now: datetime, *, starting: bool) -> Faults:
    """Record in the state what a check or a sweep has found."""
    known = dict.fromkeys([*state.check_faults, *state.sweep_faults])
    found = [each.text for each in faults]
    if starting:
        state.check_faults = found
        state.sweep_faults = [each for each in state.sweep_faults if each in found]
    else:
        # A sweep may read files that the check cannot, so it speaks only for the faults that it has met itself.
        state.check_faults = [each for each in state.check_faults if each in found or each not in state.sweep_faults]
        state.sweep_faults = found
    lasting = {*state.check_faults, *state.sweep_faults}
    due = tuple(_due(state, faults, known, now))
    state.told = {text: when for text, when in state.told.items() if text in lasting}
    return Faults(tuple(found), due, mended=tuple(each for each in known if each not in lasting))


def note_some_faults(state: State, faults: Sequence[Notice], now: datetime) -> tuple[Notice, ...]:
    """For a sweep that has looked for only some faults, and so cannot say that any has ended."""
    known = [*state.check_faults, *state.sweep_faults]
    state.sweep_faults += [each.text for each in faults if each.text not in state.sweep_faults]
    return tuple(_due(state, faults, known, now))


def _due(state: State, faults: Sequence[Notice], known: Collection[str], now: datetime) -> Iterator[Notice]:
    """A lasting fault is told as it starts, and again each day."""
    for fault in faults:
        last_told = moment(state.told.setdefault(fault.text, now.timestamp()))
        if fault.text not in known or is_a_day_from(last_told, now):
            state.told[fault.text] = now.timestamp()
            yield fault._replace(again=fault.text in known)


def missed_alert(run: Run, situation: Situation, notify: str | None) -> Notice:
    started = show(run.started, situation.snapshot.server.zone)
    failed = "may have failed (there is no record of how it ended)" if run.result == "unknown" else "failed"
    return Notice(
        "missed_alert",
        f"The run that started at {started} {failed} while the job's failure alerts were still muted.",
        notify,
    )
