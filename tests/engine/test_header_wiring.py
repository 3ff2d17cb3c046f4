"""How the header must be wired, and what a job is like without it."""

import pytest

from jobguard.model import header
from jobguard.model.header import CHECK, DRAIN, VERDICT
from jobguard.model.inspection import header_fault
from jobguard.model.job import Step
from tests.support.facts import FAIL, NEXT, SUCCEED, attached_steps, check, edited, given, go_to, job, kinds

PLAIN = attached_steps("Load", "Index", "Report")
DRAINED = attached_steps("Load", "Index", "Report", drain=True)


def starting_at(step_id):
    return edited(edited(PLAIN, CHECK, on_success=go_to(step_id)), VERDICT, on_fail=go_to(step_id))


def fault_of(steps, own_start=1, starts_at=1, **recorded):
    snapshot = given(steps=steps, start_step=starts_at)
    return header_fault(snapshot._replace(enrolment=snapshot.enrolment._replace(start_step=own_start, **recorded)))


def without(name):
    return tuple(step for step in PLAIN if step.name != name)


def test_the_header_keeps_the_names_and_the_exit_code_that_attached_jobs_have():
    assert (CHECK, VERDICT, DRAIN, header.EXIT_SKIP) == ("jobguard check", "jobguard verdict", "jobguard drain", 10)


@pytest.mark.parametrize(
    ("steps", "own_start"),
    [
        pytest.param(PLAIN, 1, id="plain"),
        pytest.param(attached_steps("Load", on_error="fail"), 1, id="failing on error"),
        pytest.param(edited(PLAIN, CHECK, on_fail=go_to(2)), 1, id="the same route in other words"),
        pytest.param(starting_at(4), 2, id="a later start step"),
        pytest.param(starting_at(5), 9, id="its last steps deleted"),
        pytest.param(DRAINED, 1, id="a drain"),
        pytest.param(edited(DRAINED, DRAIN, on_success=go_to(5)), 2, id="a drain and a later start step"),
        pytest.param(attached_steps(drain=True), 1, id="a drain alone"),
    ],
)
def test_a_header_as_attach_left_it_is_not_rewired(steps, own_start):
    assert fault_of(steps, own_start) is None


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        (without(CHECK), f"'{CHECK}' is missing"),
        (without(VERDICT), f"'{VERDICT}' is missing"),
        (edited(PLAIN, CHECK, on_fail=FAIL), "a skip no longer ends"),
        (edited(PLAIN, VERDICT, on_success=NEXT), "a skip no longer ends"),
        (edited(PLAIN, CHECK, on_success=go_to(4)), f"'{CHECK}' no longer leads"),
        (edited(attached_steps(on_error="fail"), CHECK, on_success=SUCCEED), f"'{CHECK}' no longer leads"),
        (edited(DRAINED, CHECK, on_success=go_to(4)), f"'{CHECK}' no longer leads"),
        (edited(DRAINED, DRAIN, on_success=SUCCEED), f"'{DRAIN}' no longer leads"),
        (edited(PLAIN, VERDICT, on_fail=SUCCEED), "after an error"),
        (edited(DRAINED, VERDICT, on_fail=go_to(4)), "after an error"),
    ],
)
def test_each_way_of_rewiring_the_header_is_named(steps, said):
    assert said in fault_of(steps).text


def test_the_header_is_held_against_the_start_step_recorded_at_attach():
    snapshot = given(steps=starting_at(4))
    assert kinds(check(snapshot)) == ["rewired"]
    assert kinds(check(snapshot._replace(enrolment=snapshot.enrolment._replace(start_step=2)))) == []


@pytest.mark.parametrize(
    ("steps", "works"),
    [
        (PLAIN, True),
        (without(CHECK), True),
        (attached_steps(drain=True), True),
        (attached_steps(), False),
        (edited(PLAIN, CHECK, on_success=SUCCEED), False),
        (edited(PLAIN, CHECK, on_success=NEXT), False),
        (edited(PLAIN, CHECK, on_success=go_to(1)), False),
    ],
)
def test_a_check_that_passes_must_lead_to_some_work(steps, works):
    assert header.leads_to_work(job(steps=steps)) is works


def test_on_error_is_read_from_the_verdict_step():
    assert header.on_error_of(job(steps=PLAIN)) == "run"
    assert header.on_error_of(job(steps=attached_steps("Load", on_error="fail"))) == "fail"
    assert header.on_error_of(job(steps=without(VERDICT))) is None


def test_after_a_guard_error_the_job_fails_if_there_is_no_work_to_run():
    assert header.error_route("run", Step(1, CHECK, on_success=go_to(5))) == go_to(5)
    assert header.error_route("run", Step(1, CHECK, on_success=SUCCEED)) == FAIL


def test_without_the_header_a_jobs_steps_and_jumps_have_their_old_numbers():
    steps = edited(edited(DRAINED, "Load", on_fail=go_to(6)), "Index", on_success=go_to(4))
    assert header.own_steps(steps) == [
        Step(1, "Load", on_success=NEXT, on_fail=go_to(3)),
        Step(2, "Index", on_success=go_to(1)),
        Step(3, "Report"),
    ]


def test_a_jump_into_the_header_lands_on_the_first_step_and_never_makes_a_step_loop():
    steps = edited(edited(PLAIN, "Load", on_success=go_to(1), on_fail=go_to(2)), "Index", on_fail=go_to(1))
    load, index, _ = header.own_steps(steps)
    assert (load.on_success, load.on_fail, index.on_fail) == (SUCCEED, FAIL, go_to(1))


@pytest.mark.parametrize(
    ("steps", "start_step", "recorded", "own"),
    [
        pytest.param(PLAIN, 1, 1, 1, id="the first"),
        pytest.param(PLAIN, 1, 2, 2, id="as recorded"),
        pytest.param(PLAIN, 1, 9, 3, id="recorded, and since deleted"),
        pytest.param(PLAIN, 5, 2, 3, id="chosen since attach"),
        pytest.param(starting_at(4), 1, None, 2, id="scripted from another server"),
        pytest.param(edited(DRAINED, DRAIN, on_success=go_to(6)), 1, None, 3, id="scripted with a drain"),
        pytest.param(edited(PLAIN, CHECK, on_success=SUCCEED), 1, None, 1, id="a header that leads nowhere"),
        pytest.param(edited(PLAIN, CHECK, on_success=go_to(1)), 1, None, 1, id="a header that loops"),
        pytest.param((Step(1, "New"), Step(2, CHECK, on_success=go_to(2)), Step(3, "Load")), 2, None, 2, id="loop"),
        pytest.param(attached_steps(drain=True), 1, 1, 1, id="no steps of its own"),
        pytest.param((Step(1, "Load"), Step(2, "Index")), 2, None, 2, id="never attached"),
        pytest.param((Step(1, "New"), Step(2, "Next"), Step(3, CHECK)), 3, None, 1, id="steps put in front"),
        pytest.param((Step(1, "New"), Step(2, CHECK), Step(3, "Load")), 3, None, 2, id="a step on either side"),
    ],
)
def test_without_the_header_a_job_starts_at_its_own_start_step(steps, start_step, recorded, own):
    assert header.own_start(steps, start_step, recorded) == own
