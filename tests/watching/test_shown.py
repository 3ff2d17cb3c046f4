"""How watched runs show in `explain`, `status` and `replay`. It is 09:00 on a Monday."""

from tests.support.site import policy
from tests.support.world import BLACKOUT


def test_status_says_what_is_overdue_running_long_waiting_and_protected(world):
    policies = [
        policy("overdue", jobs="Late", no_success_for="1h"),
        policy("time_limit", jobs="Slow", warn_after="1h"),
        policy("catch_up", jobs="ETL", within="1d"),
        policy("protect", jobs="Log"),
    ]
    world.guard(BLACKOUT + "".join(policies), "Late", "Slow", "ETL", "Log")
    world.start("ETL")
    world.box.hold("Slow")
    world.sweep("61m")
    assert {each["job"]: each["remarks"] for each in world.run("status", "--json").json} == {
        "ETL": ["waiting to make up for the start at 2027-03-01 09:00 ('catch_up')"],
        "Late": ["overdue since 2027-03-01 10:00 ('overdue')"],
        "Log": ["protected by 'protect'"],
        "Slow": ["running long ('time_limit')"],
    }
    assert "overdue since" in world.run("status").out


def test_explain_says_what_the_next_sweep_will_do(world):
    world.guard(
        BLACKOUT + policy("catch_up", within="1d") + policy("time_limit", stop_after="1h"), "ETL", "Slow", every="1d"
    )
    world.start("ETL")
    world.box.hold("Slow")
    world.box.advance("9h")
    assert "about to be started by the sweep for policy 'catch_up'" in world.run("explain", "ETL").out
    assert (
        "The next sweep will stop the current run, because of the policy 'time_limit'."
        in world.run("explain", "Slow").out
    )


def test_explain_names_the_policies_that_give_way(world):
    world.guard(BLACKOUT + policy("protect"), "ETL")
    explained = world.run("explain", "ETL", "--json").json
    assert (explained["verdict"], explained["waived"]) == ("run", ["hours"])


def test_replay_counts_stops_make_ups_turns_and_alarms(world):
    world.guard("# None yet.", "ETL", "Slow", "Next", every="1d")
    world.start("ETL")
    world.box.hold("Slow", at="2027-03-01 18:00")
    world.start("Next", at="2027-03-01 18:30")
    world.box.finish("Slow", at="2027-03-01 21:00")
    world.box.advance("1h")
    policies = [
        policy("catch_up", jobs="ETL", within="1d"),
        policy("time_limit", jobs="Slow", warn_after="1h", stop_after="2h"),
        policy("exclusive", jobs=["Slow", "Next"]),
        policy("overdue", jobs="Slow", no_success_for="3h"),
    ]
    world.site.write(BLACKOUT + "".join(policies))
    jobs = {each["job"]: each for each in world.run("replay", "--json").json["jobs"]}
    assert [(each["policy"], each["made_up"][11:16]) for each in jobs["ETL"]["skipped"]] == [("hours", "17:00")]
    assert [each["policy"] for each in jobs["Next"]["skipped"]] == ["exclusive"]
    assert len(jobs["Slow"]["stopped"]) == 1 and {"long_running", "overdue"} <= jobs["Slow"]["notices"].keys()


def test_the_next_work_may_be_a_make_up(world):
    world.guard(BLACKOUT + policy("catch_up", within="1d"), "ETL", every="1d")
    world.start("ETL")
    assert world.run("explain", "ETL", "--json").json["next_work"].startswith("2027-03-01T17:00")
