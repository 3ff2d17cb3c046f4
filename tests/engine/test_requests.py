"""What a decision does with an on-demand job's requests, its schedule and its drain step."""

import pytest

from jobguard.model.changes import Action, ClaimTerms, Reroute
from jobguard.model.effects.claim import Claim
from jobguard.model.effects.skip import Skip
from jobguard.model.effects.sleep import Sleep
from jobguard.model.header import DRAIN, VERDICT
from jobguard.model.snapshot import Claimed
from jobguard.model.state import State
from tests.support.facts import (
    FAIL,
    HOURLY,
    NEXT,
    SUCCEED,
    after,
    at,
    attached_steps,
    broken,
    cancelled,
    check,
    checked,
    edited,
    facts_shown,
    failed,
    given,
    go_to,
    kinds,
    on_demand,
    policy,
    queue,
    succeeded,
    sweep,
    unloadable,
)

CLAIM = Claim("load", attempts=3, retry_seconds=60)
ASLEEP = (HOURLY._replace(enabled=False),)
WAKE, SLEEP = Action("wake", "woke"), Action("sleep", "switched its schedule off")
WITH_DRAIN = attached_steps("Load", drain=True)
OBSERVING = on_demand(observe=True)


def test_a_start_that_runs_claims_the_due_requests_of_each_method():
    claims = check(given(queue=queue(2)), on_demand(CLAIM, Claim("export", 1, 0))).claims
    assert claims == (ClaimTerms("load", 3, 60), ClaimTerms("export", 1, 0))


@pytest.mark.parametrize(
    ("ask", "others"),
    [(sweep, []), (check, [policy(Skip("closed"))]), (check, [broken()])],
    ids=["sweep", "skip", "error"],
)
def test_nothing_is_claimed_by_a_sweep_a_skip_or_a_guard_error(ask, others):
    assert ask(given(queue=queue(2)), on_demand(CLAIM), *others).claims == ()


def test_a_paused_job_claims_nothing_unless_it_is_run_once():
    paused = {"queue": queue(2), "paused_until": at("13:00")}
    assert check(given(**paused), on_demand(CLAIM)).claims == ()
    assert len(check(given(run_once=True, **paused), on_demand(CLAIM)).claims) == 1


@pytest.mark.parametrize(
    ("ended", "retry_seconds", "due", "still_open"),
    [
        pytest.param(succeeded("11:00"), 60, 1, 7, id="done"),
        pytest.param(failed("11:00"), None, 1, 7, id="failed for good"),
        pytest.param(failed("11:00"), 0, 4, 10, id="due again at once"),
        pytest.param(failed("11:00"), 3540, 4, 10, id="due again just now"),
        pytest.param(failed("11:00"), 3541, 1, 10, id="waiting to retry"),
        pytest.param(cancelled("11:00"), 60, 4, 10, id="cancelled"),
        pytest.param(failed("11:00", last_step=VERDICT), None, 4, 10, id="a guard error costs no attempt"),
        pytest.param(failed("11:00", last_step=VERDICT), 9000, 4, 10, id="a guard error costs no wait"),
    ],
)
def test_a_runs_outcome_settles_the_requests_that_it_claimed(ended, retry_seconds, due, still_open):
    claimed = (Claimed(run_id=1, requests=3, retry_seconds=retry_seconds),)
    snapshot = given(queue=queue(1, open=10), claimed=claimed, open_runs=(checked("11:00"),), history=(ended,))
    assert facts_shown(snapshot).queue == queue(due, open=still_open)


@pytest.mark.parametrize(("retry_seconds", "due"), [(60, 3), (9000, 0)])
def test_requests_are_not_taken_for_done_when_their_runs_outcome_is_unknown(retry_seconds, due):
    snapshot = given(queue=queue(0, open=3), claimed=(Claimed(1, 3, retry_seconds),), open_runs=(checked("11:00"),))
    facts = facts_shown(snapshot)
    assert [run.result for run in facts.finished] == ["unknown"]
    assert facts.queue == queue(due, open=3)


