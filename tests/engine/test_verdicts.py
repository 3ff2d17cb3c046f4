"""Whether a start runs, is skipped or is a guard error, and what a guard error then does."""

from datetime import timedelta

import pytest

from jobguard.engine.opinions import Selection, queue_policy
from jobguard.engine.situation import Situation
from jobguard.engine.verdict import verdict_of, wanted_on_error
from jobguard.model.changes import Reroute
from jobguard.model.decision import NO_OBJECTION, PAUSE, Opinion, Verdict
from jobguard.model.effects.claim import Claim
from jobguard.model.effects.delete import Delete
from jobguard.model.effects.disable import Disable
from jobguard.model.effects.move_schedule import MoveSchedule
from jobguard.model.effects.mute import Mute
from jobguard.model.effects.notify import Notify
from jobguard.model.effects.remember import Remember
from jobguard.model.effects.skip import Skip
from jobguard.model.effects.sleep import Sleep
from jobguard.model.effects.switch_schedule import SwitchSchedule
from jobguard.model.errors import JobguardError
from jobguard.model.header import CHECK, VERDICT
from jobguard.model.job import ALWAYS, ON_FAILURE, ON_SUCCESS, QUIT_FAILURE
from jobguard.model.state import State
from tests.support.facts import (
    FAIL,
    NOW,
    SUCCEED,
    after,
    at,
    attached_steps,
    broken,
    check,
    crash,
    edited,
    given,
    go_to,
    kinds,
    on_demand,
    policy,
    queue,
    reading,
    sweep,
    unloadable,
)

CLOSED = Skip("closed", at("14:00"))
FAILS_ON_ERROR = {"steps": attached_steps("Load", on_error="fail"), "error_action": QUIT_FAILURE}
TO_FAIL, TO_RUN = Reroute(VERDICT, go_to(3), FAIL), Reroute(VERDICT, FAIL, go_to(3))


@pytest.mark.parametrize("policies", [(), (policy(),), (policy(answer=lambda facts: None),)])
def test_a_job_runs_untouched_when_no_policy_objects(policies):
    decision = check(given(), *policies)
    assert decision.verdict == Verdict("run", NO_OBJECTION)
    assert decision.changes == decision.notices == decision.claims == decision.warnings == decision.mended == ()
    assert decision.state == State(last_start=decision.start.timestamp())


def test_a_decision_names_the_job_and_the_version_of_its_row_that_it_read():
    decision = check(given(version=12))
    assert (decision.job_id, decision.version) == ("job-1", 12)


def test_a_start_is_recorded_on_the_servers_clock_and_a_sweep_records_none():
    start = check(given()).start
    assert (start, start.utcoffset()) == (NOW, timedelta(hours=1))
    assert sweep(given()).start is None


def test_a_job_that_is_not_attached_can_be_judged():
    assert check(given(enrolment=None), policy(CLOSED)).verdict.action == "skip"


def test_one_skip_is_enough_and_says_who_why_and_until_when():
    decision = check(given(), policy(name="content"), policy(CLOSED, name="hours"))
    assert decision.verdict == Verdict("skip", "closed", "hours", at("14:00"))
    assert decision.opinions == (Opinion("content", True), Opinion("hours", True, (CLOSED,)))


@pytest.mark.parametrize("longest", [Skip("long", at("15:00")), Skip("for good")])
@pytest.mark.parametrize("order", [1, -1])
def test_the_skip_that_lasts_longest_gives_the_reason(longest, order):
    policies = [policy(CLOSED, name="short"), policy(longest, name="long")][::order]
    assert check(given(), *policies).verdict == Verdict("skip", longest.reason, "long", longest.until)


@pytest.mark.parametrize(("reason", "said"), [("patching", "patching"), (None, "paused")])
def test_a_paused_job_is_skipped(reason, said):
    verdict = check(given(paused_until=at("13:00"), pause_reason=reason)).verdict
    assert verdict == Verdict("skip", said, PAUSE, at("13:00"))


@pytest.mark.parametrize(("until", "action"), [("11:00", "run"), ("12:00", "run"), ("12:00:01", "skip")])
def test_a_pause_is_over_at_the_time_that_it_names(until, action):
    assert check(given(paused_until=at(until))).verdict.action == action


@pytest.mark.parametrize(("until", "named"), [("13:00", "hours"), ("14:00", "hours"), ("15:00", PAUSE)])
def test_a_pause_gives_the_reason_only_if_it_outlasts_every_policy(until, named):
    assert check(given(paused_until=at(until)), policy(CLOSED, name="hours")).verdict.policy == named


@pytest.mark.parametrize("order", [1, -1])
def test_a_policy_is_named_before_a_pause_that_ends_with_it_whichever_is_heard_first(order):
    opinions = [Opinion(PAUSE, True, (Skip("paused", CLOSED.until),)), Opinion("hours", True, (CLOSED,))]
    assert verdict_of(opinions[::order], run_once=False).policy == "hours"


