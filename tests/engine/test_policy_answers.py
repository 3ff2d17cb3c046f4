"""What a policy is told, what it may answer, and what is kept about it."""

import sys
from datetime import timedelta

import pytest

from jobguard.engine.decide import decide
from jobguard.engine.opinions import Selection, copies_of
from jobguard.engine.situation import Situation
from jobguard.model.effects.base import Replayed
from jobguard.model.effects.delete import Delete
from jobguard.model.effects.disable import Disable
from jobguard.model.effects.move_schedule import MoveSchedule
from jobguard.model.effects.mute import Mute
from jobguard.model.effects.notify import Notify
from jobguard.model.effects.remember import Remember
from jobguard.model.effects.skip import Skip
from jobguard.model.state import State
from tests.support.facts import (
    NEXT_YEAR,
    NOW,
    ZONE,
    after,
    at,
    broken,
    check,
    facts_shown,
    failed,
    given,
    job,
    on_demand,
    policy,
    queue,
    reading,
    stamp,
    succeeded,
    sweep,
    unloadable,
)


def test_a_policy_is_told_of_the_job_and_of_what_people_asked_for():
    facts = facts_shown(given(run_once=True, resumed=at("11:00"), queue=queue(2)))
    assert (facts.job, facts.queue, facts.resumed) == (job(), queue(2), at("11:00"))
    assert (facts.starting, facts.has_header, facts.run_once) == (True, True, True)
    facts = facts_shown(given(header=False), sweep)
    assert (facts.starting, facts.has_header, facts.run_once) == (False, False, False)


def test_a_policy_can_read_the_servers_clock():
    facts = facts_shown(given())
    assert (facts.now, facts.zone, facts.local.hour) == (NOW, ZONE, 12)
    assert facts.show(at("14:30")) == "2027-03-01 14:30"


def test_a_start_is_judged_as_of_when_it_began_and_not_when_the_check_got_there():
    hours = policy(answer=lambda facts: [Skip("closed")] if facts.now >= NOW else [])
    assert decide(given(), Selection((hours,)), at("11:59:58")).verdict.action == "run"


def test_a_policy_is_told_how_the_work_has_gone():
    facts = facts_shown(given(history=(failed("07:00"), succeeded("08:00"), failed("09:00"), failed("10:00"))))
    assert (facts.record.streak, facts.record.streak_id) == (2, 1)
    assert (facts.record.last_success, facts.record.last_failure) == (at("08:01"), at("10:01"))
    assert facts.record.last_success.utcoffset() == timedelta(0)
    assert facts.record.failure_times == (stamp("07:01"), stamp("09:01"), stamp("10:01"))
    assert [run.result for run in facts.finished] == ["failed", "succeeded", "failed", "failed"]


def test_a_job_that_never_ran_has_a_clean_record():
    record = facts_shown(given()).record
    assert (record.streak, record.streak_id, record.last_success, record.last_failure) == (0, 0, None, None)


def test_a_policy_gets_what_it_gathered():
    assert facts_shown(given()).gathered is None
    replica = policy(answer=lambda facts: [Skip(facts.gathered)])._replace(gathered="secondary")
    assert check(given(), replica).verdict.reason == "secondary"


@pytest.mark.parametrize(("resumed", "counts"), [("12:00:05", True), ("12:00:06", False), (NEXT_YEAR, False)])
def test_a_resume_dated_in_the_future_is_ignored(resumed, counts):
    assert facts_shown(given(resumed=at(resumed))).resumed == (at(resumed) if counts else None)


@pytest.mark.parametrize(
    ("recorded", "since"),
    [("09:00", "09:00"), (None, "12:00"), ("12:00:05", "12:00:05"), ("12:00:06", "12:00"), (NEXT_YEAR, "12:00")],
)
def test_a_policy_has_selected_a_job_since_it_first_did_and_never_since_the_future(recorded, since):
    assert facts_shown(given(), since=recorded).since == at(since)
    assert [copy.since for copy in check(given(), policy(since=recorded)).policies] == [stamp(since)]


def test_a_selection_dated_in_the_future_is_brought_back_to_the_servers_present():
    decision = decide(given(), Selection((policy(since=NEXT_YEAR),)), at("11:59"))
    assert [copy.since for copy in decision.policies] == [stamp("12:00")]


def test_a_policy_is_not_taken_for_a_last_good_copy_unless_it_is_marked_as_one():
    assert policy().stale is False


def test_a_copy_saved_with_no_time_waits_for_the_first_decision_to_date_it():
    answers = Situation(given()).ask([policy(since=None)], NOW, starting=False)
    assert [copy.since for copy in copies_of(answers, None)] == [None]


