"""Time, priority, coalescing, cancelling and batches in the queue. It is 09:00 on a Monday."""

from datetime import datetime, timedelta

import pytest

from jobguard.model.errors import JobguardError
from jobguard.store.queue import Result, Terms
from jobguard.store.requests import Timing
from tests.support.site import at, on_demand

TWICE = Terms("load", max_attempts=2)


@pytest.fixture
def box(site):
    box = site.sandbox(on_demand(), timezone="Europe/Paris", now="2027-03-01 10:00")
    box.job_id = box.add_job("Import", every="1m").job_id
    return box


def claim(site, box, terms=TWICE, done=None):
    return site.queue.next(box.job_id, terms, done)[1]


def is_awake(box):
    return box.job("Import").schedules[0].enabled


def test_higher_first_then_oldest_first_and_none_before_its_time(site, box):
    timings = [
        Timing(delay="5m", priority=9),
        Timing(priority=-1),
        Timing(),
        Timing(priority=5),
        Timing(delay="1m"),
        Timing(),
    ]
    soon, last, old, urgent, next_minute, new = (site.queue.submit("load", timing=each) for each in timings)
    assert claim(site, box).request_id == urgent
    box.advance("1m")
    assert [claim(site, box).request_id for _ in range(4)] == [old, next_minute, new, last] and claim(site, box) is None
    box.advance("4m")
    assert claim(site, box).request_id == soon and site.queue.request(soon).not_before == at("2027-03-01 09:05")


def test_a_time_with_no_zone_is_the_servers(site, box):
    request_id = site.queue.submit("load", timing=Timing(at=datetime(2027, 7, 1, 12)))
    assert site.queue.request(request_id).not_before == at("2027-07-01 10:00")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"timing": Timing(at=at("2027-03-02 09:00"), delay="1h")}, "a time or a delay, not both"),
        ({"timing": Timing(delay=timedelta(-1))}, "from zero to ten years"),
        ({"timing": Timing(delay=30)}, "delay 30"),
        ({"timing": Timing(at="tomorrow")}, "is a datetime"),
        ({"timing": Timing(priority=2**31)}, "whole number"),
        ({"key": "a", "coalesce": "b"}, "a key or a coalesce name, not both"),
        ({"coalesce": "x" * 201}, "longer than 200"),
    ],
)
def test_options_that_are_refused(site, box, options, words):
    with pytest.raises(JobguardError, match=words):
        site.queue.submit("load", **options)
    assert site.queue.requests() == []


def test_a_far_off_request_keeps_the_schedule_on_only_if_no_sweep_is_running(site, box):
    box.sweep_every = timedelta(minutes=1)
    box.sweep()
    site.queue.submit("load", timing=Timing(delay="1h"))
    assert not is_awake(box)
    assert [box.sweep(f"2027-03-01 10:{minute}") for minute in (10, 20, 30, 40, 49)] == [[]] * 5
    assert not is_awake(box)
    assert box.sweep("2027-03-01 10:50") == [] and is_awake(box)
    assert box.start("Import").skipped and is_awake(box)
    site.queue.cancel(site.queue.requests()[0].id)
    box.advance("1h")
    site.queue.submit("load", timing=Timing(delay="5h"))
    assert box.start("Import").skipped and is_awake(box)


def test_a_repeated_key_is_told_apart(site, box):
    first, again = (site.queue.submit("load", key="a") for _ in range(2))
    assert first == again and (first.is_new, again.is_new) == (True, False)


def test_coalescing_keeps_the_earlier_time_and_the_higher_priority(site, box):
    def submit(**timing):
        request = site.queue.request(site.queue.submit("load", coalesce="totals", timing=Timing(**timing)))
        return request.not_before, request.priority

    assert submit(delay="2h", priority=3) == (at("2027-03-01 11:00"), 3)
    assert submit(delay="3h", priority=1) == (at("2027-03-01 11:00"), 3)
    assert submit(delay="1h", priority=4) == (at("2027-03-01 10:00"), 4)
    assert submit() == (None, 4)
    assert site.queue.submit("load", coalesce="Totals").is_new and len(site.queue.requests()) == 2
    claim(site, box)
    assert site.queue.submit("load", coalesce="totals").is_new


def test_submitters_neither_coalesce_with_nor_cancel_each_other(embedded_site):
    site = embedded_site
    site.sandbox(on_demand()).add_job("Import")
    ids = []
    for login in ("shop", "crm"):
        site.sql("INSERT INTO access VALUES ('submitter', ?, 'load')", login)
        with site.backend.session.logged_in(login):
            ids.append(site.queue.submit("load", coalesce="totals"))
    with site.backend.session.logged_in("crm"):
        site.queue.cancel(ids[1])
        with pytest.raises(JobguardError, match="that you may see"):
            site.queue.cancel(ids[0])
    assert [each.status for each in site.queue.requests()] == ["pending", "cancelled"]


