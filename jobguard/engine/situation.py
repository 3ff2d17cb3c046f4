"""How one job stands, and what its policies say to that."""

from collections.abc import Sequence
from copy import copy
from datetime import datetime

from jobguard.engine import queueing
from jobguard.engine.facts import Facts, Record, moment
from jobguard.engine.ledger import CLOCK_SLACK, CaughtUp, catch_up
from jobguard.engine.opinions import Answer, Selected, ask
from jobguard.model.decision import PAUSE, Opinion
from jobguard.model.effects.skip import Skip
from jobguard.model.inspection import header_fault
from jobguard.model.snapshot import Enrolment, Snapshot


class Situation:
    """The facts about one job, ready to be put to its policies for any time."""

    def __init__(self, snapshot: Snapshot, caught: CaughtUp | None = None) -> None:
        self.snapshot, self.caught = snapshot, caught or catch_up(snapshot)
        self.state = self.caught.state
        self.enrolment = snapshot.enrolment or Enrolment()
        self.job = snapshot.as_configured()
        self.queue = queueing.once_settled(snapshot, self.caught.finished)
        self.header_fault = header_fault(snapshot)
        self._record, self._finished = Record.of(self.state), tuple(self.caught.finished)
        # One that is dated in the future would end every delay until then.
        resumed = self.enrolment.resumed
        self._resumed = resumed if resumed and resumed <= snapshot.server.now + CLOCK_SLACK else None

    def facts(self, selected: Selected, now: datetime, *, starting: bool) -> Facts:
        return Facts(
            job=self.job,
            now=now,
            zone=self.snapshot.server.zone,
            starting=starting,
            has_header=self.enrolment.header,
            run_once=self.enrolment.runs_once_at(now),
            record=self._record,
            finished=self._finished,
            resumed=self._resumed,
            queue=self.queue,
            since=moment(selected.copy.since) or now,
            memory=dict(self.state.memory.get(selected.memory_key, ())),
            gathered=selected.gathered,
        )

    def ask(self, policies: Sequence[Selected], now: datetime, *, starting: bool) -> list[Answer]:
        return [Answer(each, ask(each, self.facts(each, now, starting=starting))) for each in policies]

    def opinions(self, answers: Sequence[Answer], now: datetime) -> list[Opinion]:
        """Those of the policies, and that of a pause in force."""
        opinions = [each.opinion for each in answers]
        until, newer = self.enrolment.paused_until, self.enrolment.newer_pause_until
        if until and now < until:
            reason = self.enrolment.pause_reason or "paused"
            made_after_run_once = [Skip(reason, newer, firm=True)] if newer and now < newer else []
            opinions.append(Opinion(PAUSE, True, (Skip(reason, until), *made_after_run_once)))
        return opinions

    def with_record(self, record: Record) -> "Situation":
        """For asking about a start that is past."""
        earlier = copy(self)
        earlier._record, earlier._finished = record, ()
        return earlier

    def opinions_on_a_start(self, policies: Sequence[Selected], at: datetime) -> list[Opinion]:
        return self.opinions(self.ask(policies, at, starting=True), at)
