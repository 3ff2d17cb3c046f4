"""The process itself: its streams, signals and libraries."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
from datetime import timedelta

import pytest

from jobguard.cli.main import main
from tests.support.site import JOBGUARD, jobguard, plugin_package, policy

posix = pytest.mark.skipif(sys.platform == "win32", reason="Closed streams and SIGTERM were not tested on Windows.")


def test_control_characters_never_reach_the_terminal(embedded_site):
    site, hostile = embedded_site, "\x1b[2J\x07\x9b\u202e"
    box = site.live("", f"ETL{hostile}")
    site.store.control("pause", f"ETL{hostile}", hostile, box.now + timedelta(1))
    for arguments in (["check", "--job", f"ETL{hostile}"], ["history"], ["explain", f"No{hostile}"], ["status"]):
        ran = site.run(*arguments)
        assert ran.out + ran.err and not set(ran.out + ran.err) & set("\x1b\x07\x9b\u202e"), arguments


@posix
@pytest.mark.parametrize("how", ["closed", "broken pipe", "full"])
def test_a_check_keeps_its_verdict_whatever_becomes_of_its_output(embedded_site, how):
    embedded_site.live(policy("window", deny="daily"), "ETL")
    if how == "full" and not os.path.exists("/dev/full"):
        pytest.skip("A full disk was not tested: there is no /dev/full.")
    reader, writer = os.pipe()
    os.close(reader)
    redirection = {"closed": ">&-", "broken pipe": "", "full": ">/dev/full"}[how]
    for arguments, codes in ((["check", "--job", "ETL"], [10]), (["status", "--json"], [0, 1])):
        command = ["sh", "-c", f'exec "$@" {redirection}', "sh", *JOBGUARD, *arguments, *embedded_site.target]
        done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
        assert done.returncode in codes and "Error" not in done.stderr, done.stderr
    os.close(writer)


@posix
def test_sigterm_is_one_plain_message(tmp_path):
    ready = tmp_path / "ready"
    environment = plugin_package(tmp_path, "slow", f"import time; open({str(ready)!r}, 'w'); time.sleep(60)")
    with subprocess.Popen([*JOBGUARD, "plugins"], env=os.environ | environment, stderr=subprocess.PIPE) as process:
        while not ready.exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGTERM)
        assert process.stderr.read() == b"jobguard: Stopped before it had finished.\n" and process.wait() == 1


def test_a_script_is_ascii_whatever_the_code_page(embedded_site):
    embedded_site.live("", "Д 😀")
    script = embedded_site.run("detach", "*", "--script", PYTHONIOENCODING="cp1252").out
    assert script.isascii() and "NCHAR(1044)" in script and "\\u0414" not in script
    assert jobguard("install", "--script").out.isascii()


def test_an_old_sqlite_is_refused_by_name(monkeypatch, capsys):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    assert main(["demo"]) == 1 and "needs SQLite 3.35" in capsys.readouterr().err


def test_sqlite_gets_only_its_file_by_position(tmp_path, monkeypatch):
    """Python 3.15 takes nothing else that way."""
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda database, **options: connect(database, **options))
    assert main(["install", "--embedded", str(tmp_path / "agent.db")]) == 0


def test_a_word_that_is_near_no_command_gets_the_list():
    assert "did you mean" not in jobguard("cancel").err and "did you mean 'status'" in jobguard("stauts").err
