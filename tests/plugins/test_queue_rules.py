"""What `on_demand`, its `steps` workload and `primary_replica` make of a job's requests."""

from types import SimpleNamespace

import pytest

from jobguard.api import Claim, Policy, QueueDepth, Workload
from jobguard.plugins.on_demand import OnDemand
from jobguard.plugins.primary_replica import PrimaryReplica
from jobguard.plugins.steps import Steps
from tests.plugins.facts import JOB, Asked, facts, installed, refusal


def on_demand(**methods):
    return OnDemand.model_validate({"method": methods}, context=lambda workload: workload)


def queue(due, waiting):
    return QueueDepth(1, due, waiting)


def test_policy_files_can_name_these_kinds():
    assert installed(Policy, "on_demand").needs_header and installed(Workload, "steps").drained is False
    assert installed(Policy, "primary_replica").needs_server_state


@pytest.mark.parametrize(
    ("due", "waiting", "drained", "own_steps"),
    [(0, 0, ["Skip", "Sleep"], ["Skip", "Sleep"]), (0, 2, ["Skip"], ["Skip"]), (1, 2, [], ["Claim"])],
)
def test_the_job_runs_only_for_a_due_request_and_sleeps_only_with_none_open(due, waiting, drained, own_steps):
    assert Asked(on_demand(load=Workload())).does(queue=queue(due, waiting)) == drained
    assert Asked(on_demand(load=Steps())).does(queue=queue(due, waiting)) == own_steps


def test_the_jobs_own_steps_claim_each_method_on_its_own_terms():
    policy = on_demand(load=Steps.model_validate({"attempts": 3, "retry_after": "5m"}), send=Steps())
    assert Asked(policy)(queue=queue(1, 1)) == [Claim("load", 3, 300), Claim("send", 1, 60)]


def test_the_dba_is_told_how_many_requests_wait():
    ask = Asked(on_demand(load=Steps()))
    assert "none is due" in ask(queue=queue(0, 2))[0].reason
    assert "no request" in ask(queue=queue(0, 0))[0].reason
    assert ask.evidence(queue=queue(1, 2)) == "2 open requests, 1 due" and "no queue" in ask.evidence()


def test_a_job_with_no_queue_yet_goes_on_polling_and_asks_once_to_be_attached():
    ask = Asked(on_demand(load=Steps()))
    (notice,) = ask()
    assert notice.kind == "policy_error" and "jobguard attach" in notice.text
    assert ask() == []


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ([], "at least one method"),
        ([""], "1 to 128"),
        (["x" * 129], "1 to 128"),
        (["load", " send"], "' send'"),
        (["load", "LOAD"], "letter case"),
    ],
)
def test_methods_that_the_server_could_not_tell_apart_are_refused(names, words):
    assert words in refusal(on_demand, **dict.fromkeys(names, Steps()))


def test_a_methods_name_may_have_1_to_128_characters():
    assert list(on_demand(**{"x": Steps(), "y" * 128: Steps()}).method) == ["x", "y" * 128]


def test_a_job_cannot_work_both_in_its_own_steps_and_in_a_drain():
    assert "mixes run = 'steps'" in refusal(on_demand, load=Steps(), send=Workload())


@pytest.mark.parametrize(("settings", "words"), [({"timeout": "1h"}, "a timeout"), ({"workers": 2}, "several workers")])
def test_steps_refuses_what_agent_would_not_do(settings, words):
    assert words in refusal(Steps, **settings)


@pytest.mark.parametrize("primary", [True, False])
def test_the_job_runs_only_on_the_primary_of_its_database(primary):
    policy = PrimaryReplica(database="Sales")
    gathered = policy.gather(JOB, SimpleNamespace(is_primary={"Sales": primary}.__getitem__))
    ask = Asked(policy, gathered=gathered)
    assert ask.does() == ask.does(queue=queue(0, 0)) == ([] if primary else ["Skip"])
    assert f"is {'' if primary else 'not '}the primary for Sales" in ask.evidence()
    assert policy.forbids(facts(gathered=gathered)) is True


@pytest.mark.parametrize("relief", [{"gathered": True}, {"queue": queue(0, 0)}])
def test_requests_stranded_on_a_secondary_are_told_of_once_each_time(relief):
    ask = Asked(PrimaryReplica(database="Sales"), gathered=False, queue=queue(0, 2))
    skip, notice = ask()
    assert "Sales" in skip.reason and notice.kind == "stranded" and "2 open requests." in notice.text
    assert ask.does() == ask.does() == ["Skip"]
    assert "stranded" not in ask.does(**relief)
    assert ask.does() == ["Skip", "stranded"]
