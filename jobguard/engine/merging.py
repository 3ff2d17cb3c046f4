"""Merges what a job's policies ask for into one plan, and says what the observing ones would have done."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from jobguard.engine.opinions import Answer
from jobguard.engine.situation import Situation
from jobguard.model.changes import Place
from jobguard.model.decision import Verdict
from jobguard.model.effects.base import Plan
from jobguard.model.effects.skip import Skip
from jobguard.model.snapshot import Snapshot


def merge(situation: Situation, answers: Sequence[Answer], verdict: Verdict, now: datetime, *, starting: bool) -> Plan:
    plan = Plan(
        situation.snapshot,
        situation.job,
        situation.queue,
        asked=[effect for _, opinion in answers if opinion.enforced for effect in opinion.effects],
        starting=starting,
        runs=starting and verdict.action == "run",
        held=verdict.action == "skip" and not situation.enrolment.runs_once_at(now),
        guard_is_broken=verdict.action == "error" or (not starting and situation.enrolment.incident_since is not None),
    )
    for selected, opinion in answers:
        for effect in opinion.effects:
            (effect.merge if opinion.enforced else effect.observe)(plan, selected.asker)
    return plan


def place_changes(snapshot: Snapshot, wanted: Sequence[Place]) -> tuple[Place, ...] | None:
    """None if the run in hand has just those places already."""
    held = {(each.place, each.is_running) for each in snapshot.server.places if each.holder_id == snapshot.job.job_id}
    return None if held == {(each.name, True) for each in wanted} else tuple(wanted)


def whatever_the_limit(places: Sequence[Place]) -> list[Place]:
    return [each._replace(most=None) for each in places]


def observations(answers: Sequence[Answer], *, starting: bool) -> Iterator[str]:
    """A sentence for each observing policy."""
    for policy, phrases in observed_phrases(answers, starting=starting):
        yield f"'{policy}' would {', '.join(phrases)}"


def observed_phrases(answers: Sequence[Answer], *, starting: bool) -> Iterator[tuple[str, list[str]]]:
    for selected, opinion in answers:
        if opinion.enforced:
            continue
        phrases = [each.describe() for each in opinion.effects if starting or not isinstance(each, Skip)]
        if selected.policy and selected.policy.protects and any(map(_would_give_way, answers)):
            phrases.append("protect the job")
        if said := list(filter(None, phrases)):
            yield opinion.policy, said


def _would_give_way(answer: Answer) -> bool:
    selected, opinion = answer
    return bool(selected.policy and selected.policy.gives_way and not selected.names_job and opinion.skip())
