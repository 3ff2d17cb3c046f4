"""Each recipe in docs/recipes.md is read from the page and played, and does what the page says."""

import json
import re
import tomllib
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from jobguard.cli.main import main
from jobguard.testing import Sandbox, play

PAGE = (Path(__file__).parents[1] / "docs" / "recipes.md").read_text(encoding="utf-8")
SECTIONS = dict(section.split("\n", 1) for section in PAGE.split("\n## ")[1:])

LOG = "DatabaseBackup - USER_DATABASES - LOG"
FULL = "DatabaseBackup - USER_DATABASES - FULL"
CHECKDB = "DatabaseIntegrityCheck - USER_DATABASES"
INDEX = "IndexOptimize - USER_DATABASES"
GIVE_UP_AT_ONCE = """
[policy.one-failure-would-show]
kind = "auto_disable"
jobs = ["*"]
failures = 1
"""


def recipe(heading):
    (policies,) = re.findall(r"(?s)```toml\n(.*?)```", SECTIONS[heading])
    return policies


def job(name, *, at=None, every=None, takes="10s", fails=None, slow=None):
    """A job with a schedule of its own. `fails` is a stretch of time, and `slow` is one with a length."""
    schedule = f"at = '{at}'" if at else f"every = '{every}'"
    return f"""
        [schedule.'{name}']
        {schedule}
        [job.'{name}']
        schedules = ['{name}']
        operator = 'DBA'
        duration = '{takes}'
        fails = {[list(fails)] if fails else []}
        slow = {[list(slow)] if slow else []}
    """


def event(at, do, **settings):
    lines = ["[[event]]", f"at = '{at}'", f"do = '{do}'", *(f"{key} = '{value}'" for key, value in settings.items())]
    return "\n" + "\n".join(lines) + "\n"


def sweeps_around(day, *times):
    """A sweep a minute before, at, and a minute after each time. One every minute would make these tests slow."""
    moments = [datetime.fromisoformat(f"{day} {time}") for time in times]
    return "".join(event(moment + timedelta(minutes=step), "sweep") for moment in moments for step in (-1, 0, 1))


def scenario(policies, start, end, *parts, sweep_every="30m"):
    return "\n".join([f"start = '{start}'", f"end = '{end}'", f"sweep_every = '{sweep_every}'", *parts, policies])


def clock(moment):
    return datetime.fromisoformat(moment).strftime("%a %H:%M")


class Played:
    def __init__(self, policies, start, end, *parts):
        self.result = play(scenario(policies, start, end, *parts))

    def runs_of(self, name):
        return [run for run in self.result["runs"] if run["job"] == name]

    def runs(self, name):
        return [f"{clock(run['start'])} {run['result']}" for run in self.runs_of(name)]

    def results(self, name):
        return {run["result"] for run in self.runs_of(name)}

    def notices(self):
        return [(clock(notice["at"]), notice["kind"], notice["job"]) for notice in self.result["notices"]]


@pytest.fixture
def kept_agent(tmp_path, capsys):
    """Plays a Monday morning, and returns a function that runs a command on the Agent that it leaves."""
    played, saved = tmp_path / "monday.toml", tmp_path / "agent.db"

    def run(*arguments):
        capsys.readouterr()
        assert main([*arguments, "--embedded", str(saved), "--json"]) == 0
        return capsys.readouterr().out

    def keep(policies, *jobs):
        played.write_text(scenario(policies, "2027-03-01 08:30", "2027-03-01 09:10", *jobs))
        assert main(["simulate", str(played), "--keep", str(saved)]) == 0
        return run

    return keep


