"""`jobguard sweep --every`."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from datetime import timedelta

import pytest

from jobguard.api import Notifier
from jobguard.embedded.sqlite.backend import Sqlite
from jobguard.model.errors import UnreachableError
from jobguard.sweep.run import sweep
from jobguard.sweep.sweeper import Sweeper
from jobguard.testing import Sandbox
from tests.support.site import JOBGUARD, jobguard, policy

MINUTE = timedelta(minutes=1)


@contextmanager
def service(*arguments):
    command = [*JOBGUARD, "sweep", "--every", "1s", "--json", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        killer = threading.Timer(100, process.kill)
        killer.start()
        try:
            yield process
        finally:
            killer.cancel()
            process.kill()


def next_line(process):
    return json.loads(process.stdout.readline())


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM.")
def test_two_copies_reread_policies_act_once_and_stop_cleanly(site):
    box = site.live("", "ETL", history=["failed"])
    with service(*site.target) as one, service(*site.target) as other:
        assert [next_line(each)["jobs"] for each in (one, other)] == [1, 1]
        (site.folder / "new.toml").write_text(policy("auto_disable", failures=1))
        os.replace(site.folder / "new.toml", site.policies / "main.toml")
        while box.job("ETL").enabled and one.poll() is None:
            time.sleep(0.2)
        for each in (one, other):
            each.send_signal(signal.SIGTERM)
        assert [(each.wait(), each.stderr.read()) for each in (one, other)] == [(0, "")] * 2
    assert box.notices() == ["disabled"]


def test_a_server_that_hangs_or_is_missing_holds_up_no_other_and_is_swept_when_it_is_back(embedded_site):
    site = embedded_site
    site.live("", "ETL")
    hung, missing = site.folder / "hung.db", site.folder / "missing.db"
    Sqlite.new().save(hung)
    with closing(sqlite3.connect(hung, isolation_level=None)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        with service("--deadline", "3s", "--embedded", hung, "--embedded", missing, *site.target) as process:
            first = sorted((next_line(process) for _ in range(2)), key=lambda each: each["jobs"])
            assert "is not an embedded Agent" in first[0]["faults"][0] and (first[1]["jobs"], first[1]["faults"]) == (
                1,
                [],
            )
            assert next_line(process)["faults"] == ["The sweep gave up after 3s."]
            holder.execute("ROLLBACK")
            Sqlite.new().save(site.folder / "made.db")
            os.replace(site.folder / "made.db", missing)
            assert [next_line(process)["faults"] for _ in range(2)] == [[], []]


def test_it_keeps_a_good_connection_and_replaces_a_lost_one(embedded_site):
    opened = []

    def connect():
        opened.append(Sqlite.open(embedded_site.path))
        return opened[-1]

    def cut(*arguments, **options):
        raise UnreachableError("The connection was lost.")

    with closing(Sweeper("db1", connect, None, MINUTE)) as sweeper:
        assert [sweeper.once(MINUTE).faults for _ in range(2)] == [[], []] and len(opened) == 1
        opened[0].call = cut
        assert [sweeper.once(MINUTE).faults for _ in range(2)] == [["The connection was lost."], []] and len(
            opened
        ) == 2


def test_a_fault_that_no_notice_covers_is_told_once_a_day(site):
    box = site.sandbox()
    box.add_job("ETL")
    site.sql("UPDATE jobguard.jobs SET state = ?", '{"from_the_future": 1}')
    with closing(Sweeper("db1", lambda: site.backend.another(60), None, MINUTE)) as sweeper:
        assert all(sweeper.once(MINUTE).faults for _ in range(2))
    (notice,) = site.sql("SELECT job_name, kind, body FROM jobguard.notices")
    assert (notice["job_name"], notice["kind"]) == ("jobguard sweep", "sweep_failed") and "ETL: A newer" in notice[
        "body"
    ]


def test_two_sweeps_at_once_call_a_notifier_once():
    sent = []

    class Slow(Notifier):
        kind = "slow"

        def send(self, subject, body):
            sent.append(subject)
            if len(sent) == 1:
                sweep(box.guard)

    box = Sandbox(
        policy("auto_disable", failures=1, notifier="chat") + '[notifier.chat]\nkind = "slow"\n', plugins=[Slow]
    )
    box.add_job("ETL", history=["failed"])
    assert [box.sweep(), box.sweep()] == [["disabled"], []] and len(sent) == 1


@pytest.mark.parametrize("every", ["0s", "2d", "5"])
def test_an_interval_that_makes_no_sense_is_refused(embedded_site, every):
    refused = jobguard("sweep", "--every", every, *embedded_site.target)
    assert refused.code == 1 and "--every" in refused.err
