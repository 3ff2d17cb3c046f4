"""A delay does the same work with and without `move_schedule`."""

import random

import pytest

from jobguard.testing import play
from tests.support.site import FULL, policy

SCHEDULES = [
    'every = "1h"',
    'every = "17m"',
    'every = "90m"\nbetween = "08:00-20:00"',
    'every = "2h"\nbetween = "06:00-18:00"',
    'every = "1h"\nbetween = "22:00-04:00"',
    'at = "02:30"',
    'every = "2d"\nbetween = "07:00-08:00"',
    'every = "3h"\nmsdb = { freq_type = 8, freq_interval = 42, freq_recurrence_factor = 1 }',
    'every = "5h"\nmsdb = { active_end_date = 20270315 }',
]


def scenario(seed, move):
    chance = random.Random(seed)
    month, day = chance.choice([("03", 11), ("11", 3)])

    def moment():
        return f"2027-{month}-{day + chance.randrange(7):02}T{chance.randrange(24):02}:{chance.randrange(60):02}:30"

    schedules = chance.sample(SCHEDULES[: 9 if month == "03" else 8], chance.randint(1, 2))
    actions = ["sweep", "resume", "run_once", "start", "purge_history"]
    return "\n".join(
        [
            f'timezone = "{chance.choice(["UTC", "America/New_York"])}"',
            f'agent_cache = "{chance.choice(["live", "at_start"])}"',
            f"start = 2027-{month}-{day:02}T00:00:00\nend = 2027-{month}-{day + 7}T00:00:00",
            chance.choice(["", "", 'sweep_every = "50m"']),
            *(f"[schedule.s{number}]\n{text}" for number, text in enumerate(schedules)),
            f"[job.ETL]\nschedules = {[f's{number}' for number in range(len(schedules))]}",
            f'duration = "{chance.choice(["10s", "25m", "70m"])}"',
            f"fails = {[sorted([moment(), moment()]) for _ in range(3)]}",
            *(
                f'[[event]]\nat = {moment()}\ndo = "{chance.choice(actions)}"\njob = "ETL"'
                for _ in range(chance.randrange(6))
            ),
            policy(
                "delay",
                failures=chance.randint(1, 3),
                for_=chance.choice(["45m", "3h", "11h", "30h"]),
                factor=chance.choice([1, 2]),
                move_schedule=move,
            ),
            chance.choice(["", "", policy("window", deny="12:00-15:00"), policy("auto_disable", failures=7)]),
        ]
    )


def work(report):
    return [(run["start"], run["result"]) for run in report["runs"] if run["result"] != "skipped"]


def test_the_same_runs_do_work():
    saved = 0
    for seed in range(1000 if FULL else 60):
        moved, still = play(scenario(seed, True)), play(scenario(seed, False))
        assert work(moved) == work(still), scenario(seed, True)
        saved += len(still["runs"]) - len(moved["runs"])
    assert saved > 1000


@pytest.mark.parametrize("seed", [3, 11])
def test_the_server_agrees_with_the_embedded_agent(engine_site, seed):
    assert engine_site.play(scenario(seed, True))["runs"] == play(scenario(seed, True))["runs"]