class TestHallengren:
    heading = "Ola Hallengren's maintenance jobs"

    def saturday_night(self, full, checkdb, index, *parts):
        jobs = job(FULL, at="22:00", takes=full), job(CHECKDB, at="23:00", takes=checkdb)
        jobs += (job(INDEX, at="23:30", takes=index),)
        return Played(recipe(self.heading), "2027-03-06 21:30", "2027-03-07 06:10", *jobs, *parts)

    def test_heavy_jobs_take_turns_while_log_backups_carry_on(self):
        night = self.saturday_night("119m", "59m", "1h", job(LOG, every="15m"))
        assert night.runs(FULL) == ["Sat 22:00 succeeded"]
        assert night.runs(CHECKDB) == ["Sat 23:00 skipped", "Sun 00:00 succeeded"]
        assert night.runs(INDEX) == ["Sat 23:30 skipped", "Sun 01:00 succeeded"]
        assert night.results(LOG) == {"succeeded"} and night.notices() == []

    def test_index_work_is_stopped_at_five_and_has_not_failed(self):
        box = Sandbox(recipe(self.heading) + GIVE_UP_AT_ONCE, now="2027-03-06 23:30")
        box.add_job(INDEX, every="1d")
        box.hold(INDEX)
        assert box.sweep("2027-03-07 04:59") == []
        assert box.sweep("2027-03-07 05:00") == ["stopped"]
        assert box.finish(INDEX) == "stopped"
        assert box.start(INDEX, at="2027-03-07 23:30").result == "succeeded"

    def test_index_work_with_no_turn_by_five_is_missed(self):
        night = self.saturday_night("119m", "310m", "1h", sweeps_around("2027-03-07", "05:15", "05:30"))
        assert night.runs(INDEX) == ["Sat 23:30 skipped"]
        assert night.notices() == [("Sun 05:31", "missed", INDEX)]

    @pytest.mark.parametrize("cause", ["failing", "disabled", "hung"])
    def test_late_log_backups_are_alarmed_hourly(self, cause):
        outage = "2027-03-01 09:05", "2027-03-01 11:05"
        jobs = {
            "failing": job(LOG, every="15m", fails=outage),
            "hung": job(LOG, every="15m", slow=(*outage, "2h")),
            "disabled": job(LOG, every="15m")
            + event(outage[0], "disable", job=LOG)
            + event(outage[1], "enable", job=LOG),
        }
        sweeps = sweeps_around("2027-03-01", "09:45", "10:45", "11:15")
        morning = Played(recipe(self.heading), "2027-03-01 08:30", "2027-03-01 11:20", jobs[cause], sweeps)
        recovery = "Mon 11:15" if cause == "hung" else "Mon 11:16"
        assert morning.notices() == [
            ("Mon 09:46", "overdue", LOG),
            ("Mon 10:46", "overdue", LOG),
            (recovery, "on_time", LOG),
        ]

    def test_only_its_exact_name_pauses_the_log_backup(self, kept_agent):
        agent = kept_agent(recipe(self.heading), job(LOG, every="15m"), job(FULL, at="22:00"))

        def verdict(name):
            return json.loads(agent("explain", name))["verdict"]

        agent("pause", "*", "--for", "4h", "--reason", "a test")
        assert (verdict(LOG), verdict(FULL)) == ("run", "skip")
        agent("pause", LOG, "--for", "4h", "--reason", "a test")
        assert verdict(LOG) == "skip"


class TestPatchTuesday:
    heading = "Patch Tuesday"

    def test_patch_night(self):
        night = Played(
            recipe(self.heading),
            "2027-03-13 21:00",
            "2027-03-14 05:00",
            job("Early", at="21:30", takes="1h"),
            job(FULL, at="23:00"),
            job("ETL Sales", at="01:00"),
            job("Unlisted", at="23:00"),
            job(LOG, every="1h"),
            event("2027-03-14 00:50", "stop_agent"),
            event("2027-03-14 01:10", "start_agent"),
            sweeps_around("2027-03-14", "04:00"),
        )
        assert night.runs("Early") == ["Sat 21:30 succeeded"]
        assert night.runs(FULL) == ["Sat 23:00 skipped", "Sun 04:00 succeeded"]
        assert night.runs("ETL Sales") == ["Sun 04:00 succeeded"]
        assert night.runs("Unlisted") == ["Sat 23:00 skipped"]
        hours = ["Sat 21", "Sat 22", "Sat 23", "Sun 00", "Sun 02", "Sun 03", "Sun 04"]
        assert night.runs(LOG) == [f"{hour}:00 succeeded" for hour in hours]

    def test_which_saturdays(self):
        box = Sandbox(recipe(self.heading), now="2027-03-01 09:00")
        box.add_job("Nightly")
        saturdays = ["03-06", "03-13", "03-20", "03-27", "05-08", "05-15"]
        starts = {day: box.start("Nightly", at=f"2027-{day} 22:00") for day in saturdays}
        skips = {day: start.policy for day, start in starts.items() if start.skipped}
        assert skips == {"03-13": "patch-night", "05-15": "patch-night"}


