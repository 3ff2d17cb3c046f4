"""What the released version stored comes through whole, and ends up as a fresh install would be."""

import io
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from jobguard.embedded.sqlite.backend import Sqlite
from jobguard.model.inspection import header_fault
from jobguard.store import agent
from jobguard.store.backend import SCHEMA_VERSION
from tests.support.site import EngineSite, policy
from tests.support.tsql import batches_of

RELEASE = "ab4e5e2"
ROOT = Path(__file__).parents[2]
TABLES = "jobs overrides runs actions notices archives policies windows methods requests".split()  # noqa: SIM905
RENAMED = {"forgiven": "uncounted_attempts"}
NEW = "C:\\new\\python.exe"
LAYOUT = """SELECT o.name, CAST(o.type AS varchar(2)) AS kind,
    c.name AS part, c.system_type_id, c.max_length, c.is_nullable
FROM sys.objects AS o LEFT JOIN sys.columns AS c ON c.object_id = o.object_id
WHERE o.schema_id = SCHEMA_ID(N'jobguard') AND o.type IN ('U', 'V', 'P')
UNION ALL
SELECT o.name, 'I', LEFT(i.name, 12), 0, 0, i.is_unique
FROM sys.objects AS o JOIN sys.indexes AS i ON i.object_id = o.object_id
WHERE o.schema_id = SCHEMA_ID(N'jobguard')"""


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """Runs Python with the released version, laid out as its wheel is."""
    try:
        command = ["git", "archive", "--format=zip", RELEASE]
        archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("No upgrade was tested: git cannot give the released version.")
    folder = tmp_path_factory.mktemp("release")
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        files.extractall(folder)
    for name in ("plugins", "sql"):
        (folder / name).rename(folder / "jobguard" / name)

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(folder)}
        command = [sys.executable, "-X", "utf8", "-P", *map(str, arguments)]
        return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")

    return python


@pytest.fixture
def old(site, release):
    """The site as the release leaves it. `fresh` is the layout of a new install."""
    site.needs_stand_in()
    on_engine = isinstance(site, EngineSite)
    site.fresh = layout(site)
    site.policies.rmdir()
    if on_engine:
        site.engine.remove()
    else:
        site.close()
        site.path.unlink()
    filled = release(Path(__file__).with_name("fill_with_release.py"), site.folder, *["engine"] * on_engine)
    assert filled.returncode == 0, filled.stderr
    if on_engine:
        site.engine.renew_stand_in()
    else:
        site.backend = Sqlite.open(site.path)
    yield site
    if on_engine:
        site.engine.remove()
        site.engine.prepare()
        site.engine.install()


def layout(site):
    sql = LAYOUT if isinstance(site, EngineSite) else "SELECT name, sql FROM sqlite_master"
    return sorted(map(str, site.sql(sql)))


def rows(site):
    """A saved Agent has had its migration by now, and has the column that only `install` fills."""
    found = {table: site.sql(f"SELECT * FROM jobguard.{table} ORDER BY 1, 2") for table in TABLES}
    return found | {"jobs": [{key: row[key] for key in row if key != "launcher"} for row in found["jobs"]]}


def test_every_row_comes_through_and_every_step_is_repointed(old):
    before = rows(old)
    installed = old.run("install", "--python", NEW)
    assert installed.code == 0 and old.backend.installed_version() == SCHEMA_VERSION, installed.err
    for table, after in rows(old).items():
        assert before[table], table
        assert [{key: row[RENAMED.get(key, key)] for key in before[table][0]} for row in after] == before[table], table
    assert layout(old) == old.fresh
    commands = [row["command"] for row in old.sql("SELECT command FROM sysjobsteps WHERE subsystem = 'CmdExec'")]
    assert len(commands) >= 5 and all(each.startswith(f'"{NEW}" -I') and '"listener"' in each for each in commands)

    for words in (
        "'Fri 2027-03-05 20:00-24:00' now",
        "'22:00-23:59' now",
        "no longer selects the job 'Export – Daily'",
    ):
        assert words in installed.err
    assert old.run("install").err == ""
    assert "patching" in old.run("check", "--job", "ETL").out and old.run("undelete", "Trace").code == 0
    assert old.queue.submit("load", key="1") == before["requests"][1]["id"]
    assert old.run("detach", "ETL").code == 0 and old.store.snapshot("ETL").job.operator == "DBA"


