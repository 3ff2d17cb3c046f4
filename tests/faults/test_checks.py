"""Checks that are killed, cut off, or all run at once."""

import pickle
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from jobguard.model.errors import JobguardError
from jobguard.model.times import to_msdb
from jobguard.runtime.check import check
from jobguard.runtime.guard import Guard
from jobguard.store.store import Store
from jobguard.sweep.run import sweep
from tests.support.site import FULL, policy

MUTE = policy("mute_alerts", failures=1)
NONE = "# No policies."
HOLD = MUTE + policy("delay", failures=1, for_="2 days", move_schedule=True)


def settings(job):
    return job.email, job.page, job.schedules, job.enabled


def test_a_check_that_dies_anywhere_loses_nothing(site):
    box = site.live("", "ETL", history=["failed"], notify_level_page=2, notify_page_operator_name="DBA team")
    job, start, tally = box.job("ETL"), box.now.replace(tzinfo=None), Counter()
    site.write(HOLD)
    began = time.monotonic()
    assert site.run("check", "--job", "ETL").code == 10
    seconds = (time.monotonic() - began) * 0.55
    for seed in range(500 if FULL else 16):
        # Whichever way the job stands, this check has settings to change.
        holding = not site.store.snapshot("ETL").overrides
        site.write(HOLD if holding else NONE)
        day, clock = to_msdb(start + timedelta(seconds=10 * (seed + 1)))
        arguments = [seed, seconds, "check", "--job", "ETL", "--run-date", day, "--run-time", clock, *site.target]
        command = [sys.executable, Path(__file__).with_name("victim.py"), *map(str, arguments)]
        read = site.call("jobguard.snapshot", job_name="ETL")
        read.sets = [each._replace(rows=list(map(tuple, each.rows))) for each in read.sets]
        done = subprocess.run(command, input=pickle.dumps(read), capture_output=True, timeout=60)
        assert done.returncode in (0, 1, 10, 137), done.stderr

        skipped = False
        if done.returncode:
            try:
                site.store.verdict(job.job_id, day, clock)
                skipped = True
            except JobguardError as error:
                assert "guard is broken" in str(error)
        assert done.returncode != 10 or skipped
        rows = site.sql("SELECT verdict, policy FROM jobguard.runs WHERE run_date = ? AND run_time = ?", day, clock)
        assert len(rows) == 1, "a repeated commit must not record the run twice"
        assert not skipped or (holding and rows == [{"verdict": "skip", "policy": "delay"}])
        assert settled(lambda: settings(site.store.snapshot("ETL").as_configured()) == settings(job)), (
            seed,
            done.stderr,
        )
        tally[
            done.stderr.decode().splitlines()[0],
            "ran" if not done.returncode else "skipped" if skipped else "guard error",
        ] += 1
    site.store.control("detach", "ETL")
    assert settings(box.job("ETL")) == settings(job)
    print(sorted(tally.items()))


def settled(holds):
    """A server may still be finishing the dead client's commit, and a snapshot is several statements."""
    return holds() or time.sleep(1) or holds()


def test_many_checks_beside_a_sweep_lose_no_update(site):
    names, rounds = [f"job {number}" for number in range(50 if FULL else 6)], 20 if FULL else 6
    box = site.live("", *names, history=["failed"])
    start, stop, ready = box.now.replace(tzinfo=None), threading.Event(), threading.Barrier(len(names) + 1)
    folders = []
    for text in (HOLD, NONE):
        folders.append(site.folder / f"policies {len(text)}.toml")
        folders[-1].write_text(text)
    warming = threading.Lock()

    def checks(name):
        with closing(site.backend.another(120)) as backend:
            for number in range(rounds):
                guard = Guard(Store(backend), str(folders[number % 2]))
                # The test server compiles each procedure for each connection, which is slow.
                with warming if number < 2 else threading.Lock():
                    checked = check(guard, name, start=start + timedelta(seconds=10 * number))
                assert checked.receipt.errors is None
                if number == 1:
                    ready.wait(900)

    def sweeps():
        count = 0
        ready.wait(900)
        with closing(site.backend.another(120)) as backend:
            while not count or not stop.is_set():
                assert sweep(Guard(Store(backend), str(folders[count % 2]))).faults == []
                count += 1
        return count

    with ThreadPoolExecutor(len(names) + 1) as pool:
        sweeper = pool.submit(sweeps)
        try:
            list(pool.map(checks, names))
        finally:
            stop.set()
            ready.abort()
    recorded = Counter(row["job_id"] for row in site.sql("SELECT job_id FROM jobguard.runs WHERE verdict IS NOT NULL"))
    assert list(recorded.values()) == [rounds] * len(names)
    site.store.control("detach", "*")
    assert {(box.job(name).operator, box.job(name).schedules[0].active_start_time) for name in names} == {("DBA", 0)}
    print(f"{len(names) * rounds} checks beside {sweeper.result()} sweeps")