class TestMonthEnd:
    heading = "Month end"
    close = "Month-end close"

    def test_the_turn_of_the_year(self):
        jobs = job(self.close, at="06:00"), job("Archive orders", at="02:00")
        result = play(scenario(recipe(self.heading), "2026-12-30 00:00", "2027-01-08 00:00", *jobs, sweep_every="6h"))
        worked = [(run["job"], run["start"][:16]) for run in result["runs"] if run["result"] != "skipped"]
        assert worked == [
            ("Archive orders", "2026-12-30T02:00"),
            ("Archive orders", "2027-01-01T02:00"),
            ("Archive orders", "2027-01-02T02:00"),
            ("Archive orders", "2027-01-03T02:00"),
            (self.close, "2027-01-04T06:00"),
            ("Archive orders", "2027-01-07T02:00"),
        ]
        assert len(result["runs"]) == 18 and result["notices"] == []

    def test_a_failed_close_is_overdue_at_nine_and_can_be_rerun_on_tuesday(self):
        days = Played(
            recipe(self.heading),
            "2027-01-04 05:00",
            "2027-01-05 08:30",
            job(self.close, at="06:00", fails=("2027-01-04 06:00", "2027-01-04 07:00")),
            sweeps_around("2027-01-04", "09:00"),
            event("2027-01-05 08:10", "run_once", job=self.close),
            event("2027-01-05 08:11", "start", job=self.close),
        )
        assert days.runs(self.close) == ["Mon 06:00 failed", "Tue 06:00 skipped", "Tue 08:11 succeeded"]
        assert days.notices()[0] == ("Mon 09:01", "overdue", self.close)

    def test_catch_up_would_run_the_close_twice(self):
        policies = recipe(self.heading) + f"[policy.unwise]\nkind = 'catch_up'\njobs = '{self.close}'\nwithin = '2d'"
        days = Played(policies, "2027-01-03 05:00", "2027-01-04 07:00", job(self.close, at="06:00"))
        assert days.runs(self.close) == ["Sun 06:00 skipped", "Mon 00:00 succeeded", "Mon 06:00 succeeded"]


class TestEtlChain:
    heading = "An ETL chain"
    orders, load, report = "ETL Extract orders", "ETL Load warehouse", "Sales report"
    monday_night = "2027-03-01 01:00", "2027-03-01 02:00"

    def chain(self, *parts, end="2027-03-01 09:10", **orders):
        """It begins with a good night, so that there is yesterday's data to report on by mistake."""
        played = Played(
            recipe(self.heading),
            "2027-02-28 00:00",
            end,
            job(self.orders, at="01:00", **orders),
            job("ETL Extract stock", at="01:00"),
            job(self.load, at="02:00", takes="44m 30s"),
            job(self.report, at="03:00"),
            *parts,
        )
        assert played.runs(self.load)[0] == "Sun 02:00 succeeded"
        assert played.runs(self.report)[0] == "Sun 03:00 succeeded"
        return played

    def test_a_good_night(self):
        night = self.chain()
        assert night.runs(self.load)[1:] == ["Mon 02:00 succeeded"]
        assert night.runs(self.report)[1:] == ["Mon 03:00 succeeded"]
        assert night.notices() == []

    def test_a_slow_extract(self):
        night = self.chain(sweeps_around("2027-03-01", "03:15"), slow=(*self.monday_night, "89m"))
        assert night.runs(self.load)[1:] == ["Mon 02:00 skipped", "Mon 02:30 succeeded"]
        assert night.runs(self.report)[1:] == ["Mon 03:00 skipped", "Mon 03:15 succeeded"]

    def test_a_failed_extract_that_is_rerun(self):
        rerun = event("2027-03-01 07:29", "start", job=self.orders)
        night = self.chain(rerun, sweeps_around("2027-03-01", "07:00", "08:15"), fails=self.monday_night)
        assert night.runs(self.load)[1:] == ["Mon 02:00 skipped", "Mon 07:30 succeeded"]
        assert night.runs(self.report)[1:] == ["Mon 03:00 skipped", "Mon 08:15 succeeded"]
        assert night.notices() == [("Mon 07:01", "overdue", self.report), ("Mon 08:16", "on_time", self.report)]

    def test_a_failed_extract_that_nobody_reruns(self):
        sweeps = sweeps_around("2027-03-01", "08:00", "09:00")
        night = self.chain(sweeps, end="2027-03-02 03:10", fails=self.monday_night)
        missed = [notice for notice in night.notices() if notice[1] == "missed"]
        assert missed == [("Mon 08:01", "missed", self.load), ("Mon 09:01", "missed", self.report)]
        assert night.runs(self.load)[1:] == ["Mon 02:00 skipped", "Tue 02:00 succeeded"]
        assert night.runs(self.report)[1:] == ["Mon 03:00 skipped", "Tue 03:00 succeeded"]

    def test_an_extract_that_hangs(self):
        sweeps = sweeps_around("2027-03-01", "04:00")
        night = self.chain(sweeps, end="2027-03-01 06:00", slow=(*self.monday_night, "9h"))
        assert night.runs(self.orders)[1:] == ["Mon 01:00 stopped"]
        assert night.notices() == [("Mon 04:01", "stopped", self.orders)]
        assert night.runs(self.load)[1:] == ["Mon 02:00 skipped"]
        assert night.runs(self.report)[1:] == ["Mon 03:00 skipped"]