def test_the_last_good_copy_is_written_only_when_it_changes():
    hours = policy()
    saved = given(policies=(hours.copy,))
    assert check(saved, hours).policies is None
    assert check(saved).policies == ()
    assert check(saved, policy(forbids=True)).policies == (hours.copy._replace(forbids=True),)


def test_a_policy_is_given_back_what_it_last_remembered():
    first = check(given(), policy(Remember({"n": 1}), Remember({"n": 2}), Remember({"n": 3}), Mute()))
    assert facts_shown(after(first)).memory == {"n": 3}


@pytest.mark.parametrize("silent", [policy(), broken(), unloadable()])
def test_a_memory_lasts_while_its_policy_is_silent_or_broken(silent):
    first = check(given(), policy(Remember({"n": 1})))
    assert facts_shown(after(check(after(first), silent))).memory == {"n": 1}


def test_a_memory_is_dropped_when_it_is_emptied_or_its_policy_goes():
    first = check(given(), policy(Remember({"n": 1})))
    assert check(after(first), policy(Remember({}))).state.memory == {}
    assert check(after(first)).state.memory == {}


def test_a_policy_that_changes_name_mode_or_kind_starts_with_no_memory():
    remembered = after(check(given(), policy(Remember({"n": 1}))))
    assert facts_shown(remembered, name="other").memory == {}
    assert facts_shown(remembered, observe=True).memory == {}
    assert check(remembered, on_demand(name="p")).state.memory == {}


@pytest.mark.parametrize(("mode", "observe"), [("enforce", False), ("observe", True)])
def test_a_memory_stored_by_an_earlier_release_is_found(mode, observe):
    stored = given(state=State(memory={f"p/scripted/{mode}": {"n": 1}}))
    assert facts_shown(stored, observe=observe).memory == {"n": 1}


def test_an_observing_policy_remembers_too():
    first = check(given(), policy(Remember({"n": 1}), observe=True))
    assert facts_shown(after(first), observe=True).memory == {"n": 1}


def test_writing_into_the_facts_changes_no_memory():
    first = check(given(), policy(Remember({"n": 1})))
    assert check(after(first), policy(answer=lambda facts: facts.memory.update(n=2))).state.memory == first.state.memory


def memory_of(characters):
    return Remember({"a": "x" * (characters - len('{"a": ""}'))})


NONSENSE = {
    "not an effect": "skip",
    "no reason": Skip(None),
    "an end with no zone": Skip("closed", reading("14:00")),
    "a move with a zone": MoveSchedule(7, at("14:00")),
    "a schedule's name": MoveSchedule("Hourly", reading("14:00")),
    "a count in words": Mute("three"),
    "a notice of no kind": Notify("", "Hi."),
    "a notice with no text": Notify("hello", None),
    "a kind too long": Notify("k" * 41, "Hi."),
    "a list to remember": Remember([1]),
    "a number that JSON lacks": Remember({"n": float("nan")}),
    "a memory too large": memory_of(100_001),
}


@pytest.mark.parametrize("what", NONSENSE)
def test_an_answer_that_makes_no_sense_is_a_guard_error_and_none_of_it_is_done(what):
    decision = check(given(), policy(Skip("closed"), Disable("bad"), NONSENSE[what]))
    assert (decision.verdict.action, decision.changes, decision.state.memory) == ("error", (), {})


def test_the_guard_error_shows_the_answer_that_made_no_sense():
    assert "'skip it'" in check(given(), policy("skip it")).verdict.reason


@pytest.mark.parametrize("effect", [Notify("k", "Hi."), Notify("k" * 40, "Hi."), memory_of(100_000)])
def test_an_answer_at_the_limit_is_accepted(effect):
    assert check(given(), policy(effect)).verdict.action == "run"


@pytest.mark.parametrize(("effects", "action"), [(1000, "skip"), (1001, "error")])
def test_a_policy_may_not_go_on_answering_for_ever(effects, action):
    assert check(given(), policy(*[Skip("closed")] * effects)).verdict.action == action


def test_a_plugin_that_exits_with_the_code_for_a_skip_is_a_guard_error():
    def leave(facts):
        sys.exit(10)

    assert check(given(), policy(answer=leave, forbids=leave)).verdict.action == "error"


def replayed(*effects):
    past = Replayed()
    for effect in effects:
        effect.replay(past, "p")
    return past.notices, past.muted, past.disabled_by, past.deleted_by


def test_a_replay_notes_what_each_effect_would_have_done():
    assert replayed(Skip("closed")) == ({}, False, None, None)
    assert replayed(Notify("late", "1"), Notify("late", "2")) == ({"late": 2}, False, None, None)
    assert replayed(Mute()) == ({}, True, None, None)
    assert replayed(Disable("bad")) == ({}, False, "p", None)
    assert replayed(Delete("old")) == ({}, False, None, "p")
