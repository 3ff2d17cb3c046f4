"""Which request a drain takes next, when it stops, and when it refuses to begin."""

import pytest

from jobguard.api import JobguardError, Policy, Skip
from jobguard.embedded.jobs import attach_jobs
from jobguard.engine.catalog import Catalog
from jobguard.ondemand.drain import Drain
from jobguard.runtime.check import check
from jobguard.runtime.guard import Guard
from jobguard.setup.attach import Options
from jobguard.store.queue import Ended, Queue, Result
from jobguard.testing import Sandbox
from tests.support.site import MONDAY, at, on_demand, policy

COMMAND = {"run": "command", "command": ["load.exe"]}
IMPORTS = on_demand(load=COMMAND)
BLACKOUT = policy("window", deny="09:00-10:00")


def observed(text, mode="observe"):
    return text.replace("jobs =", f'mode = "{mode}"\njobs =', 1)


class Moody(Policy):
    kind = "moody"

    does: str
    harmful: bool = True

    def decide(self, facts):
        if self.does == "break":
            raise RuntimeError("out of order")
        return [Skip("never", firm=True)] if self.does == "skip" else []

    def forbids(self, facts):
        return self.harmful


class Import:
    """An attached job with some requests for `load`."""

    def __init__(self, policies=IMPORTS, requests=1):
        self.box = Sandbox(policies, now=MONDAY, plugins=[Moody])
        self.job_id, self.queue = self.box.add_job("Import").job_id, Queue(self.box.store.backend)
        self.ids = [self.queue.submit("load") for _ in range(requests)]

    def drain(self, guard=None, **options):
        guard = guard or self.box.guard
        return Drain(guard, guard.attached("Import"), clock=lambda: self.box.now, **options)

    def guard_reading(self, folder, text, **options):
        (folder / "main.toml").write_text(text)
        return Guard(self.box.store, str(folder), **{"catalog": self.box.guard.catalog} | options)

    def begin_a_run_once(self):
        self.box.store.control("run_once", "Import")
        self.box.agent.tables.started(self.job_id, self.box.now)
        assert check(self.box.guard, "Import", start=self.box.now.replace(tzinfo=None)).decision.verdict.action == "run"

    def pause(self, until):
        self.box.store.control("pause", "Import", "patching", at(until))

    def fates(self):
        return [(each.status, each.attempts) for each in self.queue.requests()]

    @property
    def awake(self):
        return self.box.job("Import").schedules[0].enabled


def test_a_drain_that_finishes_every_request_switches_the_schedule_off():
    job = Import(requests=2)
    drain = job.drain()
    first = drain.take(job.queue, "load")
    second = drain.take(job.queue, "load", Result(first, True))
    assert [first.request_id, second.request_id] == job.ids
    assert drain.take(job.queue, "load", Result(second, True)) is None and drain.renew() == []
    drained = drain.close()
    assert drained == (2, [], {}, None, []) and drained.ok and not job.awake


def test_each_method_has_as_many_lanes_as_workers():
    assert Import(on_demand(load=COMMAND | {"workers": 2}, send=COMMAND)).drain().lanes == ["load", "load", "send"]


def test_a_failure_waits_to_retry_and_only_the_last_attempt_fails_the_drain():
    job = Import(on_demand(load=COMMAND | {"attempts": 2, "retry_after": "5m"}))
    drain = job.drain()
    assert drain.take(job.queue, "load", Result(drain.take(job.queue, "load"), False, "busy")) is None
    drained = drain.close()
    assert drained == (0, [Ended(*job.ids, "load", "pending", "busy")], {"load": 1}, None, [])
    assert drained.ok and job.awake
    job.box.advance("299s")
    drain = job.drain()
    assert drain.take(job.queue, "load") is None
    job.box.advance("1s")
    drain.take(job.queue, "load", Result(drain.take(job.queue, "load"), False, "still busy"))
    drained = drain.close()
    assert drained.ended == [Ended(*job.ids, "load", "failed", "still busy")] and not drained.ok and not job.awake


def test_a_result_can_be_handed_in_without_taking_another_request():
    job = Import(requests=2)
    drain = job.drain()
    assert drain.take(job.queue, None, Result(drain.take(job.queue, "load"), True)) is None
    assert job.fates() == [("done", 1), ("pending", 0)]


@pytest.mark.parametrize(("options", "lease"), [({}, 60), ({"lease_seconds": 200}, 200)])
def test_a_lease_lasts_its_length_from_the_claim_and_from_each_renewal(options, lease):
    job = Import()
    drain = job.drain(**options)
    held = drain.take(job.queue, "load")
    for _ in range(2):
        job.box.advance(f"{lease}s")
        assert drain.renew() == []
    job.box.advance(f"{lease + 1}s")
    assert drain.renew() == [held] and job.fates() == [("failed", 1)]
    assert not drain.close().ok


