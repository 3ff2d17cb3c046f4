from jobguard.testing import Sandbox

POLICY = """
[policy.again]
kind = "retry"
jobs = ["Load"]
"""


def failed_load():
    server = Sandbox(POLICY, now="2027-03-01 02:00")
    server.add_job("Load", every="1d")
    server.start("Load", "failed")
    return server


def starts_by(server, times, work):
    started = []
    for time in times:
        server.sweep(f"2027-03-01 {time}", work=work)
        started += [time] * len(server.started)
    return started


def test_it_tries_twice_more_after_a_wait():
    times = ["02:05", "02:11", "02:15", "02:22", "02:40", "05:00"]
    assert starts_by(failed_load(), times, "failed") == ["02:11", "02:22"]


def test_a_success_ends_it():
    assert starts_by(failed_load(), ["02:11", "02:30"], "succeeded") == ["02:11"]


def test_an_old_failure_is_left_alone():
    server = Sandbox(POLICY, now="2027-03-01 02:00")
    server.add_job("Load", every="1d", history=["failed"])
    assert starts_by(server, ["02:30"], "succeeded") == []
