"""Sweeps that race each other, a schedule or a run's end, or that die. Nothing starts twice; no stop is untold."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from itertools import count
from unittest.mock import patch

import pytest

from jobguard.model.errors import JobguardError
from jobguard.model.times import to_msdb, wall
from jobguard.runtime.check import check
from jobguard.runtime.guard import Guard
from jobguard.store.store import Store
from jobguard.sweep.run import sweep
from tests.support.site import FULL, policy

POLICIES = policy("catch_up", jobs="Load", within="1d") + policy("time_limit", jobs="Slow", stop_after="1h")


class Killed(BaseException):
    pass


@contextmanager
def before_call(site, number, action):
    """Does something just before a sweep's procedure call of that number. Yields whether it came to that."""
    real, calls, happened = site.backend.call, count(), []

    def call(procedure, **arguments):
        if next(calls) == number:
            happened.append(procedure)
            action()
        return real(procedure, **arguments)

    with patch.object(site.backend, "call", call), suppress(Killed):
        yield happened


def set_the_scene(site, box):
    """`Load` has a start to make up, and `Slow` is past its limit."""
    site.store.control("pause", "Load", "patching", box.now + timedelta(minutes=30))
    assert box.start("Load").skipped
    box.hold("Slow")
    box.advance("61m")


def die(box):
    raise Killed


def another_sweep(box):
    sweep(Guard(box.store, inline=box.guard.inline))


def another_sweep_and_its_run(box):
    box.sweep()


def a_scheduled_run(box):
    box.start("Load")


def the_slow_run_ends_and_another_begins(box):
    box.finish("Slow")
    box.advance("6s")
    box.hold("Slow")


@pytest.mark.parametrize(
    "trouble", [die, another_sweep, another_sweep_and_its_run, a_scheduled_run, the_slow_run_ends_and_another_begins]
)
def test_whatever_comes_between_any_two_calls_of_a_sweep(site, trouble):
    box = site.sandbox(POLICIES, now="2027-03-01 01:00")
    for name in ("Load", "Slow"):
        box.add_job(name, every="1d")
    met = []
    for number in count():
        set_the_scene(site, box)
        runs_before, notices_before = len(box.agent.runs), len(box.notices())
        slow_run = box.agent.runs[-1]

        def happen():
            box.agent.take_stop_requests()
            if trouble is not a_scheduled_run or not box.agent.tables.start_requests():
                trouble(box)

        with before_call(site, number, happen) as happened:
            assert sweep(box.guard).faults == []
        for _ in range(3):
            box.sweep()
            box.advance("3m")
        later = box.agent.runs[runs_before:]
        assert [run.result for run in later if run.job.name == "Load"] == ["succeeded"], happened
        assert not any(run.cancelled for run in later), happened
        assert box.notices()[notices_before:] == ["stopped"] * slow_run.cancelled, happened
        assert slow_run.end is not None
        box.finish("Slow")
        box.advance("6s")
        met += happened
        if not happened:
            break
    assert {"jobguard.commit_decisions", "jobguard.start_run", "jobguard.stop_run"} <= set(met)


def test_a_stop_that_was_recorded_and_never_made_is_made_again_and_told_once(site):
    box = site.sandbox(POLICIES)
    box.add_job("Slow")
    box.hold("Slow")
    box.advance("61m")
    sweep(box.guard)
    assert box.agent.tables.stop_requests() and box.notices() == ["stopped"]
    assert box.sweep() == [] and box.finish("Slow") == "stopped"


def test_a_run_that_ends_by_itself_as_it_is_being_stopped_keeps_its_result(site):
    box = site.sandbox(POLICIES)
    box.add_job("Slow")
    box.hold("Slow")
    box.advance("61m")
    sweep(box.guard)
    assert box.finish("Slow") == "succeeded" and box.sweep() == []
    assert site.sql("SELECT result FROM jobguard.runs") == [{"result": "succeeded"}]


@pytest.mark.parametrize("header", ["--python-header", "--sql-header"])
def test_simultaneous_checks_never_exceed_a_groups_limit(site, header):
    names, rounds = [f"job {number}" for number in range(50 if FULL else 8)], 20 if FULL else 4
    limit, chance, warming = 3, random.Random(1), threading.Lock()
    box = site.live(policy("exclusive", limit=limit), *names)
    assert site.run("attach", "--yes", header).code == 0
    jobs, tables = {name: box.job(name).job_id for name in names}, box.agent.tables
    together = threading.Barrier(len(names))
    backends = {name: site.backend.another(120) for name in names}

    def checked(name, start, at_once):
        guard = Guard(Store(backends[name]))
        if at_once:
            together.wait(900)
        with threading.Lock() if at_once else warming:  # The test server is slow to compile for a new connection.
            if header == "--python-header":
                return check(guard, name, start=wall(start, box.zone)).decision.verdict.action
            try:
                guard.store.check_by_timetable(jobs[name], *to_msdb(start))
            except JobguardError as error:
                return "skip" if str(error).startswith("Skip") else error
            return "run"

    with ThreadPoolExecutor(len(names)) as pool:
        for number in range(rounds + 1):
            start = box.now + timedelta(seconds=10 * number)
            for job_id in jobs.values():
                tables.started(job_id, start)
            order = chance.sample(names, len(names))
            verdicts = Counter(pool.map(checked, order, [start] * len(names), [number > 0] * len(names)))
            assert verdicts == {"run": limit, "skip": len(names) - limit}
    for backend in backends.values():
        backend.close()
    print(f"{rounds} rounds of {len(names)} checks at once")