@pytest.mark.parametrize("succeeded", [True, False])
def test_a_result_that_comes_after_its_lease_is_ignored(succeeded):
    job = Import()
    drain = job.drain()
    held = drain.take(job.queue, "load")
    job.box.advance("61s")
    drain.take(job.queue, "load", Result(held, succeeded, "too late"))
    drained = drain.close()
    assert drained.done == 0 and ["lease ran out" in each.output for each in drained.ended] == [True]
    assert job.fates() == [("failed", 1)]


def test_a_late_result_does_not_undo_the_retry_that_overtook_it():
    job = Import(on_demand(load=COMMAND | {"attempts": 2, "retry_after": "0s"}))
    drain = job.drain()
    first = drain.take(job.queue, "load")
    job.box.advance("61s")
    drain.renew()
    drain.take(job.queue, None, Result(drain.take(job.queue, "load"), True))
    drain.take(job.queue, None, Result(first, False))
    assert drain.close().ok and job.fates() == [("done", 2)]


def test_a_drain_begins_by_taking_back_the_requests_of_one_that_was_killed():
    job = Import(on_demand(load=COMMAND | {"attempts": 2, "retry_after": "0s"}))
    job.drain().take(job.queue, "load")
    job.box.advance("61s")
    assert job.drain().take(job.queue, "load").attempt == 2


def test_requests_wait_with_the_schedule_on_from_the_second_that_a_window_closes():
    job = Import(IMPORTS + policy("window", deny="09:01-10:00"), requests=2)
    drain = job.drain()
    job.box.advance("59s")
    held = drain.take(job.queue, "load")
    job.box.advance("1s")
    assert drain.take(job.queue, "load", Result(held, True)) is None and drain.take(job.queue, "load") is None
    drained = drain.close()
    assert "blackout" in drained.stopped and drained.stopped.endswith("(window)") and drained.ok
    assert job.fates() == [("done", 1), ("pending", 0)] and job.awake


def test_a_closed_window_is_not_blamed_when_no_request_is_left():
    assert Import(IMPORTS + BLACKOUT, requests=0).drain().close().stopped is None


def test_policies_are_asked_once_a_second_however_many_requests_there_are(monkeypatch):
    job, asked = Import(IMPORTS + policy("moody", does="nothing")), []
    monkeypatch.setattr(Moody, "decide", lambda self, facts: asked.append(facts.now))
    times = iter(at(f"{MONDAY}:{seconds}") for seconds in ("00.1", "00.9", "01.0"))
    drain = Drain(job.box.guard, job.box.guard.attached("Import"), clock=lambda: next(times))
    assert [drain.obstacle() for _ in range(3)] == [None] * 3 and asked == [at(MONDAY), at(f"{MONDAY}:01")]


def test_a_drain_started_with_no_request_takes_one_that_arrives():
    job = Import(requests=0)
    drain = job.drain()
    assert job.queue.submit("load") == drain.take(job.queue, "load").request_id


def test_an_edited_policy_file_stops_a_drain_when_it_looks_again(tmp_path):
    job = Import()
    drain = job.drain(job.guard_reading(tmp_path, IMPORTS))
    assert drain.obstacle() is None
    (tmp_path / "main.toml").write_text(IMPORTS + BLACKOUT)
    drain.look_again()
    assert drain.take(job.queue, "load") is None


@pytest.mark.parametrize(
    ("other", "on_error", "stops"),
    [
        (observed(BLACKOUT), None, False),
        (policy("moody", does="nothing"), None, False),
        (policy("moody", does="break", harmful=False), None, False),
        (policy("moody", does="break"), "run", False),
        (policy("moody", does="break"), None, True),
    ],
)
def test_a_broken_policy_stops_a_drain_only_where_running_unchecked_could_do_harm(other, on_error, stops):
    job = Import()
    attach_jobs(job.box.guard, ["Import"], Options(on_error=on_error))
    job.box.set_policies(IMPORTS + other)
    drain = job.drain()
    assert (drain.take(job.queue, "load") is None) is stops
    assert ("out of order" in (drain.close().stopped or "")) is stops


def test_a_pause_stops_a_drain_until_it_ends():
    job = Import()
    job.pause("2027-03-01 09:30")
    drain = job.drain()
    assert drain.obstacle() == "patching (pause)"
    job.box.advance("30m")
    assert drain.take(job.queue, "load")


def test_run_once_gets_the_drain_past_the_window_and_the_pause_that_it_got_the_check_past():
    job = Import(IMPORTS + BLACKOUT)
    job.pause("2027-03-02")
    job.begin_a_run_once()
    assert job.drain().take(job.queue, "load")


@pytest.mark.parametrize("paused_before", [True, False])
def test_a_pause_that_begins_after_a_run_once_stops_its_drain(paused_before):
    job = Import()
    if paused_before:
        job.pause("2027-03-02")
    job.begin_a_run_once()
    drain = job.drain()
    job.pause("2027-03-03")
    assert drain.take(job.queue, "load") is None
    drain.look_again()
    assert drain.obstacle() == "patching (pause)"


