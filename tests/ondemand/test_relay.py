"""Brief procedures, whose requests are claimed in the batch that runs them."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import pytest

from jobguard.guard.guard import Guard
from jobguard.ondemand import relay
from jobguard.ondemand.drain import Drain
from jobguard.ondemand.workers import Workers
from jobguard.store.queue import Terms, relaying
from tests.support.site import MONDAY, at, on_demand

WORK = """CREATE TABLE dbo.seen (id int IDENTITY, code int, text nvarchar(max));
GO
CREATE PROCEDURE dbo.work @code int, @text nvarchar(max) = NULL
AS
BEGIN
    IF @text = N'complain' RAISERROR('It complained.', 16, 1);
    INSERT jobguard_test.dbo.seen (code, text) VALUES (@code, @text);
    IF @text = N'wait' UPDATE jobguard_test.dbo.seen SET text = text WHERE code = 0;
    IF @text = N'rows' SELECT 7 AS code;
    IF @text = N'throw' THROW 50001, N'It threw.', 1;
    IF @text = N'return' RETURN 1;
    IF @text = N'open' BEGIN TRANSACTION;
    RETURN 0;
END;"""


class Bench:
    """A drain in this process, whose relays are counted and can be disturbed."""

    def __init__(self, site):
        self.site, self.before, self.offered, self.relayed = site, {}, [], []

    def drain(self, texts, lease_seconds=60, **settings):
        site, bench = self.site, self
        method = {"run": "procedure", "procedure": "jobguard_test.dbo.work", "retry_after": "0s"} | settings
        self.job_id = site.live(on_demand(load=method), "Import").job("Import").job_id
        asked = [each if isinstance(each, dict) else {"code": code, "text": each} for code, each in enumerate(texts)]
        ids = [site.queue.submit("load", each) for each in asked]

        class Watched(Drain):
            def offer(self, done, upcoming):
                bench.before.pop(ids.index(upcoming.request_id), lambda: None)()
                return super().offer(done, upcoming)

            def settle(self, done, upcoming, claimed):
                (bench.relayed if claimed else bench.offered).append(ids.index(upcoming.request_id))
                super().settle(done, upcoming, claimed)

        guard = Guard(site.store)
        with closing(site.backend.another(60)) as self.other:
            drained = Workers(Watched(guard, guard.attached("Import"), lease_seconds), site.backend).run()
        self.requests = site.queue.requests()
        self.ran = [row["code"] for row in site.sql("SELECT code FROM jobguard_test.dbo.seen ORDER BY id")]
        assert not drained.faults and drained.done == self.statuses.count("done")
        return drained

    @property
    def statuses(self):
        return [each.status for each in self.requests]


@pytest.fixture
def bench(engine_site, database, monkeypatch):
    """However slow the server is, every request that can be relayed is."""
    database("jobguard_test", WORK)
    monkeypatch.setattr(relay, "_BRIEF_SECONDS", 600)
    monkeypatch.setattr(relay, "_FRESH_SECONDS", 600)
    return Bench(engine_site)


def test_each_request_runs_once_in_order_with_its_own_parameters(bench, monkeypatch):
    monkeypatch.setattr(relay, "_MOST_AHEAD", 4)
    texts = ["a", "é 数 😀 '?", None, "rows", "", "x" * 7000, "b", "c", "y" * 17000, "d"]
    assert bench.drain(texts).ok and bench.relayed == [1, 2, 3, 4, 6, 7]
    assert [row["text"] for row in bench.site.sql("SELECT text FROM jobguard_test.dbo.seen ORDER BY id")] == texts
    for request in bench.requests:
        assert (request.status, request.attempts, request.output) == ("done", 1, None)
        assert request.started_at <= request.finished_at


@pytest.mark.parametrize(
    ("text", "words", "runs"),
    [
        ("throw", "It threw.", 2),
        ("complain", "It complained.", 2),
        ("return", "returned 1", 2),
        ("open", "ransaction count", 2),
        ({"code": 2, "wrong": 1}, "wrong", 0),
        ({"code = 1; --": 2}, "cannot be the name", 0),
    ],
)
def test_a_failure_is_the_requests_own_and_uses_its_attempts(bench, text, words, runs):
    bench.drain(["a", "b", text, "c"], attempts=2)
    assert bench.statuses == ["done", "done", "failed", "done"] and 2 in bench.relayed + bench.offered
    assert bench.ran == [0, 1, *[2] * runs, 3] and [each.attempts for each in bench.requests] == [1, 1, 2, 1]
    assert words in bench.requests[2].output


def test_a_return_code_that_is_not_checked_is_a_success(bench):
    assert bench.drain(["a", "return", "b"], check_return_code=False).ok
    assert bench.ran == [0, 1, 2] and bench.relayed == [1, 2]


@pytest.mark.parametrize("checked", [True, False])
def test_a_request_that_another_drain_took_is_left_to_it(bench, checked):
    bench.before[2] = lambda: bench.other.call("jobguard.next_request", job_id=bench.job_id, method="load")
    bench.drain(["a", "b", "c", "d"], check_return_code=checked)
    assert bench.offered == [2] and bench.ran == [0, 1, 3]
    assert bench.statuses == ["done", "done", "running", "done"]


def test_a_pause_holds_the_very_next_request(bench):
    bench.before[2] = lambda: bench.other.query("UPDATE jobguard.jobs SET paused_until = '2099-01-01';")
    bench.drain(["a", "b", "c", "d"])
    assert bench.ran == [0, 1] and [each.attempts for each in bench.requests] == [1, 1, 0, 0]


def test_a_window_that_closes_holds_the_very_next_request(bench, monkeypatch):
    monkeypatch.setattr(Drain, "obstacle", lambda drain: "closed" if bench.relayed else None)
    assert bench.drain(["a", "b", "c"]).stopped == "closed"
    assert bench.ran == [0, 1] and bench.statuses == ["done", "done", "pending"]


def test_a_long_request_among_brief_ones_keeps_its_lease(bench):
    def block():
        bench.other.query("BEGIN TRANSACTION; UPDATE jobguard_test.dbo.seen SET text = text WHERE code = 0;")
        threading.Timer(10, bench.other.query, ["COMMIT;"]).start()

    bench.before[2] = block
    assert bench.drain(["a", "b", "wait", "c"], lease_seconds=5).ok and bench.statuses == ["done"] * 4
    assert bench.relayed == [1, 2, 3]
    assert bench.requests[2].finished_at - bench.requests[2].started_at > timedelta(seconds=5)


def test_an_old_list_is_not_followed(bench, monkeypatch):
    monkeypatch.setattr(relay, "_FRESH_SECONDS", 0)
    assert bench.drain(["a", "b", "c"]).ok and bench.ran == [0, 1, 2] and not bench.relayed + bench.offered


def test_several_workers_do_not_relay(bench):
    assert bench.drain(["a"] * 6, workers=2).ok and sorted(bench.ran) == [*range(6)] and not bench.relayed


@pytest.mark.parametrize("missing", ["read_ahead", "relay_request"])
def test_a_server_that_was_not_upgraded_is_still_drained(bench, missing):
    bench.site.sql(f"DROP PROCEDURE jobguard.{missing};")
    try:
        assert bench.drain(["a", "b", "c"]).ok and bench.ran == [0, 1, 2] and not bench.relayed
    finally:
        bench.site.engine.install()


def test_a_relay_needs_a_live_lease_and_a_request_of_the_same_job(engine_site):
    site, queue = engine_site, engine_site.queue
    steps = {"run": "steps"}
    box = site.sandbox(on_demand(load=steps) + on_demand("Export", save=steps).replace("imports", "exports"))
    box.add_job("Import")
    box.add_job("Export")
    job_id, ids = box.job("Import").job_id, [queue.submit(method) for method in ("load", "load", "save", "load")]
    first = queue.next(job_id, Terms("load"))[1]
    second, last = queue.read_ahead(job_id, first, 10)

    def relayed(done, upcoming):
        return site.backend.return_code(*relaying(done, upcoming)) == 0

    assert not relayed(first, first._replace(request_id=ids[2])) and not relayed(first, first)
    assert not relayed(second, last)
    assert relayed(first, second) and not relayed(first, last)
    site.engine.set_clock(at(MONDAY) + timedelta(seconds=61))
    assert not relayed(second, last)
    assert [each.status for each in queue.requests()] == ["done", "running", "pending", "pending"]
    assert [each.request_id for each in queue.renew(job_id, [], 60)[0]] == [second.request_id]


def test_of_two_relays_for_one_request_one_wins(engine_site):
    site, queue = engine_site, engine_site.queue
    job_id, both = site.live(on_demand(), "Import").job("Import").job_id, threading.Barrier(2)
    with closing(site.backend.another(60)) as other, ThreadPoolExecutor(2) as pool:
        held = [queue.submit("load") and queue.next(job_id, Terms("load", lease_seconds=600))[1] for _ in range(2)]

        def race(backend, done, upcoming):
            both.wait()
            return backend.return_code(*relaying(done, upcoming))

        for _ in range(100):
            upcoming = held[0]._replace(request_id=queue.submit("load"))
            codes = list(pool.map(race, (site.backend, other), held, [upcoming] * 2))
            assert sorted(codes) == [0, 1]
            held[codes.index(0)] = upcoming
    assert len(queue.requests(status="running")) == 2
