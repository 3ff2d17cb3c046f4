"""A drain's workers, leases and timeouts, in virtual time."""

import time

import pytest

from jobguard.api import Workload
from jobguard.model.errors import JobguardError
from jobguard.ondemand.drain import Drain
from jobguard.store.queue import Lease, Queue, Result
from jobguard.testing import Sandbox
from tests.ondemand.virtual_time import PROCEDURE, Connection, Rig
from tests.support.site import MONDAY, at, on_demand, policy

DONE, FAILED, WAITING = ("done", 1), ("failed", 1), ("pending", 0)


@pytest.fixture
def rig(clock):
    def make(*requests, others="", **settings):
        made = Rig(Sandbox(on_demand(load=PROCEDURE | settings, send=PROCEDURE) + others, now=MONDAY), clock)
        made.submit(*requests)
        return made

    return make


def test_one_worker_takes_requests_oldest_first_and_the_drain_ends_with_the_last(rig, clock):
    job = rig({"takes": 3}, {"takes": 1, "returns": 9}, {"takes": 1.5})
    drained = job.drain()
    assert job.times() == [(0, 3), (3, 4), (4, 5.5)] and clock.now == 5.5
    assert job.fates() == [DONE, FAILED, DONE] and (drained.done, drained.ok, drained.faults) == (2, False, [])
    assert not job.box.job("Import").schedules[0].enabled
    assert not any(each.is_alive() for each in clock.threads)


def test_workers_and_methods_run_side_by_side_but_no_more_than_allowed(rig):
    job = rig(*[{"takes": 2}] * 3, workers=2)
    job.submit({"takes": 1}, method="send")
    assert job.drain().done == 4 and sorted(job.times()) == [(0, 1), (0, 2), (0, 2), (2, 4)]


def test_a_free_worker_takes_a_late_request_within_a_second_while_another_is_busy(rig, clock):
    job = rig({"takes": 10})
    clock.at(4.5, lambda: job.submit({"takes": 1}, method="send"))
    assert job.drain().done == 2 and job.times() == [(0, 10), (5, 6)] and clock.now == 10


def test_a_worker_keeps_one_connection_with_no_time_limit_for_its_work_and_closes_all(rig):
    job = rig({}, {})
    job.drain()
    (used,) = {each.connection for each in job.work}
    assert used.query_seconds == 0 and all(each.closed for each in job.connections)
    assert [each.query_seconds for each in job.connections if each is not used] == [60, 60]


def test_work_that_outlasts_its_lease_has_it_renewed_four_times_a_lease(rig, clock, monkeypatch):
    job, renewals, renew = rig({"takes": 19}), [], Queue.renew
    monkeypatch.setattr(Queue, "renew", lambda *arguments: renewals.append(clock.now) or renew(*arguments))
    assert job.drain(lease_seconds=8).ok and job.fates() == [DONE]
    assert renewals[1:-1] == list(range(2, 19, 2))


def test_work_is_stopped_at_its_timeout_and_the_next_request_gets_its_own_time(rig):
    job = rig({"takes": 99}, {"takes": 4}, timeout="5s")
    job.drain()
    assert job.times() == [(0, 5), (5, 9)] and job.fates() == [FAILED, DONE]
    assert "timed out after 5s" in job.queue.requests()[0].output


def test_a_lost_lease_ends_that_work_at_the_next_renewal_and_no_other(rig, clock):
    job = rig({"takes": 40}, {"takes": 20}, workers=2)
    taken = Result(Lease(job.queue.requests()[0].id, 1, "load", "{}", True), False, "Ended elsewhere.")
    clock.at(5, lambda: job.queue.next(job.job.job_id, None, taken))
    assert job.drain().done == 1 and job.times() == [(0, 15), (0, 20)]
    assert job.fates() == [FAILED, DONE] and job.queue.requests()[0].output == "Ended elsewhere."


def test_work_ends_a_lease_after_its_claim_or_its_last_renewal_though_the_renewal_hangs(rig, clock, monkeypatch):
    job, renew = rig({"takes": 99}, workers=2), Queue.renew

    def hang(*arguments):
        clock.sleep(30 if clock.now == 4 else 0)
        return renew(*arguments)

    monkeypatch.setattr(Queue, "renew", hang)
    clock.at(5.5, lambda: job.submit({"takes": 99}))
    drained = job.drain(lease_seconds=8)
    assert job.times() == [(0, 10), (6, 14)] and job.fates() == [FAILED, FAILED]
    assert not drained.ok and not drained.faults


class Batches(Workload):
    """It is between two calls whenever it is stopped, so there is none to cancel."""

    kind = "batches"

    def run(self, work):
        for _ in range(30):
            work.run_procedure("load", {})
            time.sleep(1.3)


@pytest.mark.parametrize(("cause", "batches"), [("ended elsewhere", 2), ("outage", 7)])
def test_work_that_has_lost_its_lease_starts_no_further_batch(clock, cause, batches):
    job = Rig(Sandbox(on_demand(load={"run": "batches"}), now=MONDAY, plugins=[Batches]), clock)
    taken = Result(Lease(*job.submit({}), 1, "load", "{}", True), False)
    if cause == "outage":
        job.outages.append((1, 9.5))
    else:
        clock.at(1, lambda: job.queue.next(job.job.job_id, None, taken))
    assert job.drain(lease_seconds=8).done == 0 and len(job.work) == batches


