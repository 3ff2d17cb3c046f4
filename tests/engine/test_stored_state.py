"""The state that is kept between decisions, and between releases."""

import json

import pytest

from jobguard.model.errors import JobguardError
from jobguard.model.state import PolicyCopy, State
from tests.support.facts import check, given

VERSION_1 = {"streak": 3, "problems": ["bad file"], "sweep_problems": ["bad row"], "waived": ["hours"]}


@pytest.mark.parametrize("stored", [VERSION_1, VERSION_1 | {"version": 1}])
def test_a_state_from_the_first_release_is_read_with_nothing_lost(stored):
    expected = State(streak=3, check_faults=["bad file"], sweep_faults=["bad row"], let_past=["hours"])
    assert State.read(json.dumps(stored)) == expected


def test_a_fault_told_of_before_an_upgrade_is_not_told_of_again():
    snapshot = given()
    snapshot = snapshot._replace(enrolment=snapshot.enrolment._replace(state=json.dumps(VERSION_1)))
    decision = check(snapshot, problems=("bad file", "bad row"))
    assert (decision.notices, decision.state.streak) == ((), 3)


@pytest.mark.parametrize("stored", ['{"version": 3}', '{"version": 2, "new_key": 1}'])
def test_a_state_from_a_newer_release_is_refused_with_the_cure(stored):
    with pytest.raises(JobguardError, match="jobguard install"):
        State.read(stored)


def test_a_state_comes_back_as_it_was_stored():
    state = State(streak=2, failures=[1.5], muted_from=0, memory={"p": {"n": 1}}, queue_mode="observed")
    assert State.read(state.text()) == state


def test_a_new_jobs_state_is_stored_with_its_version_and_nothing_empty():
    assert json.loads(State.read("{}").text()) == {"streak": 0, "streak_id": 0, "version": 2}


def test_a_copy_stored_with_no_word_on_on_error_does_not_make_it_fail():
    assert PolicyCopy("p", "policies.toml", {}, None).forbids is False
