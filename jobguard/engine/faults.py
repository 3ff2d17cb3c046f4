"""What is wrong with a job's guard or its policies, and which of that is news."""

from collections.abc import Sequence
from typing import NamedTuple

from jobguard.engine import queueing
from jobguard.engine.opinions import Answer
from jobguard.engine.situation import Situation
from jobguard.model import header
from jobguard.model.changes import Notice
from jobguard.model.run import Run
from jobguard.model.state import State
from jobguard.model.times import show


class Faults(NamedTuple):
    found: tuple[str, ...]
    new: tuple[Notice, ...]
    mended: tuple[str, ...]


def rewiring(situation: Situation) -> str | None:
    job, enrolment = situation.snapshot.job, situation.enrolment
    how = header.rewired(job, enrolment.start_step) if enrolment.header and job.steps else None
    return how and f"The steps were rewired: {how}. Run `jobguard attach` on the job again."


def lasting_faults(
    situation: Situation, problems: Sequence[str], answers: Sequence[Answer], notify: str | None
) -> list[Notice]:
    """`problems` are those of the policies' sources."""
    failures = [f"Policy '{opinion.policy}': {opinion.fault}" for _, opinion in answers if opinion.fault]
    faults = [Notice("policy_error", text, notify, shared=True) for text in (*problems, *failures)]
    if rewired := rewiring(situation):
        faults.append(Notice("rewired", rewired, notify))
    if queueing.is_stranded(situation.queue, [each.selected for each in answers]):
        faults.append(Notice("stranded", queueing.STRANDED, notify))
    return faults


def note_faults(state: State, faults: Sequence[Notice], *, starting: bool) -> Faults:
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
    return Faults(
        found=tuple(found),
        new=tuple(each for each in faults if each.text not in known),
        mended=tuple(each for each in known if each not in lasting),
    )


def missed_alert(run: Run, situation: Situation, notify: str | None) -> Notice:
    started = show(run.started, situation.snapshot.server.zone)
    failed = "may have failed (its outcome is lost)" if run.result == "unknown" else "failed"
    return Notice("missed_alert", f"The run that started at {started} {failed} while alerts were still off.", notify)
