"""`watch`: what a sweep should do about a job that is running, or is still being deployed."""

from collections.abc import Sequence

from jobguard.engine import guarding
from jobguard.engine.faults import note_some_faults, policy_faults, rewired
from jobguard.engine.ledger import CLOCK_SLACK
from jobguard.engine.merging import merge, observed_phrases, place_changes, whatever_the_limit
from jobguard.engine.opinions import Answer, Selected, Selection, notify_of, remember
from jobguard.engine.situation import Situation
from jobguard.model.decision import Decision, Verdict
from jobguard.model.run import Run
from jobguard.model.snapshot import Snapshot
from jobguard.model.state import State

_MOST_OBSERVATIONS = 5


def watches(selected: Selected) -> bool:
    return selected.policy is not None and selected.policy.watches_runs


def watch(snapshot: Snapshot, selection: Selection, obstacle: str | None = None) -> Decision:
    """It changes nothing in the job, and leaves finished runs to the next decision that asks every policy."""
    situation, notify = Situation(snapshot, policies=selection.policies), notify_of(selection.policies)
    state, now, since = State.read(situation.enrolment.state), snapshot.server.now, snapshot.job.running_since
    answers = ask_about_the_run(situation, selection.policies)
    plan = merge(situation, answers, Verdict("run"), now, starting=False)
    faults = [*policy_faults(selection.problems, answers, notify), *rewired(situation, notify, starting=False)]
    in_hand = guarding.bypass_in_hand(situation, selection.policies)
    notices = (
        *guarding.welcome(situation, state, selection, notify),
        *guarding.still_unguarded(situation, state, obstacle, notify),
        *guarding.tell_of_bypasses(situation, state, in_hand, notify),
        *note_some_faults(state, faults, now),
        *plan.notices,
    )
    state.header_fault = situation.header_fault and situation.header_fault.text
    if since:
        state.remarks = plan.remarks
        remember(state, answers, keep_the_rest=True)
        phrases = observed_phrases(answers, starting=False)
        _note_observations(
            state, since.timestamp(), [f"'{name}' would {each}" for name, said in phrases for each in said]
        )
    return Decision(
        job_id=snapshot.job.job_id,
        version=situation.enrolment.version,
        verdict=Verdict("run"),
        start=None,
        state=state,
        history_seen=situation.enrolment.history_seen,
        policies=None,
        notify=notify,
        finished=(),
        notices=notices,
        changes=(),
        claims=(),
        opinions=tuple(each.opinion for each in answers),
        warnings=tuple(each.text for each in faults),
        places=place_changes(snapshot, whatever_the_limit(plan.places)) if since else None,
        to_stop=max(plan.stops, key=lambda each: each.is_failure, default=None),
    )


def ask_about_the_run(situation: Situation, policies: Sequence[Selected]) -> list[Answer]:
    """The policies that watch runs, each with those of its effects that bear on one."""
    watchers = list(filter(watches, policies)) if situation.job.running_since else []
    return [
        Answer(selected, opinion._replace(effects=tuple(each for each in opinion.effects if each.while_running)))
        for selected, opinion in situation.ask(watchers, situation.snapshot.server.now, starting=False)
    ]


def with_observations(state: State, finished: list[Run]) -> list[Run]:
    """Hands what was observed during a run to that run, for the ledger."""
    if not (state.observed_in_run and finished):
        return finished
    (began, *observed), state.observed_in_run = state.observed_in_run, None
    return [
        run._replace(observed="; ".join(observed))
        if abs(run.started.timestamp() - began) <= CLOCK_SLACK.total_seconds()
        else run
        for run in finished
    ]


def _note_observations(state: State, began: float, observed: list[str]) -> None:
    if observed:
        earlier = state.observed_in_run[1:] if state.observed_in_run and state.observed_in_run[0] == began else []
        state.observed_in_run = [began, *list(dict.fromkeys([*earlier, *observed]))[-_MOST_OBSERVATIONS:]]
        state.observed = "; ".join(observed)
