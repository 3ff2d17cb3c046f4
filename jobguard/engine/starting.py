"""Which of the jobs that policies want started a sweep does start."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import timedelta

from jobguard.engine.facts import moment
from jobguard.engine.lost import START_TAKES
from jobguard.engine.merging import merge
from jobguard.engine.opinions import Selected
from jobguard.engine.situation import Situation
from jobguard.engine.verdict import verdict_of
from jobguard.model.changes import StartWish
from jobguard.model.decision import Decision
from jobguard.model.effects.base import Plan
from jobguard.model.settings import ENABLED
from jobguard.model.snapshot import Server

MOST_STARTS = 5
"""By one sweep, so that a reboot does not launch every make-up together."""
_ABOUT_TO_START = timedelta(seconds=30)


def start_to_make(situation: Situation, policies: Sequence[Selected], plan: Plan) -> StartWish | None:
    """The start that policies want, if a check would now let it run and no other start is on its way."""
    if not plan.starts:
        return None
    job, server = situation.snapshot.job, situation.snapshot.server
    if not job.enabled or ENABLED in plan.wants or plan.job_goes or situation.header_fault:
        return None
    # A guard that was broken at the last start may work by now, and gets one start to show it.
    broken_since, last_made = situation.enrolment.incident_since, moment(situation.state.last_made_start)
    if broken_since and last_made and last_made >= broken_since - START_TAKES:
        return None
    asked, scheduled = moment(situation.state.start_asked), job.next_start(server.now, server.zone)
    if (asked and abs(server.now - asked) < START_TAKES) or (scheduled and scheduled - server.now < _ABOUT_TO_START):
        return None
    answers = situation.ask(policies, server.now, starting=True)
    verdict = verdict_of(situation.opinions(answers, server.now), run_once=False)
    if verdict.action != "run":
        return None
    places = merge(situation, answers, verdict, server.now, starting=True).places
    return min(plan.starts, key=lambda each: each.since)._replace(places=tuple(places))


class Starter:
    """One serves a whole sweep."""

    def __init__(self) -> None:
        self._left = MOST_STARTS

    def choose(self, decisions: Iterable[Decision], server: Server) -> set[str]:
        """The ids of the jobs to start, the longest waiting first. Each one's state records the intent."""
        wishes = sorted(((each.to_start, each) for each in decisions if each.to_start), key=lambda each: each[0].since)
        taken, chosen = Counter(each.place for each in server.places), set()
        for wish, decision in wishes:
            if self._left and not any(each.most and taken[each.name] >= each.most for each in wish.places):
                self._left -= 1
                taken.update(each.name for each in wish.places)
                chosen.add(decision.job_id)
                decision.state.start_asked, decision.state.start_reason = server.now.timestamp(), wish.reason
        return chosen
