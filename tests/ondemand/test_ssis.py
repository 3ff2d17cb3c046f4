"""The `ssis` workload against a stand-in catalog: a package neither outlives its attempt nor overlaps its retry."""

import json
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from jobguard.api import JobguardError
from jobguard.ondemand.attempt import Attempt
from jobguard.plugins import ssis
from jobguard.store.queue import Lease
from tests.support.site import JOBGUARD, on_demand

CATALOG = Path(__file__).with_name("catalog_stand_in.sql").read_text(encoding="utf-8")
RUNNING, CANCELLED, PENDING, SUCCEEDED, STOPPING = 2, 3, 5, 7, 8


class Interrupted(Attempt):
    """An attempt that calls `after_sql` after each of its batches, and `before_clean_up` before those."""

    after_sql = before_clean_up = None

    def run_sql(self, sql, *parameters):
        rows = super().run_sql(sql, *parameters)
        if self.after_sql:
            self.after_sql(self, sql)
        return rows

    def clean_up(self, sql, *parameters):
        if self.before_clean_up:
            self.before_clean_up()
        super().clean_up(sql, *parameters)


class Catalog:
    def __init__(self, site):
        self._site = site

    def run(self, status, request=1, attempt=1, after_sql=None, before_clean_up=None, **settings):
        workload = ssis.Ssis(**{"package": "/SSISDB/Sales/Loads/Load.dtsx", "timeout": "1m", **settings})
        lease = Lease(request, attempt, "load", json.dumps({"Status": status}), False)
        with closing(self._site.backend.another(0)) as server:
            work = Interrupted(lease, workload, lambda: server)
            work.after_sql, work.before_clean_up = after_sql, before_clean_up
            return work.run()

    def abandon(self, status, request):
        """Leave an execution as a killed drain would."""
        assert self.run(SUCCEEDED, request).succeeded
        self.set_status(len(self.column("status")), status)

    def set_status(self, execution, status):
        self._site.sql("UPDATE SSISDB.catalog.executions SET status = ? WHERE execution_id = ?", status, execution)

    def stop_slowly(self):
        self._site.sql("UPDATE SSISDB.catalog.stand_in SET stops_as = ?", STOPPING)

    def column(self, name):
        return [row[name] for row in self._site.sql("SELECT * FROM SSISDB.catalog.executions ORDER BY execution_id")]


@pytest.fixture
def catalog(engine_site, database):
    database("SSISDB", CATALOG)
    return Catalog(engine_site)


def lose_the_lease(work, sql):
    if "start_execution" in sql:
        work.abort("Its lease ran out.")


def lose_the_connection(work, sql):
    if "start_execution" in sql:
        raise JobguardError("Communication link failure")


@pytest.mark.parametrize(("mishap", "words"), [(lose_the_lease, "lease ran out"), (lose_the_connection, "link fail")])
def test_an_attempt_that_ends_early_stops_its_package(catalog, mishap, words):
    result = catalog.run(RUNNING, after_sql=mishap)
    assert not result.succeeded and words in result.output and catalog.column("status") == [CANCELLED]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM that a drain could handle.")
def test_a_drain_that_is_asked_to_stop_stops_its_package(catalog, engine_site):
    engine_site.live(on_demand(load={"run": "ssis", "package": "Sales/Loads/Load.dtsx", "timeout": "2m"}), "Import")
    engine_site.queue.submit("load", {"Status": RUNNING})
    with subprocess.Popen([*JOBGUARD, "drain", "--job", "Import", *engine_site.target]) as drain:
        while drain.poll() is None and catalog.column("status") != [RUNNING]:
            time.sleep(0.1)
        drain.terminate()
    assert drain.returncode != 0 and catalog.column("status") == [CANCELLED]


def test_a_pending_package_is_stopped_once_it_runs(catalog):
    statuses = iter([PENDING, RUNNING])
    catalog.run(PENDING, after_sql=lose_the_lease, before_clean_up=lambda: catalog.set_status(1, next(statuses)))
    assert catalog.column("status") == [CANCELLED]


def test_a_failure_to_stop_hides_nothing(catalog, monkeypatch):
    def refuse():
        raise JobguardError("The server is away")

    monkeypatch.setattr(ssis, "_STOP_SECONDS", 0)
    result = catalog.run(RUNNING, after_sql=lose_the_connection, before_clean_up=refuse)
    assert all(words in result.output for words in ("link failure", "may still be running", "server is away"))


def test_a_retry_stops_its_own_earlier_execution_and_no_other(catalog):
    catalog.abandon(RUNNING, request=1)
    catalog.abandon(RUNNING, request=11)
    assert catalog.run(SUCCEEDED, request=1, attempt=2).succeeded
    assert catalog.column("status") == [CANCELLED, RUNNING, SUCCEEDED]


def test_a_retry_waits_until_the_earlier_execution_has_ended(catalog):
    catalog.abandon(PENDING, request=1)
    catalog.stop_slowly()
    seen, statuses = [], [RUNNING, RUNNING, CANCELLED]

    def move_on(work, sql):
        if "CALLER_INFO" in sql and len(seen) < 3:
            seen.append(catalog.column("status"))
            catalog.set_status(1, statuses[len(seen) - 1])

    assert catalog.run(SUCCEEDED, attempt=2, after_sql=move_on).succeeded
    assert seen == [[PENDING], [RUNNING], [STOPPING]] and catalog.column("status") == [CANCELLED, SUCCEEDED]


def test_a_retry_starts_nothing_beside_an_execution_that_will_not_end(catalog):
    catalog.abandon(STOPPING, request=1)
    result = catalog.run(SUCCEEDED, attempt=2, timeout="1s")
    assert "Execution 1, of an earlier attempt" in result.output and catalog.column("status") == [STOPPING]


def test_the_32_bit_runtime(catalog):
    assert catalog.run(SUCCEEDED).succeeded and catalog.run(SUCCEEDED, use_32bit=True).succeeded
    assert catalog.column("use32bitruntime") == [False, True]


@pytest.mark.parametrize("path", ["Hidden/Loads/Load.dtsx", "Sales/Hidden/Load.dtsx", "Sales/Loads/Hidden.dtsx"])
def test_a_package_that_cannot_be_seen_names_the_rights(catalog, path):
    output = catalog.run(SUCCEEDED, package=path).output
    assert "was not found, or the drain's login may not read it" in output and "Read and Execute" in output


def test_a_catalog_that_cannot_be_read_names_the_rights(catalog, engine_site):
    engine_site.backend.batches(["USE SSISDB;", "DROP TABLE catalog.packages;", "USE msdb;"])
    output = catalog.run(SUCCEEDED).output
    assert "packages" in output and "a user in SSISDB" in output
