"""How one job stands, and what its policies say to that."""

from collections.abc import Sequence
from copy import copy
from datetime import UTC, datetime

from jobguard.engine import queueing
from jobguard.engine.facts import Facts, Record, Starts, moment
from jobguard.engine.ledger import CLOCK_SLACK, CaughtUp, catch_up
from jobguard.engine.opinions import Answer, Selected, ask
from jobguard.engine.policy import keeps_hours
from jobguard.model.decision import PAUSE, Opinion
from jobguard.model.effects.skip import Skip
from jobguard.model.inspection import header_fault
from jobguard.model.run import OpenRun, Run
from jobguard.model.snapshot import Enrolment, Snapshot
from jobguard.model.state import LOST


class Situation:
    """The facts about one job, ready to be put to its policies for any time."""

    def __init__(self, snapshot: Snapshot, caught: CaughtUp | None = None, policies: Sequence[Selected] = ()) -> None:
        """`policies` are all of the job's, where one of them may ask about the others' hours."""
        self.snapshot, self.caught = snapshot, caught or catch_up(snapshot)
        self.state = self.caught.state
        self.enrolment = snapshot.enrolment or Enrolment()
        self.job = snapshot.as_configured()
        self.queue = queueing.once_settled(snapshot, self.caught.finished)
        self.header_fault = header_fault(snapshot)
        self._policies = policies
        self._checked_in_sql: dict[int | None, OpenRun] = {
            row.run_id: row for row in snapshot.open_runs if row.objections is not None
        }
        self.record, self._finished = Record.of(self.state), tuple(self.caught.finished)
        # One that is dated in the future would end every delay until then.
        resumed = self.enrolment.resumed
        self._resumed = resumed if resumed and resumed <= snapshot.server.now + CLOCK_SLACK else None

    def facts(self, selected: Selected, now: datetime, *, starting: bool) -> Facts:
        state, running_since = self.state, None if starting else self.job.running_since
        return Facts(
            job=self.job,
            now=now,
            zone=self.snapshot.server.zone,
            starting=starting,
            has_header=self.enrolment.header,
            run_once=self._was_let_in() if running_since else self.enrolment.runs_once_at(now),
            record=self.record,
            finished=() if running_since else self._finished,
            resumed=self._resumed,
            queue=self.queue,
            since=moment(selected.copy.since) or now,
            memory=dict(state.memory.get(selected.memory_key, ())),
            gathered=selected.gathered,
            running_since=running_since,
            paused_until=self.enrolment.paused_until or self.enrolment.pause_ended,
            protected=selected.protected,
            standby=bool(state.standby),
            active_since=moment(state.active_since),
            lost=self._starts(LOST) if state.lost else None,
            deferred=self._starts(selected.memory_key) if state.lost else None,
            others=selected.others,
            holders=self._holders(selected) if self.snapshot.server.places else (),
            skip_by_hours=self.skip_by_hours,
        )

    def skip_by_hours(self, start: datetime) -> Skip | None:
        windows = [each for each in self._policies if each.enforced and keeps_hours(each.policy)]
        skips = filter(None, (opinion.skip() for _, opinion in self.ask(windows, start, starting=True)))
        return max(skips, key=lambda skip: skip.end, default=None)

    @property
    def let_past(self) -> list[str]:
        """The policies, and the pause, that would have skipped the latest start but for `run-once`."""
        rows = self.snapshot.open_runs
        if rows and rows[-1].objections is not None:
            return [each.policy for each in rows[-1].objections if each.verdict == "skip" and rows[-1].verdict == "run"]
        return self.state.let_past or []

    def _was_let_in(self) -> bool:
        """Whether the run in hand would have been skipped but for `run-once`."""
        rows, since = self.snapshot.open_runs, self.job.running_since
        return bool(self.let_past and rows and since and abs(rows[-1].started - since) <= CLOCK_SLACK)

    def checked_in_sql(self, run: Run) -> OpenRun | None:
        """The run's ledger row, if a header in T-SQL judged its start."""
        return self._checked_in_sql.get(run.run_id)

    def _starts(self, key: str) -> Starts | None:
        times = self.state.lost.get(key)
        return Starts(*(datetime.fromtimestamp(each, UTC) for each in times)) if times else None

    def _holders(self, selected: Selected) -> list[str]:
        place = selected.place
        held = (
            each for each in self.snapshot.server.places if each.place == place and each.holder_id != self.job.job_id
        )
        return sorted(each.holder or "another job" for each in held)

    def ask(self, policies: Sequence[Selected], now: datetime, *, starting: bool) -> list[Answer]:
        return [Answer(each, ask(each, self.facts(each, now, starting=starting))) for each in policies]

    def opinions(self, answers: Sequence[Answer], now: datetime) -> list[Opinion]:
        """Those of the policies, and that of a pause in force."""
        opinions = [each.opinion for each in answers]
        until, newer = self.enrolment.paused_until, self.enrolment.newer_pause_until
        reason = self.enrolment.pause_reason or "paused"
        if until and self.is_protected:
            until, reason = self.enrolment.named_until, self.enrolment.named_reason or reason
        if until and now < until:
            made_after_run_once = [Skip(reason, newer, firm=True)] if newer and now < newer else []
            opinions.append(Opinion(PAUSE, True, (Skip(reason, until), *made_after_run_once)))
        return opinions

    @property
    def is_protected(self) -> bool:
        return any(each.copy.protects for each in self._policies)

    def with_record(self, record: Record) -> "Situation":
        """For asking about a start that is past."""
        earlier = copy(self)
        earlier.record, earlier._finished = record, ()
        return earlier

    def opinions_on_a_start(self, policies: Sequence[Selected], at: datetime) -> list[Opinion]:
        return self.opinions(self.ask(policies, at, starting=True), at)