@pytest.mark.parametrize("later", [policy("window", "other", deny="daily"), policy("moody", does="skip")])
def test_run_once_waives_neither_a_later_skip_nor_a_firm_one(later):
    job = Import(IMPORTS + BLACKOUT)
    job.begin_a_run_once()
    job.box.set_policies(IMPORTS + BLACKOUT + later)
    assert job.drain().take(job.queue, "load") is None


def test_a_drain_by_hand_gets_nothing_from_a_run_once_that_has_ended():
    job = Import(IMPORTS + BLACKOUT)
    job.box.store.control("run_once", "Import")
    assert job.box.start("Import").result == "succeeded"
    job.queue.submit("load")
    assert job.drain().take(job.queue, "load") is None


def test_requests_for_a_method_that_the_policy_has_lost_fail_the_drain_and_wait():
    job = Import(on_demand(load=COMMAND, Send=COMMAND))
    job.queue.submit("Send")
    job.box.set_policies(on_demand(SEND=COMMAND))
    drained = job.drain().close()
    assert ["'load'" in each for each in drained.faults] == [True] and not drained.ok and job.awake


def does_nothing(job):
    drain, was_awake = job.drain(), job.awake
    drained = drain.close()
    assert (drain.lanes, drained.ok, drained.left, job.awake) == ([], True, {}, was_awake)
    return "no on_demand policy was enforced" in drained.stopped


@pytest.mark.parametrize("requests", [0, 1])
def test_an_observed_job_drains_nothing_and_its_schedule_stays_on(requests):
    job = Import(observed(IMPORTS), requests)
    assert does_nothing(job) and job.awake


@pytest.mark.parametrize("before", [observed(IMPORTS), ""])
def test_a_job_that_polled_at_its_last_check_drains_nothing_until_the_next(before):
    job = Import(observed(IMPORTS))
    job.box.set_policies(before)
    job.box.sweep()
    job.box.set_policies(IMPORTS)
    assert does_nothing(job)
    job.box.sweep()
    assert job.drain().take(job.queue, "load")


def test_a_job_with_no_steps_of_its_own_drains_as_soon_as_its_policy_is_back():
    job = Import()
    job.box.set_policies("")
    job.box.sweep()
    job.box.set_policies(IMPORTS)
    assert job.drain().take(job.queue, "load")


def test_with_its_policy_gone_a_drain_fails_only_if_requests_wait():
    job = Import(requests=0)
    job.box.set_policies(observed(BLACKOUT))
    assert does_nothing(job)
    job.queue.submit("load")
    with pytest.raises(JobguardError, match="No on_demand policy selects the job 'Import'"):
        job.drain()


@pytest.mark.parametrize(
    ("attached_with", "now", "words"),
    [
        ("", "", "No on_demand policy selects"),
        ("", IMPORTS, "no queue yet"),
        (on_demand(load={"run": "steps"}), on_demand(load={"run": "steps"}), "start the job instead"),
    ],
)
def test_a_drain_of_a_job_that_is_not_set_up_for_one_says_what_to_do(attached_with, now, words):
    job = Import(attached_with, requests=0)
    job.box.set_policies(now)
    with pytest.raises(JobguardError, match=words):
        job.drain()


def test_a_drain_never_launches_from_the_last_good_copy(tmp_path):
    job = Import()
    with pytest.raises(JobguardError, match=r"requests wait\. .*main\.toml"):
        job.drain(job.guard_reading(tmp_path, IMPORTS + "colour = 1"))
    with pytest.raises(JobguardError, match=r"requests wait\. Give --policies"):
        job.drain(Guard(job.box.store, catalog=job.box.guard.catalog))
    assert job.fates() == [("pending", 0)]


def test_a_drain_whose_plugin_is_missing_says_so_though_no_request_waits():
    job = Import(requests=0)
    with pytest.raises(JobguardError, match=r"cannot be read.*is not known"):
        job.drain(Guard(job.box.store, catalog=Catalog([])))


def test_another_policy_that_only_observes_does_not_stop_the_drain():
    job = Import(observed(policy("delay", failures=1, for_="1h")) + IMPORTS)
    assert job.drain().take(job.queue, "load")


def test_a_broken_policy_of_another_kind_is_not_taken_for_the_missing_on_demand_policy():
    job = Import(requests=0)
    job.box.set_policies(policy("primary_replica", database="Nowhere"))
    assert does_nothing(job)


def test_a_drain_looks_again_at_its_own_job_and_no_other():
    job = Import(IMPORTS + on_demand("Export", send=COMMAND).replace("imports", "exports"))
    job.box.add_job("Export")
    drains = [job.drain(), Drain(job.box.guard, job.box.guard.attached("Export"))]
    job.pause("2027-03-02")
    for drain in drains:
        drain.look_again()
    assert [drain.obstacle() for drain in drains] == ["patching (pause)", None]


def test_a_fault_in_another_policy_does_not_hold_the_requests_up(tmp_path):
    job = Import()
    assert job.drain(job.guard_reading(tmp_path, IMPORTS + policy("delay"))).take(job.queue, "load")