def test_a_pause_is_not_mistaken_for_a_policy():
    decision = check(given(paused_until=at("13:00")), policy(Remember({"seen": 1}), Notify("hello", "Hi.")))
    assert [copy.name for copy in decision.policies] == ["p"]
    assert list(decision.state.memory.values()) == [{"seen": 1}]
    assert kinds(decision) == ["hello"]


def test_the_last_policy_is_not_mistaken_for_a_pause():
    decision = check(given(), policy(CLOSED, name="first"), policy(CLOSED, Notify("hello", "Hi."), name="last"))
    assert decision.verdict.policy == "first"
    assert [copy.name for copy in decision.policies] == ["first", "last"]
    assert kinds(decision) == ["hello"]


def test_a_later_start_is_judged_as_of_its_own_time():
    situation = Situation(given(paused_until=at("13:00")))
    hours = policy(answer=lambda facts: [CLOSED] if facts.starting and facts.now < CLOSED.until else [])

    def objectors(when):
        return [each.policy for each in situation.opinions_on_a_start([hours], at(when)) if each.skip()]

    assert [objectors("12:30"), objectors("13:30"), objectors("14:30")] == [["p", PAUSE], ["p"], []]


def test_run_once_gets_past_skips_and_a_pause_and_records_which():
    decision = check(given(run_once=True, paused_until=at("13:00")), policy(CLOSED, name="hours"), policy())
    assert decision.verdict.action == "run"
    assert "run-once" in decision.verdict.reason
    assert decision.state.let_past == ["hours", PAUSE]


@pytest.mark.parametrize("effect", [Skip("not primary", firm=True), Delete("expired")])
def test_run_once_does_not_get_past_a_firm_skip(effect):
    verdict = check(given(run_once=True), policy(Skip("for good"), name="soft"), policy(effect, name="firm")).verdict
    assert verdict == Verdict("skip", effect.reason, "firm")


def test_what_run_once_let_past_is_kept_by_a_sweep_and_forgotten_at_the_next_start():
    once = check(given(run_once=True), policy(CLOSED))
    assert sweep(after(once), policy(CLOSED)).state.let_past == ["p"]
    assert check(after(once), policy(CLOSED)).state.let_past is None


@pytest.mark.parametrize("run_once", [False, True])
def test_a_broken_plugin_is_a_guard_error_that_names_it(run_once):
    verdict = check(given(run_once=run_once), policy(), broken(name="theirs")).verdict
    assert (verdict.action, verdict.policy) == ("error", "theirs")
    assert "tests.support.facts" in verdict.reason
    assert "KeyError" in verdict.reason


def test_a_plugin_that_cannot_be_loaded_is_a_guard_error():
    assert check(given(), unloadable()).verdict == Verdict("error", "no such plugin", "p")


def test_a_policy_whose_facts_could_not_be_gathered_is_not_asked():
    decision = check(given(), policy(CLOSED, Disable("bad"))._replace(fault="no such database"))
    assert (decision.verdict, decision.changes) == (Verdict("error", "no such database", "p"), ())


def test_another_policys_skip_holds_while_a_plugin_is_broken():
    assert check(given(), broken(), policy(CLOSED, name="hours")).verdict.action == "skip"


@pytest.mark.parametrize(("level", "action"), [(ON_SUCCESS, "error"), (ALWAYS, "error"), (ON_FAILURE, "skip")])
def test_a_skip_that_would_make_agent_delete_the_job_is_a_guard_error(level, action):
    verdict = check(given(delete_level=level), policy(CLOSED)).verdict
    assert (verdict.action, verdict.policy) == (action, "p")
    assert ("delete the job" in verdict.reason) == (action == "error")


def test_a_job_that_deletes_itself_may_still_run():
    assert check(given(delete_level=ON_SUCCESS), policy()).verdict.action == "run"


def test_a_run_that_would_end_with_nothing_done_is_a_guard_error_but_a_skip_stays_a_skip():
    idle = given(steps=edited(attached_steps("Load"), CHECK, on_success=SUCCEED))
    assert check(idle).verdict.action == "error"
    assert "rewired" in check(idle).verdict.reason
    assert check(idle, policy(CLOSED)).verdict.action == "skip"


def test_a_rewired_job_that_still_does_work_runs():
    decision = check(given(steps=edited(attached_steps("Load", "Index"), CHECK, on_success=go_to(4))))
    assert (decision.verdict.action, kinds(decision)) == ("run", ["rewired"])


def test_an_observing_policy_changes_nothing_and_records_what_it_would_do():
    effects = CLOSED, Mute(), Disable("bad"), Notify("hello", "Hi."), Claim("load", 1, 0), Sleep()
    decision = check(given(queue=queue()), policy(*effects, observe=True))
    assert decision.verdict.action == "run"
    assert decision.changes == decision.notices == decision.claims == ()
    assert decision.state.muted_from is None
    assert decision.state.observed.startswith("'p' would skip (closed), mute alerts, ")


@pytest.mark.parametrize(
    ("effect", "words"),
    [
        (Disable("bad"), "disable the job"),
        (Delete("old"), "delete the job"),
        (Notify("hello", "Hi."), "send hello"),
        (Claim("load", 1, 0), "claim requests"),
        (Sleep(), "switch the schedule off"),
        (SwitchSchedule(7, False), "switch a schedule"),
        (MoveSchedule(7, reading("14:00")), "move a schedule"),
    ],
)
def test_status_can_say_what_an_observing_policy_would_do(effect, words):
    assert sweep(given(), policy(effect, observe=True)).state.observed == f"'p' would {words}"


