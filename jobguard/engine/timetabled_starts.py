"""What a Python check would have noted at a start, caught up by the sweep for a header in T-SQL."""

from collections.abc import Iterator, Sequence

from jobguard.engine import lost
from jobguard.engine.opinions import Selected, remember
from jobguard.engine.situation import Situation
from jobguard.model.changes import Notice
from jobguard.model.effects.notify import Notify
from jobguard.model.run import Run


def tell_of_skips(situation: Situation, policies: Sequence[Selected], notify: str | None) -> Iterator[Notice]:
    """The policies that skipped the latest start are asked about it, for what they would have sent and remembered."""
    last = situation.caught.finished[-1] if situation.caught.finished else None
    row = situation.checked_in_sql(last) if last and last.result == "skipped" else None
    if row is None:
        return
    objectors = {each.policy for each in row.objections or ()}
    asked = [each for each in policies if each.name in objectors and each.policy and each.policy.answers_ahead()]
    answers = situation.with_record(situation.record).ask(asked, row.started, starting=True)
    remember(situation.state, answers, keep_the_rest=True)
    yield from lost.starved(situation, answers, row.started, notify)
    for selected, opinion in answers:
        for effect in opinion.effects if opinion.enforced else ():
            if isinstance(effect, Notify):
                yield selected.asker.notice(effect.kind, effect.text)


def with_would_be_skips(situation: Situation, finished: Sequence[Run]) -> list[Run]:
    """Each run gets what the observing policies made of its start. Only their skips are in the timetable."""

    def observed(run: Run) -> Run:
        row = situation.checked_in_sql(run)
        if row is None:
            return run
        skips = [
            f"'{each.policy}' would skip ({each.reason})" for each in row.objections or () if each.verdict == "observe"
        ]
        return run._replace(
            observed="; ".join(filter(None, [*skips, run.observed or situation.state.observed])) or None
        )

    return list(map(observed, finished))
