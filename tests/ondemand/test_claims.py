"""Requests that a job's own steps work on."""

import uuid
from contextlib import closing
from datetime import datetime

import pytest

from jobguard.model.errors import JobguardError
from jobguard.runtime.check import check
from tests.support.site import on_demand
from tests.support.tsql import connection_string

STEPS = {"run": "steps"}


def begin(box, name):
    """A run, as far as its first step of work."""
    box.agent.tables.started(box.job(name).job_id, box.now)
    check(box.guard, name, start=box.now.replace(tzinfo=None))


def seen_by_a_step_of(site, job):
    program = f"SQLAgent - TSQL JobStep (Job 0x{uuid.UUID(job.job_id).bytes_le.hex().upper()} : Step 3)"
    if not site.engine.real:
        program = program[:63]  # Babelfish puts a hash in place of a longer name's end.
    with closing(type(site.backend)(f"{connection_string()};APP={program}")) as step:
        return [row["id"] for row in step.query("SELECT id FROM msdb.jobguard.claimed_requests")]


def test_a_step_sees_only_what_its_own_present_run_holds(engine_site):
    site = engine_site
    box = site.sandbox(on_demand(load=STEPS) + on_demand("Export", send=STEPS).replace("imports", "exports"))
    importer, exporter = box.add_job("Import"), box.add_job("Export")
    load, send = site.queue.submit("load"), site.queue.submit("send")
    begin(box, "Import")
    begin(box, "Export")
    assert [seen_by_a_step_of(site, job) for job in (importer, exporter)] == [[load], [send]]
    assert site.sql("SELECT id FROM jobguard.claimed_requests WHERE job = N'Export'") == [{"id": send}]

    box.agent.tables.log(importer.job_id, (0, "(Job outcome)"), True, (box.now, box.now), "")
    assert seen_by_a_step_of(site, importer) == []
    # With Python gone, the next run has no check, and nothing has settled the request.
    box.advance("1s")
    box.agent.tables.started(importer.job_id, box.now)
    assert seen_by_a_step_of(site, importer) == []


@pytest.mark.parametrize("running", [False, True])
def test_a_check_by_hand_claims_nothing(site, running):
    box = site.sandbox(on_demand(load=STEPS))
    job = box.add_job("Import")
    site.queue.submit("load")
    if running:
        box.agent.tables.started(job.job_id, box.now)
    for start in (None, None) if running else (None, datetime(2027, 3, 1, 9, 1)):
        box.advance("1m")
        check(box.guard, "Import", start=start)
    assert [(each.status, each.attempts) for each in site.queue.requests()] == [("pending", 0)]


def test_a_run_that_ends_in_the_header_gives_its_requests_back(site):
    box = site.sandbox(on_demand(load=STEPS))
    job = box.add_job("Import")
    site.call("sp_update_jobstep", job_name="Import", step_id=2, on_fail_action=2)
    site.queue.submit("load")
    begin(box, "Import")
    with pytest.raises(JobguardError, match="guard is broken"):
        site.store.verdict(job.job_id, 20270301, 90000)
    box.agent.tables.log(job.job_id, (0, "(Job outcome)"), False, (box.now, box.now), "")
    assert box.start("Import", at="2027-03-01 09:01").result == "succeeded"
    box.sweep()
    assert site.queue.requests()[0].status == "done"
