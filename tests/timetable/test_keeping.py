"""Attaching a header in T-SQL, and keeping its timetable. It is 09:00 on a Monday."""

from datetime import timedelta
from unittest.mock import patch

import pytest

from jobguard.api import Policy, Skip
from jobguard.model.errors import JobguardError
from jobguard.model.header import CHECK, DRAIN
from jobguard.testing import Sandbox
from tests.support.site import MONDAY, on_demand, policy
from tests.support.world import BLACKOUT


def guard(world, policies, *names, **settings):
    scripts = world.guard(policies, *names, **settings)
    switched = world.run("attach", *names, "--yes", "--sql-header")
    assert switched.code == 0, switched.err
    return scripts


def timetables(site):
    return [row["id"] for row in site.sql("SELECT id FROM jobguard.timetables ORDER BY id")]


def findings(world):
    return [each["text"] for each in world.run("doctor", "--json").json if each["topic"] == "timetables"]


def without_cmdexec(site):
    site.sql("DROP VIEW jobguard.platform")
    site.sql("CREATE VIEW jobguard.platform AS SELECT 0 AS has_cmdexec, 'sa' AS sa")


def test_there_and_back_with_the_jobs_state(world):
    world.guard(policy("delay", failures=1, for_="1d"), "ETL", history=["failed"])
    in_python = world.site.definition("ETL")
    world.run("pause", "ETL", "--for", "1h", "--reason", "patching")
    for option, subsystem in (["--sql-header"], "TSQL"), ([], "TSQL"), (["--python-header"], "CmdExec"):
        assert world.run("attach", "ETL", *option).code == 0 and world.box.job("ETL").step(CHECK).subsystem == subsystem
        (status,) = world.run("status", "--json").json
        assert (status["streak"], status["pause_reason"], status["unguarded"]) == (1, "patching", None)
        assert world.start("ETL").policy == "delay"
    assert world.site.definition("ETL") == in_python


def test_detach_gives_the_job_back(world):
    world.box.add_job("ETL", attach=False)
    before = world.site.definition("ETL")
    assert world.run("attach", "ETL", "--sql-header").code == 0 and world.run("detach", "ETL").code == 0
    assert world.site.definition("ETL") == before


def test_jobs_share_a_timetable_which_is_written_only_when_it_changes(world):
    guard(world, BLACKOUT, "ETL 1", "ETL 2")
    (first,) = timetables(world.site)
    world.start("ETL 1")
    with patch.object(world.site.backend, "run", wraps=world.site.backend.run) as changes:
        world.sweep("23h")
    assert not changes.called and world.run("attach", "--yes").code == 0 and timetables(world.site) == [first]
    world.sweep("1h")
    assert len(timetables(world.site)) == 2
    world.sweep("2h")
    assert (
        first not in timetables(world.site)
        and len(world.site.sql("SELECT DISTINCT timetable_id FROM jobguard.stretches")) == 1
    )


def test_an_edit_counts_from_the_next_sweep_and_doctor_says_so(world):
    guard(world, BLACKOUT, "ETL")
    assert findings(world) == ["Fine."]
    world.site.write(policy("window", "hours", deny="Sunday"))
    assert world.start("ETL").skipped and "behind its policies" in findings(world)[0]
    world.sweep()
    assert not world.start("ETL").skipped and findings(world) == ["Fine."]


def test_doctor_warns_as_the_end_nears(world):
    guard(world, BLACKOUT, "ETL")
    world.box.advance("16d")
    assert "ends at 2027-04-01 09:00, and no sweep has renewed it" in findings(world)[0]
    world.box.advance("16d")
    assert "check fails at every start" in findings(world)[0]
    assert "would hit an error in jobguard's check: its timetable ended at" in world.run("explain", "ETL").out
    assert world.run("status", "--json").json[0]["unguarded"] == "its timetable ended at 2027-04-01 09:00"


def test_a_broken_file_leaves_the_last_good_timetable(world):
    guard(world, BLACKOUT, "ETL")
    world.site.write("[policy")
    assert world.sweep("2d") == ["policy_error"] and world.start("ETL").skipped


def test_a_timetable_stops_at_5000_shut_stretches_and_is_renewed_in_time(embedded_site):
    box = embedded_site.sandbox(policy("window", deny_cron="*/2 * * * *"), header="sql")
    box.add_job("ETL")
    assert embedded_site.sql("SELECT COUNT(shut_by) AS shut FROM jobguard.stretches") == [{"shut": 5000}]
    stored = box.store.snapshot("ETL").timetable
    assert timedelta(days=6) < stored.ends_at - box.now < timedelta(days=7) and stored.renews_at < stored.ends_at
    assert [box.start("ETL", at=f"2027-03-07 12:0{minute}").result for minute in (0, 1)] == ["skipped", "succeeded"]


@pytest.mark.parametrize("scripted", [False, True])
def test_a_recreated_job_keeps_its_kind_of_header(world, scripted):
    (plain,) = guard(world, BLACKOUT, "ETL")
    world.deploy(world.script("ETL") if scripted else plain, "ETL")
    assert world.start("ETL").skipped == scripted
    assert "attached" in world.sweep() and world.start("ETL").skipped
    assert world.box.job("ETL").step(CHECK).subsystem == "TSQL" and world.problems() == []


