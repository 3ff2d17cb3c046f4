"""What both stores promise about requests."""

import sys
from contextlib import closing
from datetime import timedelta

import pytest

from jobguard.client import Client
from jobguard.model.errors import JobguardError
from jobguard.store.queue import Result, Terms
from jobguard.store.requests import Requests
from jobguard.store.rows import RunFilter
from tests.support.site import EngineSite, on_demand, policy

LOAD = Terms("load", max_attempts=2, retry_seconds=600)
COMMAND = {"run": "command", "command": ["x"]}


@pytest.fixture
def box(site):
    box = site.sandbox(on_demand(load=COMMAND, export=COMMAND))
    box.job_id = box.add_job("Import", every="1m").job_id
    box.sweep()
    return box


def awake(box):
    return box.job("Import").schedules[0].enabled


def states(site):
    return [(each.status, each.attempts) for each in site.queue.requests()]


def test_submit_wakes_and_sleep_waits_for_every_method(site, box):
    assert not awake(box)
    site.queue.submit("EXPORT")
    assert awake(box) and site.queue.sleep(box.job_id) == {"export": 1} and awake(box)
    _, lease = site.queue.next(box.job_id, Terms("export"))
    assert site.queue.sleep(box.job_id) and awake(box)
    site.queue.next(box.job_id, None, Result(lease, True))
    assert site.queue.sleep(box.job_id) == {} and not awake(box)


def test_parameters_come_back_as_they_went(site, box):
    parameters = {"path": "a \"b\" 'c' & {d} \\ é 数 😀 \n", "n": [1, 2.5, None], "long": "x" * 200_000}
    site.queue.submit("load", parameters)
    assert site.queue.requests()[0].parameters == parameters


@pytest.mark.parametrize(
    ("method", "text", "words"),
    [
        ("lod", "{}", "no method 'lod'"),
        ("load", "[1]", "not a JSON object"),
        ("load", "{x", "not a JSON object"),
        ("load", '{"a": "' + "x" * 262_144 + '"}', "262,144"),
    ],
    ids=["method", "array", "syntax", "size"],
)
def test_bad_requests_are_refused_by_name(site, box, method, text, words):
    with pytest.raises(JobguardError, match=words):
        site.call("jobguard.submit", method=method, parameters=text)
    assert states(site) == [] and not awake(box)


def test_a_key_is_exact_and_belongs_to_its_method(site, box):
    ids = [
        site.queue.submit(method, {}, key)
        for method, key in (("load", "a"), ("LOAD", "a"), ("load", "A"), ("export", "a"))
    ]
    assert ids[0] == ids[1] and len(set(ids)) == 3


def test_a_retry_waits_and_holds_no_other_back(site, box):
    first, second = site.queue.submit("load"), site.queue.submit("load")
    _, lease = site.queue.next(box.job_id, LOAD)
    _, following = site.queue.next(box.job_id, LOAD, Result(lease, False, "no\0" + "😀" * 5000 + "end"))
    assert (lease.request_id, following.request_id) == (first, second)
    assert site.queue.next(box.job_id, LOAD, Result(following, True)) == (True, None)
    assert site.queue.requests()[0].output.endswith("😀end") and box.start("Import").skipped and awake(box)
    box.advance("10m")
    _, lease = site.queue.next(box.job_id, LOAD)
    site.queue.next(box.job_id, LOAD, Result(lease, False))
    assert states(site) == [("failed", 2), ("done", 1)]


def test_a_failed_request_is_retried_by_hand_with_fresh_attempts(site, box):
    request = site.queue.submit("load")
    with pytest.raises(JobguardError, match="is pending"):
        site.queue.retry(request)
    site.queue.next(box.job_id, None, Result(site.queue.next(box.job_id, Terms("load"))[1], False))
    site.queue.sleep(box.job_id)
    site.queue.retry(request)
    assert awake(box) and not site.queue.next(box.job_id, LOAD)[1].last_attempt


def test_an_expired_lease_ends_its_attempt_and_the_late_result_is_ignored(site, box):
    site.queue.submit("load")
    terms = LOAD._replace(retry_seconds=0)
    _, old = site.queue.next(box.job_id, terms)
    box.advance("50s")
    assert site.queue.renew(box.job_id, [old], 60) == ([], [])
    box.advance("61s")
    assert site.store.snapshot("Import").queue.due == 1
    (ended,), lost = site.queue.renew(box.job_id, [old], 60)
    assert ended.status == "pending" and lost == [old]
    site.queue.next(box.job_id, terms)
    assert site.queue.next(box.job_id, None, Result(old, True)) == (False, None)
    assert states(site) == [("running", 2)]


def test_a_pause_stops_claims_at_once(site, box):
    site.queue.submit("load")
    site.store.control("pause", "Import", "incident", box.now + timedelta(1))
    assert site.queue.next(box.job_id, LOAD)[1] is None
    assert box.start("Import").skipped and awake(box) and states(site) == [("pending", 0)]


def test_the_client_wakes_after_its_commit_and_not_after_a_rollback(site, box):
    connection = site.connect(autocommit=False)
    client = Client(connection)
    client.submit("load")
    client.rollback()
    client.commit()
    request = client.submit("load", {"n": 1}, start_now=True)
    assert site.store.snapshot("Import").queue.open == 0 and not awake(box)
    client.commit()
    assert awake(box) and client.request(request).parameters == {"n": 1} and states(site) == [("pending", 0)]
    assert box.agent.tables.start_requests() == [box.job_id]
    connection.close()


