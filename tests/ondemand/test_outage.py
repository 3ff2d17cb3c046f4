"""A drain whose replies are lost, or whose server is away."""

import threading
from collections import Counter

import pytest

from jobguard.api import Workload
from jobguard.engine.catalog import Catalog
from jobguard.model.errors import UnreachableError
from jobguard.ondemand.drain import Drain
from jobguard.ondemand.workers import Workers
from jobguard.runtime.guard import Guard
from tests.support.site import on_demand

RUNS = []
STOPPED = threading.Event()


class Note(Workload):
    kind = "note"

    def run(self, work):
        RUNS.append(work.request_id)
        while work.parameters.get("waits") and not STOPPED.wait(0.05):
            try:
                work.run_sql("SELECT 1 AS one")
            except Exception:
                STOPPED.set()
                raise


@pytest.fixture
def drain(monkeypatch):
    """Drains some requests, with `disturb` put around each call to the server."""
    RUNS.clear()
    STOPPED.clear()

    def run(site, requests, disturb, lease_seconds=60):
        site.live(on_demand(), "Import")
        site.write(on_demand(load={"run": "note"}))
        for parameters in requests:
            site.queue.submit("load", parameters)
        catalog, real = Catalog(), type(site.backend).call
        catalog.add([Note])
        guard = Guard(site.store, catalog=catalog)
        controller = Drain(guard, guard.attached("Import"), lease_seconds)
        with monkeypatch.context() as patch:
            patch.setattr("jobguard.store.queue._RETRY_SECONDS", 0.01)
            patch.setattr(
                type(site.backend),
                "call",
                lambda backend, name, **given: disturb(name, given, lambda: real(backend, name, **given)),
            )
            return Workers(controller, site.backend).run()

    return run


def test_a_lost_reply_claims_no_second_request(engine_site, drain):
    def lose_each_first_reply(name, given, call):
        results = call()
        if name == "jobguard.next_request" and not given.get("repeated"):
            raise UnreachableError("The reply was lost.")
        return results

    drained = drain(engine_site, [{}] * 4, lose_each_first_reply)
    requests = engine_site.queue.requests()
    assert drained.ok and drained.done == 4 and [each.id for each in requests] == RUNS
    assert [(each.status, each.attempts) for each in requests] == [("done", 1)] * 4


def test_a_result_is_kept_through_an_outage_inside_its_lease(site, drain):
    refused = Counter()

    def refuse_the_result(name, given, call):
        refused[name] += "done_id" in given
        if "done_id" in given and refused[name] < 30:
            raise UnreachableError("The server did not answer.")
        return call()

    assert drain(site, [{}], refuse_the_result).ok and site.queue.requests()[0].status == "done" and len(RUNS) == 1


def test_work_ends_with_its_lease_though_the_renewal_hangs(embedded_site, drain):
    def hang(name, given, call):
        if name == "jobguard.renew" and not STOPPED.wait(60):
            STOPPED.set()
            raise AssertionError("The work outlived its lease.")
        return call()

    assert not drain(embedded_site, [{"waits": True}], hang, lease_seconds=1).faults
    assert embedded_site.queue.requests()[0].status == "failed"