@pytest.mark.parametrize("outage", [(1, 18.5), (41, 58.5)])
def test_work_goes_on_through_an_outage_that_ends_just_inside_its_lease(rig, outage):
    job = rig({"takes": 65}, {})
    job.outages.append(outage)
    assert job.drain(lease_seconds=20).ok and job.fates() == [DONE, DONE]


def test_a_drain_waits_for_a_server_that_is_away_as_it_asks_for_a_request(rig, clock):
    job = rig({"takes": 10})
    job.outages.append((1.5, 5))
    clock.at(6, lambda: job.submit({}, method="send"))
    assert job.drain().ok and job.fates() == [DONE, DONE]


def test_an_outage_longer_than_the_lease_stops_the_work_and_fails_the_drain_with_one_fault(rig):
    job = rig({"takes": 99, "rollback": 3}, {})
    job.outages.append((1, 13))
    drained = job.drain(lease_seconds=8)
    assert job.times() == [(0, 11)] and job.fates() == [FAILED, WAITING]
    assert drained.faults == ["The server did not answer."] and drained.left == {"load": 1}


@pytest.mark.parametrize(("blind_until", "second"), [(10.5, DONE), (11.5, WAITING)])
def test_a_drain_that_cannot_read_its_job_for_a_lease_finishes_its_work_and_takes_no_more(
    rig, clock, monkeypatch, blind_until, second
):
    job, look_again = rig({"takes": 20}, {}), Drain.look_again

    def look(drain):
        if 3 < clock.now < blind_until:
            raise JobguardError("The job cannot be read.")
        look_again(drain)

    monkeypatch.setattr(Drain, "look_again", look)
    assert job.drain(lease_seconds=8).ok is (second == DONE) and job.fates() == [DONE, second]


def test_a_worker_that_breaks_fails_the_drain_and_the_others_take_no_more(rig, monkeypatch):
    job, another = rig({"takes": 2}, {}), Connection.another

    def only_two(connection, seconds):
        if len(job.connections) == 2:
            raise OSError("too many connections")
        return another(connection, seconds)

    monkeypatch.setattr(Connection, "another", only_two)
    assert job.drain().faults == ["OSError: too many connections"] and job.fates() == [DONE, WAITING]


def test_requests_for_a_method_that_is_gone_fail_the_drain(rig):
    job = rig({})
    job.box.set_policies(on_demand(send=PROCEDURE))
    assert "'load'" in job.drain().faults[0] and job.fates() == [WAITING]


def test_no_request_is_taken_once_the_window_has_closed(rig):
    job = rig({"takes": 59}, {"takes": 2}, {}, others=policy("window", deny="09:01-10:00"))
    drained = job.drain()
    assert job.fates() == [DONE, DONE, WAITING] and drained.ok and "blackout" in drained.stopped


def test_a_pause_during_a_drain_lets_the_work_in_hand_finish_and_is_given_as_the_reason(rig, clock):
    job = rig({"takes": 20}, {})
    clock.at(1, lambda: job.box.store.control("pause", "Import", "patching", at("2027-03-02")))
    assert job.drain().stopped == "patching (pause)" and job.fates() == [DONE, WAITING]


@pytest.mark.parametrize(("rollback", "gone_by"), [(3, 5), (99, 22)])
def test_ctrl_c_stops_the_work_and_waits_up_to_twenty_seconds_for_it_to_clean_up(rig, clock, rollback, gone_by):
    job, clock.interrupt_at = rig({"takes": 99, "rollback": rollback}, {}), 2
    with pytest.raises(KeyboardInterrupt):
        job.drain()
    assert clock.now == pytest.approx(gone_by, abs=0.15) and job.fates()[1] == WAITING
    assert all(each.daemon for each in clock.threads), "A thread would keep the process alive."
    if rollback < 20:
        assert "drain was stopped" in job.queue.requests()[0].output


def test_no_request_is_taken_after_a_window_closed_during_an_outage(rig):
    job = rig({"takes": 55}, {}, others=policy("window", jobs="Import", deny="09:01-10:00"))
    job.outages.append((50, 80))
    job.drain()
    assert job.fates() == [DONE, WAITING]


def test_a_late_result_does_not_stop_the_renewal_of_the_next_attempt(rig):
    job = rig({}, attempts=2, retry_after="0s")
    box, queue = job.box, job.queue
    drain = Drain(box.guard, box.guard.attached("Import"), lease_seconds=60)
    first = drain.take(queue, "load")
    box.advance("61s")
    assert drain.renew() == [first]
    assert drain.take(queue, "load").attempt == 2
    drain.take(queue, None, Result(first, succeeded=True))
    for _ in range(2):
        box.advance("40s")
        drain.renew()
    assert queue.requests()[0].status == "running"