def test_only_observing_policies_with_something_to_show_are_recorded():
    watchers = [policy(CLOSED, name=name, observe=True) for name in "ab"]
    policies = policy(Mute()), policy(Remember({"n": 1}), name="quiet", observe=True), *watchers
    assert check(given(), *policies).state.observed == "'a' would skip (closed); 'b' would skip (closed)"
    assert sweep(given(state=State(observed="earlier")), *policies).state.observed is None


def test_a_broken_observing_policy_is_reported_but_stops_nothing():
    decision = check(given(), broken(observe=True))
    assert (decision.verdict.action, kinds(decision)) == ("run", ["policy_error"])


@pytest.mark.parametrize("ask", [check, sweep])
def test_on_error_becomes_fail_while_any_policy_forbids_running_unchecked(ask):
    policies = policy(), policy(name="hours", forbids=True)
    assert ask(given(), *policies).changes == (TO_FAIL,)
    assert ask(given(**FAILS_ON_ERROR), *policies).changes == ()
    assert ask(given(**FAILS_ON_ERROR), policy()).changes == (TO_RUN,)


def test_an_observing_policy_never_makes_on_error_fail():
    watcher = policy(forbids=True, observe=True)
    assert check(given(), watcher).changes == ()
    assert check(given(**FAILS_ON_ERROR), watcher).changes == (TO_RUN,)


def test_a_policy_decides_on_error_from_the_facts():
    near_its_end = policy(forbids=lambda facts: facts.now >= at("13:00"))
    early, late = check(given(), near_its_end), check(given(now="13:00"), near_its_end)
    assert (early.verdict.action, early.changes) == ("run", ())
    assert (late.verdict.action, late.changes) == ("run", (TO_FAIL,))


def test_attach_is_given_on_error_in_the_words_of_its_option():
    assert wanted_on_error(None, [Opinion("hours", True, forbids=True)]) == "fail"
    assert wanted_on_error(None, [Opinion("hours", False, forbids=True)]) == "run"


def test_a_pause_does_not_make_on_error_fail():
    assert check(given(paused_until=at("13:00"))).changes == ()


def test_on_error_set_at_attach_stands_against_the_policies():
    assert check(given(on_error="run"), policy(forbids=True)).changes == ()
    assert check(given(on_error="fail", **FAILS_ON_ERROR), policy()).changes == ()


def test_a_failure_action_changed_by_hand_stands():
    assert check(given(steps=attached_steps("Load", on_error="fail")), policy()).changes == ()
    assert check(given(error_action=QUIT_FAILURE), policy(forbids=True)).changes == ()


@pytest.mark.parametrize("gone", [CHECK, VERDICT])
def test_half_a_header_is_not_rerouted(gone):
    steps = tuple(step for step in attached_steps("Load") if step.name != gone)
    assert check(given(steps=steps), policy(forbids=True)).changes == ()


@pytest.mark.parametrize("forbids", [True, False])
def test_a_policy_that_cannot_decide_is_still_asked_about_on_error(forbids):
    selected = broken(forbids=lambda facts: forbids and facts.job.name == "ETL")
    selected = selected._replace(copy=selected.copy._replace(forbids=not forbids))
    assert check(given(), selected).changes == ((TO_FAIL,) if forbids else ())


@pytest.mark.parametrize("forbade", [True, False])
def test_a_policy_that_cannot_be_asked_at_all_keeps_its_last_word_on_on_error(forbade):
    mute = broken(forbids=crash)
    for selected in unloadable(forbade=forbade), mute._replace(copy=mute.copy._replace(forbids=forbade)):
        assert check(given(), selected).changes == ((TO_FAIL,) if forbade else ())


def test_a_job_has_at_most_one_on_demand_policy():
    imports = on_demand()
    assert queue_policy(Selection()) is None
    assert queue_policy(Selection((policy(),))) is None
    assert queue_policy(Selection((policy(), imports))) is imports.policy
    with pytest.raises(JobguardError, match="'imports' and 'exports'"):
        queue_policy(Selection((imports, on_demand(name="exports"))))


@pytest.mark.parametrize("second", [Skip("gone", firm=True), Delete("gone")])
def test_run_once_does_not_pass_a_policys_second_skip_if_it_is_firm(second):
    assert check(given(run_once=True), policy(CLOSED, second)).verdict == Verdict("skip", "gone", "p")


def test_the_longest_of_one_policys_skips_gives_the_reason():
    assert check(given(), policy(CLOSED, Skip("long", at("15:00")))).verdict == Verdict(
        "skip", "long", "p", at("15:00")
    )


def test_a_job_that_a_sweep_deletes_is_not_then_put_to_sleep():
    decision = sweep(given(queue=queue()), on_demand(Delete("old"), Sleep()))
    assert [change.summary for change in decision.changes] == ["deleted"]