class TestFloodedInbox:
    heading = "A failing job that floods your inbox"

    def starts(self, works):
        """One every five minutes from 09:00 on Monday."""
        box = Sandbox(recipe(self.heading), now="2027-03-01 08:00")
        box.add_job("Sync orders", every="5m")
        times = [datetime(2027, 3, 1, 9) + timedelta(minutes=5 * number) for number in range(len(works))]
        return box, [box.start("Sync orders", work, at=at) for work, at in zip(works, times, strict=True)]

    def test_three_alerts_then_a_reminder_then_recovery(self):
        box, starts = self.starts(["failed"] * 12)
        assert [start.alerted for start in starts] == [True] * 3 + [False] * 9
        assert {start.result for start in starts} == {"failed"}
        notices = {number: start.notices for number, start in enumerate(starts) if start.notices}
        assert notices == {3: ["muted"], 5: ["failure_rate"]}

        tuesday = [box.start("Sync orders", "failed", at=f"2027-03-02 {at}") for at in ("09:00", "09:30", "11:00")]
        assert [start.notices for start in tuesday] == [[], ["reminder"], []]
        box.start("Sync orders", at="2027-03-02 11:05")
        assert box.sweep("2027-03-02 11:06") == ["recovered"]
        assert box.start("Sync orders", "failed", at="2027-03-02 11:10").alerted

    def test_a_job_that_fails_every_other_run_is_not_muted(self):
        box, starts = self.starts(["failed", "succeeded"] * 12)
        assert [start.alerted for start in starts] == [True, False] * 12
        assert box.notices() == ["failure_rate"]


class TestObserveMode:
    heading = "Trying a policy in observe mode"

    def test_the_job_runs_until_the_mode_line_is_deleted(self):
        policies = recipe(self.heading)
        box = Sandbox(policies, now="2027-03-01 09:00")
        box.add_job("ETL Sales")
        assert box.start("ETL Sales").result == "succeeded" and box.notices() == []
        box.set_policies(policies.replace('mode = "observe"\n', ""))
        assert box.start("ETL Sales", at="2027-03-02 09:00").policy == "no-etl-in-office-hours"
        assert box.start("ETL Sales", at="2027-03-02 18:00").result == "succeeded"

    def test_history_names_the_policy(self, kept_agent):
        agent = kept_agent(recipe(self.heading), job("ETL Sales", at="09:00"))
        assert "no-etl-in-office-hours" in agent("history")


def test_the_recipes_can_share_a_folder():
    together = "\n".join(map(recipe, SECTIONS))
    assert tomllib.loads(together)  # TOML refuses two policies with one name.


def test_every_recipe_has_tests():
    classes = [each for name, each in globals().items() if name.startswith("Test")]
    tested = [each.heading for each in classes if any(name.startswith("test_") for name in vars(each))]
    assert sorted(tested) == sorted(SECTIONS)
    assert PAGE.count("```toml") == len(SECTIONS)