def test_requests_stay_with_a_run_that_has_not_ended_while_those_of_others_are_settled():
    snapshot = given(
        queue=queue(0, open=7),
        claimed=(Claimed(3, 4, None), Claimed(1, 1, 60), Claimed(2, 2, 60)),
        open_runs=(checked("09:00", run_id=1), checked("10:00", run_id=2), checked("11:00", run_id=3)),
        history=(succeeded("09:00"), failed("10:00")),
    )
    assert facts_shown(snapshot, sweep).queue == queue(2, open=6)


def test_a_claim_left_over_from_a_queue_that_is_gone_does_no_harm():
    snapshot = given(claimed=(Claimed(1, 3, 60),), open_runs=(checked("11:00"),), history=(succeeded("11:00"),))
    assert facts_shown(snapshot).queue is None


def test_an_idle_job_is_put_to_sleep_once():
    assert check(given(queue=queue()), on_demand(Sleep(), Sleep())).changes == (SLEEP,)


@pytest.mark.parametrize("facts", [{"queue": queue(), "schedules": ASLEEP}, {"queue": queue(), "schedules": ()}, {}])
def test_there_is_nothing_to_put_to_sleep_without_a_queue_whose_schedule_is_on(facts):
    assert check(given(**facts), on_demand(Sleep())).changes == ()


@pytest.mark.parametrize("ask", [check, sweep])
def test_a_sleeping_job_is_woken_by_any_open_request_even_one_that_is_not_due(ask):
    assert ask(given(queue=queue(0, open=1), schedules=ASLEEP), on_demand()).changes == (WAKE,)
    assert ask(given(queue=queue(0, open=1)), on_demand()).changes == ()


def test_requests_that_have_just_been_done_wake_nothing_and_strand_nothing():
    done = {"claimed": (Claimed(1, 3, 60),), "open_runs": (checked("11:00"),), "history": (succeeded("11:00"),)}
    snapshot = given(queue=queue(0, open=3), schedules=ASLEEP, **done)
    assert sweep(snapshot, on_demand()).changes == ()
    assert sweep(snapshot).notices == ()


@pytest.mark.parametrize(
    ("policies", "woken"),
    [
        pytest.param([], True, id="gone"),
        pytest.param([policy()], True, id="another kind"),
        pytest.param([OBSERVING], True, id="observing"),
        pytest.param([unloadable(observe=True)], True, id="observing and unloadable"),
        pytest.param([policy(), on_demand()], False, id="enforced"),
        pytest.param([policy(name="other"), unloadable()], False, id="perhaps enforced"),
    ],
)
def test_the_schedule_is_switched_back_on_when_no_policy_would_do_so(policies, woken):
    assert sweep(given(queue=queue(), schedules=ASLEEP), *policies).changes == (WAKE,) * woken


@pytest.mark.parametrize(
    ("waiting", "policies", "stranded"),
    [
        (1, [], True),
        (0, [], False),
        (1, [on_demand()], False),
        (1, [policy(), OBSERVING], False),
        (1, [unloadable()], False),
    ],
)
def test_requests_are_stranded_only_if_no_on_demand_policy_selects_the_job(waiting, policies, stranded):
    assert ("stranded" in kinds(sweep(given(queue=queue(0, open=waiting)), *policies))) == stranded


@pytest.mark.parametrize(
    ("steps", "drained", "said"), [(attached_steps("Load"), True, "lacks"), (WITH_DRAIN, False, "run = 'steps'")]
)
def test_a_method_that_does_not_fit_the_steps_fails_the_job_until_it_is_attached_again(steps, drained, said):
    decision = check(given(queue=queue(1), steps=steps), on_demand(CLAIM, drained=drained))
    assert (decision.verdict.action, decision.verdict.policy, decision.claims) == ("error", "imports", ())
    assert said in decision.verdict.reason
    assert "jobguard attach" in decision.verdict.reason
    assert decision.changes == (Reroute(VERDICT, go_to(3), FAIL),)


@pytest.mark.parametrize(
    ("facts", "selected"),
    [
        ({"queue": queue(1), "steps": WITH_DRAIN}, on_demand(drained=True)),
        ({"queue": queue(1)}, on_demand(drained=False)),
        ({}, on_demand(drained=True)),
    ],
)
def test_a_method_that_fits_or_has_no_queue_yet_is_no_fault(facts, selected):
    decision = check(given(**facts), selected)
    assert (decision.verdict.action, decision.notices, decision.changes) == ("run", (), ())


