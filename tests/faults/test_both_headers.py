"""A header in T-SQL gives the verdicts that one in Python does, with a sweep or without."""

import random
from collections import Counter
from datetime import UTC, datetime, timedelta

from jobguard.model.header import CHECK
from jobguard.model.times import next_clock_change, parse_zone
from jobguard.testing import Sandbox, play
from tests.support.site import FULL, EngineSite, policy

ZONES = ["UTC", "Europe/Paris", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "Asia/Kolkata"]
DAYS = ["daily", "weekdays", "Sat/Sun", "Fri-Mon", "last 2 business days", "second Tuesday", "first 7 days", "holidays"]


def entry(chance):
    def time():
        return f"{chance.choice([0, 1, 2, 2, 3, 8, 17, 23]):02}:{chance.choice([0, 0, 15, 30, 59]):02}"

    opens, closes = time(), time()
    if opens == closes:
        return chance.choice(DAYS)
    return f"Sat {opens} - Mon {closes}" if chance.random() < 0.15 else f"{chance.choice(DAYS)} {opens}-{closes}"


def policies(chance):
    text = ""
    for number in range(chance.randint(1, 3)):
        settings = {chance.choice(["allow", "deny", "deny"]): [entry(chance) for _ in range(chance.randint(1, 3))]}
        settings |= chance.choice([{}, {}, {}, {"deny_cron": "*/20 1-3 * * *"}, {"mode": "observe"}])
        settings |= chance.choice([{}, {"timezone": chance.choice(ZONES)}])
        text += policy("window", f"w{number}", holidays="US", **settings)
    return text + policy("protect") * (chance.random() < 0.1)


def life(box, seed):
    """The same things happen to either job. Yields what came of each start."""
    chance = random.Random(seed)
    box.add_job("ETL")
    for _ in range(60):
        box.advance(timedelta(seconds=chance.choice([10, 60, 900, 1800, 3600, 5 * 3600])))
        if chance.random() < 0.5:  # Windows turn on the quarter hour.
            box.advance(timedelta(seconds=900 - box.now.timestamp() % 900 - chance.choice([0, 1]) + 900))
        (what,) = chance.choices(["start", "pause", "resume", "run_once", "sweep"], [12, 1, 1, 1, 2])
        until = box.now + timedelta(minutes=chance.choice([15, 90, 2000]))
        if what == "start":
            started = box.start("ETL", takes="0s")
            yield box.now, started.result, started.policy, started.until, box.agent.runs[-1].output[CHECK]
        elif what == "sweep":
            box.sweep()
        else:
            name = chance.choice(["ETL", "E*"])
            box.store.control(what, name, "why", until if what == "pause" else None)


def test_random_windows_zones_clock_changes_and_pauses(site):
    on_engine, tally = isinstance(site, EngineSite), Counter()
    for seed in range((100 if on_engine else 1000) if FULL else (6 if on_engine else 30)):
        chance = random.Random(seed)
        text, zone = policies(chance), chance.choice(ZONES)
        begin = datetime(2027, chance.choice([1, 7]), 1, tzinfo=UTC)
        change = next_clock_change(begin, parse_zone(chance.choice([zone, zone, *ZONES[1:3]]))) or begin
        now = change - timedelta(hours=chance.choice([1, 3, 30]))
        in_python = Sandbox(text, now=now, timezone=zone)
        in_sql = (
            site.sandbox(text, now, zone, header="sql")
            if on_engine
            else Sandbox(text, now=now, timezone=zone, header="sql")
        )
        for expected, got in zip(life(in_python, seed), life(in_sql, seed), strict=True):
            assert got == expected, f"seed {seed} in {zone}:\n{text}"
            tally[got[1]] += 1
        if on_engine:
            site.engine.reset()
    assert tally.keys() == {"succeeded", "skipped"}
    print(dict(tally))


WEEKS = """
header = "{header}"
timezone = "Europe/Paris"
start = 2027-03-15T00:03:00
end = 2027-04-06T00:00:00
sweep_every = "10m"
[schedule.s]
every = "1h"
[job.ETL]
schedules = ["s"]
[[event]]
at = 2027-03-16T00:00:00
do = "stop_sweep"
[[event]]
at = 2027-04-05T23:30:00
do = "sweep"
[policy.hours]
kind = "window"
jobs = ["ETL"]
allow = ["Mon-Fri 20:00-06:00", "weekends"]
deny = ["last 2 business days"]
"""


def test_three_weeks_with_no_sweep_change_no_verdict(site):
    in_python, in_sql = play(WEEKS.format(header="python")), site.play(WEEKS.format(header="sql"))
    assert in_sql["runs"] == in_python["runs"] and len(in_sql["runs"]) > 500
    assert Counter(each["kind"] for each in in_sql["notices"]) == {"sweep_stale": 21}
    assert site.sql("SELECT id FROM jobguard.runs WHERE result IS NULL") == []
