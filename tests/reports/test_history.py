"""The filters of `history`, the order of `status`, and the views for monitors and callers."""

import re
from pathlib import Path

import pytest

from tests.support.site import policy
from tests.support.world import BLACKOUT

MONITORING = (Path(__file__).parents[2] / "docs/monitoring.md").read_text(encoding="utf-8")


@pytest.fixture
def week(world):
    """Two days, in which `ETL a` is skipped by day and `Purge` would be."""
    world.guard(
        BLACKOUT + policy("window", "trial", "Purge", deny="09:00-17:00", mode="observe"), "ETL a", "ETL b", "Purge"
    )
    for day in ("01", "02"):
        world.start("ETL a", at=f"2027-03-{day} 10:00")
        world.start("Purge", at=f"2027-03-{day} 11:00")
        world.start("ETL b", "failed", at=f"2027-03-{day} 18:00")
        world.start("Purge", at=f"2027-03-{day} 19:00")
    return world


@pytest.mark.parametrize(
    ("arguments", "starts"),
    [
        (["ETL *"], "01T10 01T18 02T10 02T18"),
        (["ETL a", "Purge", "--since", "2027-03-02"], "02T10 02T11 02T19"),
        (["*", "--exclude", "ETL *", "--since", "9h"], "02T11 02T19"),
        (["--result", "failed"], "01T18 02T18"),
        (["--result", "Skipped,failed", "--limit", "3"], "01T18 02T10 02T18"),
        (["--result", "skipped", "--limit", "1"], "02T10"),
        (["--observed"], "01T11 02T11"),
        (["Purge", "--observed", "--result", "failed"], ""),
    ],
)
def test_history_is_filtered_before_it_is_cut(week, arguments, starts):
    """The latest run of each job has not been read by any check or sweep."""
    assert [each["start"][8:13] for each in week.run("history", *arguments, "--json").json] == starts.split()


def test_history_says_when_there_is_more_and_since_gives_it_all(world):
    world.guard(BLACKOUT, "ETL")
    for _ in range(52):
        world.start("ETL")
    newest, since = world.run("history", "--json"), world.run("history", "--since", "1d", "--json")
    assert (len(newest.json), len(since.json), since.err) == (50, 52, "") and "newest 50" in newest.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--result", "faild"], "did you mean 'failed'"),
        (["--since", "last week"], "neither a duration"),
        (["--actions", "--observed"], "cannot be used with --actions"),
        (["ETL %"], "LIKE"),
    ],
)
def test_history_refuses(week, arguments, words):
    done = week.run("history", *arguments)
    assert done.code == 1 and words in done.err


def test_status_puts_what_needs_attention_first(world):
    world.guard(BLACKOUT, "A well", "B failed once", "C failing", "D new", "ETL skipped", "F seen to")
    world.box.add_job("ETL unguarded", attach=False)
    for name, work in [("A well", "succeeded"), ("B failed once", "succeeded"), ("ETL skipped", "succeeded")]:
        world.start(name, work)
    for name in ("B failed once", "C failing", "C failing", "F seen to"):
        world.start(name, "failed")
    world.site.call("sp_update_job", job_name="F seen to", enabled=0)
    assert [(each["job"], each["attention"]) for each in world.run("status", "--attention", "--json").json] == [
        ("ETL unguarded", ["not guarded: it is not attached"]),
        ("C failing", ["2 failures in a row", "no success on record"]),
        ("B failed once", ["its last run failed"]),
        ("ETL skipped", ["no success on record"]),
    ]
    assert [each["job"] for each in world.run("status", "--json").json][4:] == ["A well", "D new", "F seen to"]
    world.sweep()
    assert world.run("status", "A well", "--attention").out == "Nothing needs attention.\n"


def test_status_warns_of_a_dead_sweep(world):
    world.guard(BLACKOUT, "ETL")
    world.sweep()
    assert world.run("status").err == ""
    world.box.advance("2h")
    assert "The last sweep was 2h ago" in world.run("status", "--attention").err


def test_a_stopped_agent_and_a_broken_policy_file_show_everywhere(world):
    world.guard(BLACKOUT, "ETL a", "ETL b")
    world.site.write("[policy")
    world.sweep()
    world.agent_crashes()
    status, page = world.run("status", "--attention"), world.site.folder / "report.html"
    assert "see the warnings" in status.out and "2 items needing attention" in world.run("report", "-o", page).out
    for text in (status.err, page.read_text(encoding="utf-8")):
        assert "Agent is not running" in text and text.count("For 2 jobs: ") == 1
    metrics = world.run("metrics").out
    assert 'agent_up{server="localhost"} 0' in metrics and 'faults{server="localhost"} 1' in metrics


@pytest.fixture
def four_runs(engine_site):
    """A skip, a success, a failure and a guard error, which nothing has read since."""
    box = engine_site.sandbox(policy("window", deny="09:00-17:00"))
    box.add_job("ETL Sales")
    box.start("ETL Sales")
    box.start("ETL Sales", at="2027-03-01 18:00")
    box.start("ETL Sales", "failed")
    box.subsystems.broken = True
    assert box.start("ETL Sales").result == "guard_error"
    return engine_site


def query(containing):
    return next(each for each in re.findall(r"(?s)```sql\n(.*?)```", MONITORING) if containing in each)


def test_the_documented_query_counts_no_skip_as_a_failed_step(four_runs):
    failed = four_runs.sql(query("agent_history").replace("GETDATE()", "CAST('20270302' AS datetime)"))
    assert [each["step_name"] for each in failed] == ["work", "jobguard verdict"]
    assert len(four_runs.sql("SELECT * FROM sysjobhistory WHERE run_status = 0 AND step_id > 0")) == 4


@pytest.mark.parametrize("purge", ["", "DELETE sysjobhistory WHERE step_id > 0;"])
def test_outcomes_tell_a_skip_from_a_success(four_runs, purge):
    rows = four_runs.sql(f"{purge} SELECT result FROM jobguard.outcomes ORDER BY instance_id")
    assert [each["result"] for each in rows] == ["skipped", "succeeded", "failed", "guard_error"]


@pytest.mark.parametrize(("first", "error"), [(0, "skipped"), (1, None), (2, "failed")])
def test_the_documented_parent_job_goes_on_only_after_real_work(four_runs, first, error):
    """Each time it is as if the runs from `first` on had come after the parent looked."""
    ids = [0, *(each["instance_id"] for each in four_runs.sql("SELECT * FROM jobguard.outcomes ORDER BY instance_id"))]
    batch = re.sub(r"EXEC msdb.dbo.sp_start_job.*", f"SET @before = {ids[first]};", query("WAITFOR"))
    batch = re.sub(r"WAITFOR.*", "", batch) + "SELECT 1 AS went_on;"
    if error:
        with pytest.raises(Exception, match=error):
            four_runs.sql(batch)
    else:
        assert four_runs.sql(batch) == [{"went_on": 1}]
