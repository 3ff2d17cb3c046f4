"""The header as Agent runs it: a real process, with Agent's own token forms."""

import json
import re
import shlex
import socket
import subprocess
import sys
import uuid
from datetime import datetime, timedelta

import pytest

from jobguard.model.times import to_msdb
from tests.support.site import EngineSite, jobguard, policy


class Header:
    """Runs the command that `attach` wrote, and on a T-SQL server the verdict step's own text."""

    def __init__(self, site, name):
        self.site, self.job = site, site.store.snapshot(name).job

    def tokens(self, step, start):
        text = self.site.sql("SELECT command FROM sysjobsteps WHERE job_id = ? AND step_id = ?", self.job.job_id, step)
        day, time = to_msdb(datetime.fromisoformat(start))
        values = {
            "JOBID": "0x" + uuid.UUID(self.job.job_id).bytes_le.hex().upper(),
            "STRTDT": day,
            "STRTTM": time,
            "SRVR": "-",
        }
        return re.sub(r"\$\(ESCAPE_\w+\((\w+)\)\)", lambda token: str(values[token[1]]), text[0]["command"])

    def check(self, start):
        target = self.site.target
        line = self.tokens(1, start)
        if sys.platform == "win32":
            command = line.replace('--server "-"', subprocess.list2cmdline(map(str, target)))
        else:
            command = shlex.split(line.replace('--server "-"', shlex.join(map(str, target))))
        done = subprocess.run(command, capture_output=True)
        assert done.stdout.isascii() and done.stderr.isascii()
        return done.returncode, (done.stdout + done.stderr).decode()

    def verdict(self, start):
        if isinstance(self.site, EngineSite):
            self.site.sql(self.tokens(2, start))
        else:
            self.site.store.verdict(self.job.job_id, *to_msdb(datetime.fromisoformat(start)))


def test_a_window_exits_10_outside_and_0_inside(site):
    name = "Clôture 数据"
    site.live(policy("window", '"fenêtre"', allow="00:00-06:00"), name)
    header = Header(site, name)
    assert header.check("2026-03-02 07:00:05") == (
        10,
        "Skip by policy 'fen\\xeatre' until 2026-03-03 00:00: outside the allowed hours.\n".replace(
            "\n", "\r\n" if sys.platform == "win32" else "\n"
        ),
    )
    header.verdict("2026-03-02 07:00:05")
    assert header.check("2026-03-03 00:00:07")[0] == 0


def test_the_process_mutes_moves_disables_restores_and_deletes(site):
    text = policy("mute_alerts", failures=1) + policy("delay", failures=1, for_="5h", move_schedule=True)
    box = site.sandbox(now=None)
    box.add_job("ETL", history=["failed"], attach=False)
    site.real_clock()
    before = site.definition("ETL")
    site.write(text)
    assert site.run("attach", "ETL", "--policies", site.policies).code == 0
    header, now = Header(site, "ETL"), box.now.replace(tzinfo=None)

    assert header.check(str(now))[0] == 10
    assert box.job("ETL").operator is None and box.job("ETL").schedules != header.job.schedules
    site.write("# No policies.")
    assert header.check(str(now + timedelta(seconds=10)))[0] == 0
    assert box.job("ETL").operator == "DBA" and box.job("ETL").schedules == header.job.schedules
    site.write(text + policy("auto_disable", failures=1))
    assert header.check(str(now + timedelta(seconds=20)))[0] == 10
    assert site.run("detach", "ETL").code == 0
    assert site.definition("ETL") == [before[0] | {"enabled": 0}, *before[1:]]

    site.write(policy("auto_delete", jobs="ETL", after="1 day"))
    assert site.run("attach", "ETL", "--policies", site.policies).code == 0
    assert header.check(str(now + timedelta(days=2)))[0] == 10
    assert box.job("ETL").delete_level == 1
    box.advance("3 days")
    box.guard.path = str(site.policies)
    box.sweep()
    assert site.run("undelete", "ETL").code == 0
    assert site.definition("ETL") == [before[0] | {"enabled": 0}, *before[1:]]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--job", "Nope"], "no job 'Nope'"),
        (["--job", "Loose"], "jobguard attach"),
        (["--job-id", "0x12"], "JOBID"),
        (["--job", "Loose", "--run-date", "20271345", "--run-time", "0"], "YYYYMMDD"),
        (["--jb", "x"], "--help"),
    ],
)
def test_a_fault_is_one_message_and_exit_1(embedded_site, arguments, words):
    embedded_site.sandbox().add_job("Loose", attach=False)
    ran = embedded_site.run("check", *arguments)
    assert (ran.code, ran.out, ran.err.count("\n")) == (1, "", 1) and words in ran.err


def test_a_missing_driver_or_file_names_the_cure(tmp_path):
    ran = jobguard("check", "--job", "x", JOBGUARD_CONNECTION="DRIVER={No such driver};PWD=hunter2")
    assert ran.code == 1 and "ODBC Driver 18" in ran.err and "hunter2" not in ran.err
    assert "--keep" in jobguard("check", "--job", "x", "--embedded", tmp_path / "none.db").err
    assert list(tmp_path.iterdir()) == []


def test_a_server_that_never_answers_is_an_error(engine_site):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        driver = re.search(r"(?i)DRIVER=[^;]*", engine_site.target[1])[0]
        ran = jobguard(
            "check", "--job", "x", "--connection", f"{driver};SERVER=127.0.0.1,{silent.getsockname()[1]};UID=a;PWD=b"
        )
    assert ran.code == 1 and ("did not answer" in ran.err or "gave up" in ran.err)


def test_a_check_imports_only_what_it_uses(embedded_site):
    embedded_site.live(policy("window", allow="daily") + policy("delay", jobs="Other", failures=1, for_="1h"), "ETL")
    script = (
        "import sys, json; from jobguard.cli.main import main; main(sys.argv[1:]); print(json.dumps([*sys.modules]))"
    )
    command = [sys.executable, "-c", script, "check", "--job", "ETL", *embedded_site.target]
    modules = json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])
    assert [name for name in modules if name.startswith("jobguard.plugins.")] == ["jobguard.plugins.window"]
    assert not {
        "croniter",
        "rich",
        "tzlocal",
        "psutil",
        "apprise",
        "jobguard.embedded.agent",
        "jobguard.ondemand",
    } & set(modules)
