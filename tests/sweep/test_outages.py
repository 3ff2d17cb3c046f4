"""A broken guard, a dead sweep, a share that hangs, and how much is said about each."""

import os
import threading
from datetime import timedelta

import pytest

from jobguard.api import Notifier, Notify, Policy
from jobguard.cli.main import main
from jobguard.embedded.sqlite.backend import Sqlite
from jobguard.model.errors import JobguardError
from jobguard.model.job import SWEEP_JOB
from jobguard.model.launcher import Launcher
from jobguard.model.times import to_msdb
from jobguard.setup.install import Installation
from jobguard.sweep.run import sweep
from jobguard.testing import Sandbox
from tests.support.site import MONDAY, policy
from tests.support.world import BLACKOUT

MUTE = policy("mute_alerts", "quiet", "ETL*", failures=1)
ON_THE_SERVER = pytest.mark.parametrize("site", [pytest.param("engine_site", marks=pytest.mark.engine)], indirect=True)


@pytest.mark.parametrize("rule", [MUTE, BLACKOUT], ids=["on_error = run", "on_error = fail"])
def test_with_python_gone_a_pause_holds_and_the_error_is_still_told(world, rule):
    world.guard(rule, "ETL")
    world.run("pause", "ETL", "--for", "1h", "--reason", "audit")
    world.box.subsystems.broken = True
    started = world.start("ETL")
    assert (started.result, started.notices) == ("skipped", ["guard_error"])
    assert not world.start("ETL", at="2027-03-01 10:01").skipped
    first = world.run("history", "ETL", "--json").json[0]
    assert (first["result"], first["reason"]) == ("skipped", "audit")
    assert "has been failing since" in world.run("explain", "ETL").out.splitlines()[0]


def test_with_python_gone_a_job_that_deletes_itself_on_success_is_never_skipped(world):
    world.guard(BLACKOUT, "ETL")
    world.run("pause", "ETL", "--for", "1h", "--reason", "audit")
    world.site.call("sp_update_job", job_name="ETL", delete_level=1)
    world.box.subsystems.broken = True
    assert world.start("ETL").result == "guard_error" and world.box.job("ETL")


def test_with_its_check_broken_a_mute_ends_and_a_sweep_does_not_bring_it_back(world):
    world.guard(MUTE, "ETL", history=["failed"])
    world.sweep()
    world.box.subsystems.broken = True
    assert world.start("ETL", "failed").alerted
    world.sweep()
    assert world.box.job("ETL").operator == "DBA"
    world.box.subsystems.broken = False
    assert not world.start("ETL", "failed").alerted


def test_one_broken_python_is_one_mail_a_day_and_is_on_record_for_each_job(world):
    names = [f"ETL {number}" for number in range(4)]
    world.guard(MUTE, *names)
    world.box.subsystems.broken = True
    for _ in range(9):
        for name in names:
            world.start(name)
        world.box.advance("6h")
    assert world.site.mail() == ["ETL 0: guard_error"] * 3 and world.box.notices() == ["guard_error"] * 12

    world.box.subsystems.broken = False
    world.start("ETL 2")
    world.box.subsystems.broken = True
    world.start("ETL 2")
    assert world.site.mail()[3:] == ["ETL 2: guard_error"]


def test_agents_words_for_one_cause_count_as_one_though_they_name_each_job(world):
    world.guard(MUTE, "ETL 1", "ETL 2", "ETL 3")
    for name, reason in (("ETL 1", "File not found"), ("ETL 2", "File not found"), ("ETL 3", "Access is denied")):
        job_id, now = world.box.job(name).job_id, world.box.now
        message = f"The process could not be created for step 1 of job 0x{job_id.replace('-', '')} ({reason}). '{name}'"
        world.box.agent.tables.log(job_id, (1, "jobguard check"), False, (now, now), message)
        with pytest.raises(JobguardError, match=reason):
            world.store.verdict(job_id, *to_msdb(now))
    assert world.site.mail() == ["ETL 1: guard_error", "ETL 3: guard_error"]


def test_a_broken_source_is_one_mail_a_day(world):
    world.guard(MUTE, "ETL 1", "ETL 2")
    world.site.write("[policy.oops")
    for _ in range(9):
        world.start("ETL 1")
        world.sweep("6h")
    assert len(world.site.mail()) == 3


def test_the_checks_tell_of_a_dead_sweep_once_then_daily_and_afresh(world):
    world.guard(MUTE, "ETL 1", "ETL 2")

    def told_after(length):
        world.box.advance(length)
        return world.start("ETL 1").notices + world.start("ETL 2").notices

    assert told_after("2d") == []
    world.sweep()
    assert [told_after(each) for each in ("14m", "2m", "23h", "1h")] == [[], ["sweep_stale"], [], ["sweep_stale"]]
    world.sweep()
    world.sweep("1m")
    assert told_after("16m") == ["sweep_stale"]
    assert {row["recipient"] for row in world.site.sql("SELECT recipient FROM jobguard.notices")} == {"DBA team"}


def test_a_sweep_from_outside_is_allowed_three_of_its_intervals_but_not_three_outages(world):
    world.guard(MUTE, "ETL")
    for gap in ("1h", "1h", "1h", "9h"):
        world.sweep(gap)
    world.box.advance("179m")
    assert world.start("ETL").notices == []
    world.box.advance("2m")
    assert world.start("ETL").notices == ["sweep_stale"]