def test_a_copy_is_a_guard_error_until_the_sweep_gives_it_a_timetable(world):
    guard(world, BLACKOUT, "ETL")
    world.deploy(world.script("ETL"), "ETL copy")
    assert world.start("ETL copy").result == "guard_error"
    world.sweep("10s")
    assert world.start("ETL copy").skipped


def test_a_job_that_is_running_at_every_sweep_still_has_its_runs_counted(site):
    box = site.sandbox(policy("auto_disable", failures=2), header="sql")
    box.add_job("ETL")
    for minute in range(3):
        box.hold("ETL", "failed", at=f"2027-03-01 09:0{minute}")
        told = box.sweep(f"2027-03-01 09:0{minute}:30")
        box.finish("ETL", at=f"2027-03-01 09:0{minute}:45")
    assert told == ["disabled"]


def test_a_drain_follows_the_check_where_there_is_cmdexec(world):
    guard(world, on_demand(), "Import")
    assert [world.box.job("Import").step(each).subsystem for each in (CHECK, DRAIN)] == ["TSQL", "CmdExec"]
    world.site.queue.submit("load")
    assert [world.start("Import").result for _ in range(2)] == ["succeeded", "skipped"]
    assert world.site.sql("SELECT status FROM jobguard.requests") == [{"status": "done"}]


@pytest.mark.parametrize("site", ["embedded_site"], indirect=True)
def test_with_no_cmdexec(world):
    without_cmdexec(world.site)
    world.site.write(BLACKOUT + on_demand())
    world.box.add_job("ETL", attach=False)
    assert world.run("attach", "ETL", "--policies", world.site.policies).code == 0
    assert world.start("ETL").skipped and world.box.job("ETL").step(CHECK).subsystem == "TSQL"
    assert "no CmdExec" in world.run("attach", "ETL", "--python-header").err
    world.box.add_job("Import", attach=False)
    assert "the policy 'imports' need a drain" in world.run("attach", "Import").err
    world.box.add_job("Other", attach=False)
    assert world.run("attach", "Other", "--no-header").code == 0 and world.box.job("Other").step(CHECK) is None
    world.run("install", "--auto-attach")
    world.box.add_job("ETL 2", attach=False)
    assert "attached" in world.sweep() and world.start("ETL 2").skipped


@pytest.mark.parametrize("site", ["embedded_site"], indirect=True)
def test_an_ordinary_owner_needs_three_roles_and_no_proxy(world):
    world.site.write(BLACKOUT + policy("primary_replica", database="msdb"))
    world.site.sql("INSERT INTO access VALUES ('login', 'app', 'app')")
    world.box.add_job("ETL", attach=False, owner_login_name="app")
    files = ["--policies", world.site.policies]
    assert "Grants are missing" in world.run("attach", "ETL", "--sql-header", *files).err
    granted = world.run("grants", "ETL", "--sql-header", "--json", *files).json
    assert sorted(each["target"] if each["kind"] == "role" else each["kind"] for each in granted) == [
        "DatabaseMailUserRole", "SQLAgentUserRole", "jobguard_runner", "server_state", "user",
    ]  # fmt: skip
    assert world.run("attach", "ETL", "--sql-header", *files).code == 0 and world.start("ETL").skipped
    with world.site.backend.session.logged_in("stranger"), pytest.raises(JobguardError, match="may not act"):
        world.store.check_by_timetable(world.box.agent.runs[-1].job.job_id, 20270301, 90000)


class Moody(Policy):
    kind = "moody"

    def decide(self, facts):
        if facts.now.hour == 12:
            yield Skip("it is lunch time")

    def forbids(self, facts):
        return True


class Punctual(Moody):
    kind = "punctual"

    def changes_ahead(self, facts, end):
        hour = facts.now.replace(minute=0, second=0)
        while hour < end:
            yield (hour := hour + timedelta(hours=1))


class Muddled(Moody):
    kind = "muddled"

    def changes_ahead(self, facts, end):
        return [facts.now + timedelta(hours=2), facts.now + timedelta(hours=1)]


def test_a_teams_plugin_can_say_its_skips_ahead():
    box = Sandbox(policy("punctual"), now=MONDAY, plugins=[Punctual], header="sql")
    box.add_job("ETL")
    assert [box.start("ETL", at=f"2027-03-20 {hour}:30").skipped for hour in (11, 12, 13)] == [False, True, False]


@pytest.mark.parametrize(("kind", "words"), [("moody", "cannot say its skips ahead"), ("muddled", "after the last")])
def test_one_that_cannot_is_refused_by_name_and_if_it_comes_later_is_a_guard_error(kind, words):
    box = Sandbox(policy(kind), now=MONDAY, plugins=[Moody, Muddled], header="sql", raises=False)
    with pytest.raises(JobguardError, match=f"Policy '{kind}': .*{words}"):
        box.add_job("ETL")
    box.set_policies("")
    box.add_job("Other")
    box.set_policies(policy(kind))
    assert "policy_error" in box.sweep("2027-03-01 09:05")
    assert box.start("Other").result == "guard_error"
