from jobguard.testing import Sandbox

POLICIES = """
[policy.after-load]
kind = "after_job"
jobs = ["Report"]
job = "Load"
within = "6h"

[policy.no-load-at-noon]
kind = "window"
jobs = ["Load"]
deny = ["12:00-13:00"]
"""


def server():
    server = Sandbox(POLICIES, now="2027-03-01 09:00")
    server.add_job("Load")
    server.add_job("Report")
    return server


def test_it_runs_once_after_each_success():
    box = server()
    assert box.start("Report").skipped
    box.start("Load")
    assert [box.start("Report").result for _ in range(2)] == ["succeeded", "skipped"]


def test_a_failure_or_a_skip_is_no_success():
    box = server()
    box.start("Load", "failed")
    assert box.start("Load", at="2027-03-01 12:30").skipped
    assert box.start("Report").reason == "the latest work of Load did not succeed"


def test_an_old_success_does_not_count():
    box = server()
    box.start("Load")
    box.advance("7h")
    assert box.start("Report").skipped
