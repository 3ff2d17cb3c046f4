"""Choosing a driver, trusting a certificate, and saying what went wrong."""

import socket

import pytest

from jobguard.model.errors import JobguardError

pyodbc = pytest.importorskip("pyodbc", reason="Connecting was not tested: unixODBC is missing.", exc_type=ImportError)
connect = pytest.importorskip("jobguard.store.msdb.connect")
Msdb = pytest.importorskip("jobguard.store.msdb.backend").Msdb

LABELS = "[Microsoft][ODBC Driver 18 for SQL Server][SQL Server]"


@pytest.fixture
def drivers(monkeypatch):
    names = [
        "SQL Server",
        "ODBC Driver 13 for SQL Server",
        "ODBC Driver 18 for SQL Server",
        "ODBC Driver 17 for SQL Server",
    ]
    monkeypatch.setattr(pyodbc, "drivers", lambda: names)
    return names


@pytest.mark.parametrize(
    "server", [".", "(local)\\SQL2019", "tcp:localhost,1433", "127.0.0.1", socket.gethostname().upper() + "\\A"]
)
def test_this_machine_is_trusted_with_the_newest_driver(drivers, server):
    text = connect.for_server(server)
    assert all(
        part in text for part in ("Driver 18", "Trusted_Connection=yes", "Encrypt=yes", "TrustServerCertificate=yes")
    )


def test_another_machine_is_verified_and_its_name_stays_a_name(drivers, monkeypatch):
    def unknown(*arguments, **options):
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    text = connect.for_server("db1};Encrypt=no")
    assert "SERVER={db1}};Encrypt=no};" in text and "TrustServerCertificate=no" in text


def test_no_driver_names_the_cure(drivers):
    drivers[1:] = []
    with pytest.raises(JobguardError, match="Install Microsoft's ODBC Driver"):
        connect.for_server(".")


@pytest.mark.parametrize(
    ("state", "text", "words"),
    [
        ("42000", "The job (old) is running. (50000) (SQLExecDirectW)", "^The job \\(old\\) is running.$"),
        ("42000", "Could not find stored procedure 'x'. (2812) (SQLExecDirectW)", "jobguard install"),
        ("42000", "The EXECUTE permission was denied. (229) (SQLExecDirectW)", "jobguard grants"),
        ("28000", "Login failed for user 'x'. (18456) (SQLDriverConnect)", "refused the login"),
        ("08001", "SSL Provider: certificate verify failed (-1) (SQLDriverConnect)", "--trust-server-certificate"),
        ("HYT00", "Login timeout expired (0) (SQLDriverConnect)", "did not answer"),
    ],
)
def test_plain_messages(state, text, words):
    with pytest.raises(JobguardError, match=words):
        raise connect.plain(pyodbc.Error(state, f"[{state}] {LABELS}{text}"))


@pytest.mark.parametrize(
    ("procedure", "state", "number", "tries"),
    [
        ("snapshot", "08S01", 0, 4),
        ("submit", "08S01", 0, 1),
        ("submit", "40001", 1205, 4),
        ("wake", "42000", 14258, 4),
        ("snapshot", "42000", 229, 1),
    ],
)
def test_only_what_is_safe_to_repeat_is_retried(monkeypatch, procedure, state, number, tries):
    class Failing:
        executed = 0

        def __init__(self):
            self.connection = self

        def execute(self, *arguments):
            Failing.executed += 1
            raise pyodbc.Error(state, f"[{state}] {LABELS}No. ({number}) (SQLExecDirectW)")

        def cursor(self):
            return self

        def close(self):
            pass

    monkeypatch.setattr(pyodbc, "connect", lambda *arguments, **options: Failing())
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with pytest.raises(JobguardError):
        Msdb("DSN=none").call(f"jobguard.{procedure}", method="m")
    assert Failing.executed == tries