def test_an_upgraded_server_stays_guarded_and_tells_only_of_the_job_that_loses_a_policy(old):
    installed = old.run("install", "--python", NEW)
    assert installed.out.endswith("guards them.\n  Loose\n  Taken off\n") and str(old.policies) in installed.out
    assert [header_fault(each) for each in old.store.snapshots()[1]] == [None] * 4
    assert old.store.snapshot("Export - Daily").enrolment.runs_once_at(old.store.snapshots()[0].now)

    old.call("sp_delete_job", job_name="ETL")
    old.store.run([agent.add_job("ETL"), agent.add_step("ETL", "work"), agent.target_this_server("ETL")])
    assert old.run("install", "--auto-attach").code == 0
    old.sql("UPDATE sysjobs SET date_modified = '2020-01-01T00:00:00' WHERE name IN ('ETL', 'Loose', 'Taken off')")
    old.run("sweep")
    assert {"ETL", "Loose"} <= (attached := {each.job.name for each in old.store.snapshots()[1]})
    assert "Taken off" not in attached and old.store.snapshot("ETL").enrolment.pause_reason == "patching"
    assert old.sql("SELECT job_name FROM jobguard.notices WHERE kind = 'unguarded'") == [{"job_name": "Export – Daily"}]


@pytest.mark.parametrize("site", [pytest.param("engine_site", marks=pytest.mark.engine)], indirect=True)
@pytest.mark.parametrize(("minutes", "seconds"), [(5, 60), (10, 600)])
def test_the_upgrade_makes_the_sweep_run_every_minute_unless_a_person_chose_otherwise(old, minutes, seconds):
    old.sql("UPDATE sysschedules SET freq_subday_interval = ? WHERE name = 'jobguard sweep'", minutes)
    old.run("install")
    sweeper = old.store.snapshot("jobguard sweep").job
    assert sweeper.schedules[0].repeat_seconds == seconds and sweeper.steps[0].on_fail == (4, 2)
    old.sql("UPDATE sysschedules SET freq_subday_interval = 5 WHERE name = 'jobguard sweep'")
    old.run("install")
    assert old.store.snapshot("jobguard sweep").job.schedules[0].repeat_seconds == 300


@pytest.mark.parametrize("text", [policy("window", "late", "ETL", deny="9:00-6:00"), ""], ids=["unclear", "empty"])
def test_install_stops_while_a_policy_would_be_refused(old, text):
    old.write(text, "other.toml")
    refused = old.run("install", "--python", NEW)
    assert refused.code == 1 and "other.toml" in refused.err and old.backend.installed_version() == 1
    assert not old.sql("SELECT step_id FROM sysjobsteps WHERE command LIKE '%new%python.exe%'")


def test_the_last_good_copies_stand_in_for_a_folder_that_is_out_of_reach(old):
    old.policies.rename(old.folder / "elsewhere")
    installed = old.run("install")
    assert installed.code == 0 and "cannot be read" in installed.err and "'22:00-23:59' now" in installed.err


@pytest.mark.parametrize("site", [pytest.param("engine_site", marks=pytest.mark.engine)], indirect=True)
def test_the_script_upgrades_too_and_a_released_check_still_ends_well(old, release):
    script = old.run("install", "--script", "--python", NEW).out
    assert old.backend.installed_version() == 1
    old.backend.batches(batches_of(script.partition("-- Rollback:")[0]))
    assert layout(old) == old.fresh
    assert release("-m", "jobguard", "check", "--job", "ETL", *old.target).returncode == 10