@pytest.mark.parametrize(("end", "status"), [("stops", "cancelled"), ("succeeds", "done"), ("dies", "cancelled")])
def test_a_running_request_that_is_cancelled_is_never_tried_again(site, box, end, status):
    request_id = site.queue.submit("load")
    lease = claim(site, box)
    site.queue.cancel(request_id)
    assert site.queue.check_in(box.job_id, {}) == {request_id}
    if end == "dies":
        box.advance("2m")
        site.queue.renew(box.job_id, [], 60)
    else:
        claim(site, box, None, Result(lease, end == "succeeds"))
    assert site.queue.request(request_id).status == status and claim(site, box) is None


def test_what_cannot_be_cancelled_and_what_can_be_retried(site, box):
    first, second, third = site.queue.submit_many("load", [{}] * 3)
    site.queue.cancel(third)
    site.queue.cancel(third)
    lease = claim(site, box, TWICE._replace(most=10))
    with pytest.raises(JobguardError, match="others would be stopped"):
        site.queue.cancel(second)
    claim(site, box, None, Result(lease, True))
    with pytest.raises(JobguardError, match="is done already"):
        site.queue.cancel(first)
    site.queue.retry(third)
    assert claim(site, box).request_id == third and site.queue.check_in(box.job_id, {}) == set()


def test_a_batch_is_settled_together_and_tried_again_singly(site, box):
    ids = site.queue.submit_many("load", [{"n": n} for n in range(5)])
    terms = TWICE._replace(most=3)
    lease = claim(site, box, terms)
    assert lease.request_ids == ids[:3] and [each.parameters["n"] for each in site.queue.requests()] == [*range(5)]
    taken, lease = [], claim(site, box, terms, Result(lease, False))
    while lease:
        taken.append(lease.request_ids)
        lease = claim(site, box, terms, Result(lease, lease.request_id != ids[1]))
    assert taken == [[ids[0]], [ids[1]], [ids[2]], ids[3:]]
    assert [each.status for each in site.queue.requests()] == ["done", "failed", "done", "done", "done"]


def test_progress_and_a_result_belong_to_their_attempt(site, box):
    request_id = site.queue.submit("load")
    lease = claim(site, box)
    site.queue.check_in(box.job_id, {lease: "row 5 of 'é'"})
    assert site.queue.request(request_id).progress == "row 5 of 'é'"
    lease = claim(site, box, done=Result(lease, False, results={request_id: "1"}))
    assert (site.queue.request(request_id).progress, site.queue.request(request_id).result) == (None, None)
    claim(site, box, None, Result(lease, True, results={request_id: f'{{"text": "é{"x" * 9000}"}}'}))
    assert site.queue.request(request_id).result == {"text": "é" + "x" * 9000}


def test_a_failure_for_good_uses_no_further_attempt(site, box):
    request_id = site.queue.submit("load")
    assert claim(site, box, done=Result(claim(site, box), False, for_good=True)) is None
    assert site.queue.request(request_id)[3:5] == ("failed", 1)


def test_results_are_pruned_with_their_requests(site, box):
    request_id = site.queue.submit("load")
    claim(site, box, None, Result(claim(site, box), True, results={request_id: "1"}))
    box.sweep("2027-07-01 09:00")
    assert site.queue.requests() == site.sql("SELECT * FROM jobguard.reports") == []


def test_the_commands(site, box, run):
    submitted = run("submit", "load", "--at", "2027-03-02 10:00", "--priority", "-2", "--coalesce", "a", "--json").json
    assert run("submit", "load", "--delay", "3d", "--priority", "-2", "--coalesce", "a", "--json").json == submitted | {
        "is_new": False
    }
    assert "priority -2; not before 2027-03-02 09:00:00 UTC" in run("requests").out
    assert "is still pending" in run("wait", submitted["id"], "--timeout", "0s").err
    assert run("cancel", submitted["id"], 10**9)[:2] == (1, f"Request {submitted['id']} is cancelled.\n")
    assert run("wait", submitted["id"]).code == 1 and run("retry", submitted["id"]).code == 0
    claim(site, box, None, Result(claim(site, box), True, results={submitted["id"]: '{"rows": 5}'}))
    assert run("wait", submitted["id"])[:2] == (0, '{"rows": 5}\n')


@pytest.mark.parametrize("option", ["key", "coalesce"])
def test_a_blank_name_joins_no_requests(site, box, option):
    assert len({site.queue.submit("load", **{option: blank}) for blank in ("", "", " ", " ")}) == 4


def test_a_submitter_cannot_read_the_log_of_a_batch(embedded_site):
    site = embedded_site
    job_id = site.sandbox(on_demand()).add_job("Import").job_id
    site.queue.submit_many("load", [{}, {}])
    site.sql("UPDATE jobguard.requests SET submitted_by = 'app ' || id")
    site.queue.next(job_id, None, Result(site.queue.next(job_id, Terms("load", most=2))[1], True, "x" * 5000))
    assert all(each.output.endswith("xxx") for each in site.queue.requests())
    with site.backend.session.logged_in("app 1"):
        (own,) = site.queue.requests()
    assert "only the job's owner" in own.output