def test_the_client_has_transactions_on_an_autocommit_connection_too(site, box):
    connection = site.connect(autocommit=True)
    client = Client(connection)
    with pytest.raises(ZeroDivisionError), client.transaction():
        client.submit("load")
        raise ZeroDivisionError
    assert not awake(box)
    site.call("sp_update_job", job_name="Import", enabled=0)
    client.submit("load", start_now=True)
    assert awake(box) and len(states(site)) == 1 and box.agent.tables.start_requests() == []
    connection.close()


def test_the_sweep_wakes_for_a_caller_that_died_before_waking(site, box):
    connection = site.connect(autocommit=False)
    Client(connection).submit("load")
    connection.commit()
    connection.close()
    assert not awake(box)
    box.sweep(work="held")
    assert awake(box)


@pytest.mark.parametrize("how", ["detach", "policy removed"])
def test_the_schedule_is_left_on_when_nothing_would_wake_it(site, box, how):
    if how == "detach":
        site.store.control("detach", "Import")
    else:
        box.set_policies("")
        box.sweep()
    assert awake(box)


def test_a_run_of_the_jobs_own_steps_settles_exactly_what_it_claimed(site):
    box = site.sandbox(on_demand(load={"run": "steps", "attempts": 2, "retry_after": "0s"}))
    box.add_job("Import", every="1m")
    site.queue.submit("load")
    assert box.start("Import", "failed").result == "failed"
    site.queue.submit("load")
    assert box.start("Import", "failed").result == "failed"
    site.queue.submit("load")
    assert states(site) == [("running", 2), ("running", 1), ("pending", 0)]
    assert [box.start("Import").result for _ in range(2)] == ["succeeded", "skipped"]
    assert states(site) == [("failed", 2), ("done", 2), ("done", 1)] and not awake(box)


def test_a_skipped_run_claims_nothing(site):
    box = site.sandbox(on_demand(load={"run": "steps"}) + policy("window", deny="daily"))
    box.add_job("Import")
    site.queue.submit("load")
    assert box.start("Import").skipped and states(site) == [("pending", 0)] and awake(box)


@pytest.mark.parametrize("submits", [True, False])
def test_wake_never_commits_the_callers_transaction(site, box, submits):
    with closing(site.connect(autocommit=False)) as connection:
        client = Client(connection)
        table = "msdb.dbo.sysoperators" if isinstance(site, EngineSite) else "sysoperators"
        connection.execute(f"UPDATE {table} SET email_address = 'new' WHERE name = 'DBA'")
        if submits:
            client.submit("load")
        with pytest.raises(JobguardError, match="after the commit"):
            client.wake("load")
        connection.rollback()
        assert states(site) == [] and not site.sql("SELECT id FROM sysoperators WHERE email_address = 'new'")
        client.submit("load")
        connection.commit()
        (client if submits else Client(connection)).wake("load")
    assert awake(box)


def test_wake_leaves_the_callers_isolation_level(engine_site, monkeypatch):
    """Babelfish lets no procedure change the level inside a transaction, so the calls are left out."""
    monkeypatch.setattr(Requests, "submit", lambda *arguments: 1)
    monkeypatch.setattr(Requests, "wake", lambda *arguments: None)
    level = "SELECT transaction_isolation_level FROM sys.dm_exec_sessions WHERE session_id = @@SPID"
    with closing(engine_site.connect(autocommit=True)) as connection:
        connection.execute("SET TRANSACTION ISOLATION LEVEL SNAPSHOT")
        connection.autocommit = False
        client = Client(connection)
        client.submit("load")
        connection.commit()
        client.wake("load")
        assert connection.execute(level).fetchval() == 5


@pytest.mark.parametrize("value", ["9" * 5000, "1e999", "[" * 200 + "]" * 200], ids=["digits", "infinite", "deep"])
def test_parameters_that_python_cannot_read_fail_their_own_request_alone(site, run, value):
    site.live(on_demand(load={"run": "command", "command": [sys.executable, "-c", "pass"]}), "Import")
    site.call("jobguard.submit", method="load", parameters=f'{{"n": {value}}}')
    site.queue.submit("load")
    assert site.run("drain", "--job", "Import").code == 1
    bad, good = run("requests", "--json").json
    assert (bad["status"], good["status"]) == ("failed", "done") and value in bad["parameters"]["(unreadable)"]
    assert run("retry", "--method", "load").out.startswith("1 request")


def test_a_huge_request_id_is_one_that_does_not_exist(site, run):
    for arguments in (["requests", "--id"], ["retry"]):
        ran = run(*arguments, 10**30)
        assert ran.code == 1 and f"There is no request {10**30}" in ran.err


def test_a_result_that_comes_after_its_lease_is_refused_though_nothing_has_ended_the_lease(site, box):
    site.queue.submit("load")
    _, lease = site.queue.next(box.job_id, LOAD)
    box.advance("61s")
    assert site.queue.next(box.job_id, None, Result(lease, True)) == (False, None)
    assert states(site) == [("running", 1)]


def test_a_run_whose_outcome_was_lost_does_not_mark_its_requests_done(site):
    box = site.sandbox(on_demand(load={"run": "steps"}))
    box.add_job("Import", every="1m")
    site.queue.submit("load")
    box.start("Import", "succeeded")
    box.subsystems.broken = True
    box.start("Import", "failed")
    box.agent.tables.purge_history()
    box.sweep()
    assert "unknown" in [run.result for run in site.store.runs(9, RunFilter())]
    assert states(site) == [("failed", 1)]