@pytest.mark.parametrize(
    ("policies", "on_fail", "becomes"),
    [
        pytest.param([], FAIL, NEXT, id="gone"),
        pytest.param([on_demand(drained=True, observe=True)], FAIL, NEXT, id="observing"),
        pytest.param([], NEXT, None, id="polling already"),
        pytest.param([on_demand(drained=True)], NEXT, FAIL, id="enforced"),
        pytest.param([on_demand(drained=True)], FAIL, None, id="enforced already"),
        pytest.param([on_demand(drained=True)], SUCCEED, None, id="enforced, changed by hand"),
        pytest.param([], SUCCEED, None, id="polling, changed by hand"),
        pytest.param([unloadable()], FAIL, None, id="perhaps enforced"),
        pytest.param([unloadable()], NEXT, None, id="perhaps polling"),
    ],
)
def test_a_failed_drain_stops_the_jobs_own_steps_only_while_its_policy_is_enforced(policies, on_fail, becomes):
    decision = sweep(given(queue=queue(), steps=edited(WITH_DRAIN, DRAIN, on_fail=on_fail)), *policies)
    assert decision.changes == ((Reroute(DRAIN, on_fail, becomes),) if becomes else ())


def test_a_failed_drain_with_no_steps_after_it_is_never_made_a_success():
    assert sweep(given(queue=queue(), steps=attached_steps(drain=True))).changes == ()


def polled(*history, **facts):
    """A job whose policy has been observing while it made these runs."""
    first = sweep(given(queue=queue(5), **facts), OBSERVING)
    return sweep(after(first, queue=queue(5), history=history, **facts), OBSERVING)


def enforce(earlier, **facts):
    return sweep(after(earlier, queue=queue(5), **facts), on_demand())


def test_first_enforcing_a_policy_closes_the_requests_from_before_the_last_successful_poll():
    observed = polled(succeeded("07:00"), succeeded("08:00"), succeeded("09:00"), failed("10:00"))
    assert observed.served_before is None
    enforced = enforce(observed)
    assert (enforced.served_before, enforced.state.queue_mode) == (at("09:00"), "on demand")
    assert enforce(enforced, history=(succeeded("11:00"),)).served_before is None


def test_a_poll_that_ended_just_before_the_policy_was_enforced_counts():
    assert enforce(polled(), history=(succeeded("11:00"),)).served_before == at("11:00")


def test_polls_that_failed_or_were_skipped_served_nothing():
    assert enforce(polled(failed("09:00"), succeeded("10:00", last_step=VERDICT))).served_before is None


def test_a_job_with_no_steps_of_its_own_served_nothing():
    assert enforce(polled(succeeded("09:00"), steps=attached_steps(drain=True))).served_before is None


def test_a_policy_that_is_enforced_from_the_start_closes_nothing():
    assert sweep(given(queue=queue(5), history=(succeeded("11:00"),)), on_demand()).served_before is None


@pytest.mark.parametrize("meanwhile", [[], [OBSERVING]])
def test_a_policy_that_comes_back_closes_nothing(meanwhile):
    away = sweep(given(queue=queue(5), state=State(queue_mode="on demand")), *meanwhile)
    away = sweep(after(away, queue=queue(5), history=(succeeded("10:00"),)), *meanwhile)
    assert away.state.queue_mode == "polling"
    assert enforce(away, history=(succeeded("11:00"),)).served_before is None


def test_polling_still_counts_if_the_observing_policy_was_off_for_a_while():
    off = sweep(after(polled(), queue=queue(5)))
    assert enforce(off, history=(succeeded("11:00"),)).served_before == at("11:00")


def test_a_queue_whose_policy_was_never_seen_observing_is_not_taken_for_observed():
    assert sweep(given(queue=queue(5)), policy()).state.queue_mode == "polling"


def test_a_policy_that_cannot_be_loaded_does_not_turn_the_job_back_to_polling():
    decision = sweep(given(queue=queue(5), state=State(queue_mode="on demand")), unloadable())
    assert decision.state.queue_mode == "on demand"
