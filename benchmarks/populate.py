"""Fills a site with many jobs, runs and requests, by copying rows."""

import time

from tests.support.engine import Engine
from tests.support.site import EngineSite, Site, policy

FIVE = "".join([
    policy("window", jobs="job *", allow=["Mon-Wed 08:00-17:00, 20:00-02:00", "daily"], deny="2020-12-24"),
    policy("delay", jobs="job *", failures=3, for_="3h", move_schedule=True),
    policy("mute_alerts", jobs="job *", failures=3),
    policy("auto_disable", jobs="job *", failures=10),
    policy("auto_delete", jobs="job *", after="2099-01-01"),
])  # fmt: skip
_DIGITS = "(SELECT 0 AS d " + " ".join(f"UNION ALL SELECT {digit}" for digit in range(1, 10)) + ")"


def others(count: int) -> str:
    """Policies for other teams' jobs."""
    kinds = [("window", {"allow": ["Mon-Fri 08:00-17:00", "Sat 10am-3pm"]}), ("delay", {"failures": 3, "for_": "3h"})]
    return "".join(
        policy(kinds[n % 2][0], f"team-{n}", [f"team {n} *", f"load {n}"], **kinds[n % 2][1]) for n in range(count)
    )


def numbers(count: int) -> str:
    """A table of n from 1 to count - 1."""
    places = range(len(str(max(count - 1, 1))))
    value = " + ".join(f"d{place}.d * {10**place}" for place in places)
    digits = " CROSS JOIN ".join(f"{_DIGITS} AS d{place}" for place in places)
    return f"(SELECT n FROM (SELECT {value} AS n FROM {digits}) AS every WHERE n > 0 AND n < {count}) AS numbers"


def fleet(site: Site, jobs: int, policies: str = FIVE, header: str = "--python-header") -> bool:
    """`job 0` and its copies, all attached. False on a real SQL Server, whose msdb is not for filling."""
    on_engine = isinstance(site, EngineSite)
    if jobs > 1 and on_engine and Engine.real:
        return False
    site.live(policies, "job 0", history=["succeeded", "failed"])
    assert site.run("attach", "job 0", header).code == 0
    first = site.store.snapshot("job 0").job.job_id
    for table in ("sysjobs", "sysjobsteps", "sysjobservers", "sysjobschedules", "sysjobhistory", "jobguard.jobs"):
        columns = [
            name for name in site.sql(f"SELECT * FROM {table} WHERE job_id = ?", first)[0] if name != "instance_id"
        ]
        new = {"job_id": "printf('00000000-0000-0000-0000-%012d', n)", "name": "'job ' || n"}
        if on_engine:
            new = {
                "job_id": "CONCAT('00000000-0000-0000-0000-', RIGHT(CONCAT('000000000000', n), 12))",
                "name": "CONCAT('job ', n)",
            }
        if table == "sysjobschedules":
            _copy_schedules(site, jobs, new)
            continue
        values = ", ".join(new.get(name, name) for name in columns)
        order = " ORDER BY instance_id" if table == "sysjobhistory" else ""
        site.sql(
            f"INSERT INTO {table} ({', '.join(columns)}) "
            f"SELECT {values} FROM {table}, {numbers(jobs)} WHERE job_id = ?{order}",
            first,
        )
    settle(site)
    return True


def _copy_schedules(site: Site, jobs: int, new: dict[str, str]) -> None:
    (schedule,) = site.sql("SELECT * FROM sysschedules WHERE name = 'job 0 schedule'")
    first, columns = schedule.pop("schedule_id"), ", ".join(schedule)
    site.sql(
        f"INSERT INTO sysschedules ({columns}) "
        f"SELECT {columns} FROM sysschedules, {numbers(jobs)} WHERE schedule_id = {first}"
    )
    copies = f"(SELECT schedule_id, schedule_id - {first} AS n FROM sysschedules WHERE schedule_id > {first}) AS copies"
    site.sql(f"INSERT INTO sysjobschedules (job_id, schedule_id) SELECT {new['job_id']}, schedule_id FROM {copies}")


def ledger(site: Site, per_job: int) -> None:
    when = "strftime('%Y-%m-%dT%H:%M:%f', 'now', (-n * 30) || ' minutes')"
    if isinstance(site, EngineSite):
        when = "DATEADD(minute, -n * 30, SYSUTCDATETIME())"
    site.sql(
        "INSERT INTO jobguard.runs (job_id, started_at, ended_at, verdict, result) "
        f"SELECT job_id, {when}, {when}, 'run', CASE WHEN n % 17 = 0 THEN 'failed' ELSE 'succeeded' END "
        f"FROM jobguard.jobs, {numbers(per_job + 1)} ORDER BY n DESC"
    )
    settle(site)


def requests(site: Site, count: int, kind: str = "pending", parameters: str = "{}") -> None:
    """`kind` is pending, done, or later for pending ones whose time is far off."""
    far_off = "'2099-01-01T00:00:00'"
    status, not_before, finished = {
        "pending": ("pending", "NULL", "NULL"),
        "later": ("pending", far_off, "NULL"),
        "done": ("done", "NULL", far_off),
    }[kind]
    site.sql(
        "INSERT INTO jobguard.requests (job_id, method, parameters, status, attempts, uncounted_attempts, "
        "submitted_by, submitted_at, not_before, finished_at) "
        f"SELECT job_id, method, '{parameters}', '{status}', 0, 0, 'app', '2020-01-01T00:00:00', {not_before}, "
        f"{finished} FROM jobguard.methods, {numbers(count + 1)}"
    )
    settle(site)


def settle(site: Site) -> None:
    """SQL Server refreshes statistics as it needs them. PostgreSQL does so in the background, so give it time."""
    if isinstance(site, EngineSite) and not Engine.real:
        time.sleep(5)
