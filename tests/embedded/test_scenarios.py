"""Scenarios: the examples, the events, and Agent's own habits."""

from collections import Counter
from pathlib import Path

import pytest

from jobguard.model.errors import JobguardError
from jobguard.testing import play
from tests.support.site import on_demand, policy

EXAMPLES = Path(__file__).parents[2] / "examples" / "scenarios"
EXPECTED = {
    "window": ({"succeeded": 29, "skipped": 16}, []),
    "delay": ({"succeeded": 8, "failed": 6, "skipped": 4}, ["delayed", "delayed"]),
    "mute": ({"succeeded": 4, "failed": 8}, ["muted", "recovered"]),
    "disable": ({"succeeded": 4, "failed": 3, "skipped": 1}, ["disabled"]),
    "delete": ({"succeeded": 4, "skipped": 1}, ["deleted"]),
    "on-demand": ({"succeeded": 2}, []),
    "turns": ({"succeeded": 4, "skipped": 3}, []),
    "watching": (
        {"succeeded": 6, "stopped": 2, "skipped": 2},
        ["long_running", "overdue", "stopped", "on_time", "stopped"],
    ),
}
COMMAND = {"run": "command", "command": ["x"]}


def scenario(*rest, every="1h", job="", top="", end="14:00"):
    return f"""{top}
start = 2027-03-01T09:00:00
end = 2027-03-01T{end}:00
[schedule.s]
every = "{every}"
[job.Import]
schedules = ["s"]
{job}
""" + "\n".join(rest)


def event(time, do, **keys):
    return f'[[event]]\nat = 2027-03-01T{time}\ndo = "{do}"\n' + "".join(
        f"{key} = {value}\n" for key, value in keys.items()
    )


def submit(time, **keys):
    return event(time, "submit", method='"load"', **keys)


def runs(report):
    return [f"{run['start'][11:16]} {run['result']}" for run in report["runs"]]


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_the_examples(site, path):
    report = site.play(path)
    assert (Counter(run["result"] for run in report["runs"]), [each["kind"] for each in report["notices"]]) == EXPECTED[
        path.stem
    ]


def test_pause_resume_run_once_and_sweep(site):
    job = {"job": '"Import"'}
    report = site.play(
        scenario(
            event("12:00:00", "resume", **job),
            event("09:00:00", "pause", until="2027-03-02", **job),
            event("10:00:00", "run_once", **job),
            event("12:30:00", "sweep"),
            policy("auto_disable", failures=2),
            job="fails = [[2027-03-01, 2027-03-02]]",
        )
    )
    assert runs(report) == ["09:00 skipped", "10:00 failed", "11:00 skipped", "12:00 failed"]
    assert report["notices"][0]["at"] == "2027-03-01T12:30:00+00:00" and not report["jobs"]["Import"]["enabled"]


@pytest.mark.parametrize(
    ("duration", "hours"), [("59m 55s", [9, 10, 11, 12, 13]), ("59m 56s", [9, 11, 13]), ("2h 1m", [9, 12])]
)
def test_a_start_during_a_run_or_just_after_it_is_dropped(duration, hours):
    assert runs(play(scenario(job=f'duration = "{duration}"'))) == [f"{hour:02}:00 succeeded" for hour in hours]


def test_schedules_for_agent_start_and_idle():
    text = scenario(event("11:00:00", "idle")).replace(
        'every = "1h"', "msdb = { freq_type = 64 }\n[schedule.t]\nmsdb = { freq_type = 128 }"
    )
    assert runs(play(text.replace('["s"]', '["s", "t"]'))) == ["09:00 succeeded", "11:00 succeeded"]


def test_history_is_limited_but_the_streak_is_not(embedded_site):
    report = embedded_site.play(
        scenario(policy("auto_disable", failures=120), every="1m", job="fails = [[2027-03-01, 2027-03-02]]")
    )
    assert len(report["runs"]) == 121 and len(embedded_site.sql("SELECT * FROM sysjobhistory")) == 100


def test_an_idle_start_sleeps_and_start_now_does_not_wait(site):
    report = site.play(scenario(submit("10:20:00", start_now="true"), on_demand()))
    assert runs(report) == ["09:00 skipped", "10:20 succeeded"] and not report["schedules"]["s"]["enabled"]


def test_the_sweep_wakes_for_a_lost_wake(site):
    report = site.play(
        scenario(submit("09:02:30", wake="false"), on_demand(), every="1m", top='sweep_every = "5m"', end="09:30")
    )
    assert runs(report) == ["09:00 skipped", "09:05 succeeded"]


@pytest.mark.parametrize(
    "stop",
    [policy("window", deny="09:10-10:00"), event("09:10:00", "pause", job='"Import"', until="2027-03-01T10:00:00")],
    ids=["window", "pause"],
)
def test_a_drain_stops_taking_requests(site, stop):
    report = site.play(scenario(submit("09:00:00", count=5), stop, on_demand(), every="30m", job='duration = "4m"'))
    assert runs(report) == ["09:00 succeeded", "09:30 skipped", "10:00 succeeded"]
    assert [run["end"][11:16] for run in report["runs"]] == ["09:12", "09:30", "10:08"]


def test_run_once_lets_the_drain_through_too():
    text = scenario(
        submit("09:00:00", count=3),
        event("09:30:00", "run_once", job='"Import"'),
        on_demand(),
        policy("window", deny="daily"),
    )
    assert [each["status"] for each in play(text)["requests"]] == ["done"] * 3


def test_workers_share_the_requests_and_a_timeout_fails_one():
    report = play(
        scenario(submit("09:00:00", count=8), on_demand(load=COMMAND | {"workers": 4}), job='duration = "5m"')
    )
    assert report["runs"][0]["end"][11:16] == "09:10"
    report = play(scenario(submit("09:00:00"), on_demand(load=COMMAND | {"timeout": "1m"}), job='duration = "5m"'))
    assert runs(report) == ["09:00 failed"] and report["requests"][0]["status"] == "failed"


def test_a_failover_moves_the_work():
    text = scenario(
        event("11:30:00", "failover"), policy("primary_replica", database="Sales"), top='databases = ["Sales"]'
    )
    assert [run["result"] for run in play(text)["runs"]] == ["succeeded"] * 3 + ["skipped"] * 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (scenario(job="duraton = '1m'"), "did you mean 'duration'"),
        (scenario(event("10:00:00", "enable", job='"Imprt"')), "did you mean 'Import'"),
        (scenario(event("10:00:00", "pause", job='"Import"')), "needs until"),
        (scenario(every="5s"), "too often"),
        (scenario(policy("windw")), "did you mean 'window'"),
        (scenario(submit("10:00:00")), "no method 'load'"),
    ],
    ids=lambda each: each[:20] if "\n" not in each else "",
)
def test_a_bad_scenario_is_refused(text, words):
    with pytest.raises(JobguardError, match=words):
        play(text)