def test_time_in_which_agent_was_stopped_is_not_held_against_the_sweep(world):
    world.guard(MUTE, "ETL")
    world.sweep()
    world.box.agent.stop()
    world.box.advance("5h")
    world.box.agent.restart()
    world.box.advance("14m")
    assert world.start("ETL").notices == []
    world.box.advance("2m")
    assert world.start("ETL").notices == ["sweep_stale"]


def add_sweep_job(world):
    world.store.run([*Installation(launcher=Launcher(), creates_sweep_job=True).operations()])
    return world.box.job(SWEEP_JOB).job_id


def test_the_sweep_jobs_schedule_gives_its_interval(world):
    world.guard(MUTE, "ETL")
    add_sweep_job(world)
    world.site.sql("UPDATE sysschedules SET freq_subday_interval = 30 WHERE name = ?", SWEEP_JOB)
    world.sweep()
    assert world.store.snapshots()[0].sweep_allowance == timedelta(minutes=90)


@ON_THE_SERVER
def test_the_sweep_jobs_own_step_tells_of_a_failure_once_then_daily_and_afresh(world):
    world.guard(MUTE, "ETL")
    job_id = add_sweep_job(world)

    def fails_after(length, finishes=False):
        world.box.advance(length)
        world.box.agent.tables.started(job_id, now := world.box.now)
        if finishes:
            world.run("sweep")
        world.box.agent.tables.log(job_id, (1, "sweep"), False, (now, now), "No such file.")
        world.site.call("jobguard.sweep_failed", job_id=job_id)
        return world.news()

    assert [fails_after(each) for each in ("1m", "1m", "23h", "1h")] == [["sweep_failed"], [], [], ["sweep_failed"]]
    assert "No such file." in world.text("sweep_failed") and len(world.site.mail()) == 2
    world.site.write("[policy.oops")
    assert fails_after("1m", finishes=True) == ["policy_error"]
    assert fails_after("1m") == ["sweep_failed"]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="A share that hangs is played by a named pipe.")
def test_a_share_that_hangs_is_a_broken_source_and_the_last_good_copy_holds(world, monkeypatch):
    monkeypatch.setattr("jobguard.config.sources.READ_SECONDS", 0.2)
    world.guard(BLACKOUT + policy("auto_disable", failures=1), "ETL", history=["failed"])
    os.mkfifo(world.site.policies / "hung.toml")
    assert set(world.sweep()) == {"policy_error", "disabled"} and "no answer" in world.text("policy_error")
    assert world.start("ETL").skipped


def test_a_sweep_gives_up_at_its_deadline_and_goes_on_to_the_next_server(embedded_site, monkeypatch, capsys):
    released, hung = threading.Event(), embedded_site.folder / "hung.db"
    Sqlite.new().save(hung)

    def hanging(guard, every, log):
        if guard.store.backend.session.server_name() == "hung":
            released.wait()
        return sweep(guard)

    monkeypatch.setattr("jobguard.sweep.sweeper.sweep", hanging)
    code = main(["sweep", "--deadline", "1s", "--embedded", str(hung), "--embedded", str(embedded_site.path)])
    released.set()
    printed = capsys.readouterr()
    assert code == 1 and "gave up after 1s" in printed.err and "on agent: 0 actions, 0 faults" in printed.out


class Chatty(Policy):
    kind = "chatty"
    length: int

    def decide(self, facts):
        return [] if facts.starting else [Notify("hello", "é" * self.length)]


class Picky(Notifier):
    kind = "picky"

    def send(self, subject, body):
        if len(body.encode()) > 4000 or "job 0:" in body:
            raise OSError("refused")
        SENT.append(body)


SENT = []


@pytest.mark.parametrize(("jobs", "length"), [(60, 300), (2, 3900)])
def test_a_digest_is_split_to_a_size_that_services_accept_and_one_refusal_holds_up_no_other(jobs, length):
    SENT.clear()
    rules = policy("chatty", length=length, notifier="chat") + '[notifier.chat]\nkind = "picky"\n'
    box = Sandbox(rules, now=MONDAY, plugins=[Chatty, Picky])
    for number in range(jobs):
        box.add_job(f"job {number}")
    (fault,) = sweep(box.guard).faults
    assert fault.startswith("The notifier 'chat' failed: OSError: refused (") and "test_outages.py, line" in fault
    waiting = box.store.query("SELECT job_name FROM jobguard.notices WHERE delivered_at IS NULL")
    assert 1 <= len(waiting) <= 6 and "".join(SENT).count("é") == (jobs - len(waiting)) * length


def test_a_sweeps_round_trips_do_not_grow_with_the_jobs_that_have_news(world, monkeypatch):
    names = [f"ETL {number}" for number in range(12)]
    world.guard(MUTE, *names, history=["succeeded"])
    backend, trips = world.site.backend, []
    for method in ("call", "run", "change", "read") if isinstance(backend, Sqlite) else ("_execute",):
        real = getattr(backend, method)
        monkeypatch.setattr(
            backend, method, lambda *given, real=real, **named: trips.append(1) or real(*given, **named)
        )
    world.run("sweep")
    assert len(trips) <= 7 and len(world.site.sql("SELECT id FROM jobguard.runs")) == len(names)
