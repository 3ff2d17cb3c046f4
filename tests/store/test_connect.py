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
        ("08001", "Die Zertifikatkette ist ungültig. (-2146893019) (SQLDriverConnect)", "--trust-server-certificate"),
        ("08001", "Le nom principal est incorrect. (-2146893022) (SQLDriverConnect)", "--trust-server-certificate"),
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
        ("submit", "42000", 51205, 4),
        ("next_request", "08S01", 0, 1),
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

        def close(self, *arguments):
            pass

        add_output_converter = setinputsizes = close

    monkeypatch.setattr(pyodbc, "connect", lambda *arguments, **options: Failing())
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with pytest.raises(JobguardError):
        Msdb("DSN=none").call(f"jobguard.{procedure}", method="m")
    assert Failing.executed == tries


def test_pooling_is_off_before_pyodbc_is_first_called(monkeypatch):
    seen = []
    monkeypatch.setattr(pyodbc, "pooling", True)
    monkeypatch.setattr(pyodbc, "drivers", lambda: seen.append(pyodbc.pooling) or ["ODBC Driver 18 for SQL Server"])
    connect.for_server(".")
    assert seen == [False]


def test_a_multi_subnet_cluster_is_local_on_the_node_that_has_one_address(drivers, monkeypatch):
    addresses = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (each, 0)) for each in ("192.0.2.1", "127.0.0.1")]
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments, **options: addresses)
    assert "TrustServerCertificate=yes" in connect.for_server("cluster")
    addresses.pop()
    assert "TrustServerCertificate=no" in connect.for_server("cluster")


def test_the_error_for_an_unknown_type_keeps_its_message():
    assert "type -151" in str(connect.plain(pyodbc.Error("ODBC SQL type -151 is not yet supported.", "HY106")))


def test_long_text_is_not_bound_as_ntext(engine_site):
    engine_site.needs_stand_in()
    sql = "SELECT ? AS number, CAST(pg_typeof(?) AS varchar(20)) AS kind"
    for text in ("x" * 2001, "😀" * 1500, "short"):
        (row,) = engine_site.sql(sql, 1, text)
        assert row["number"] == 1 and "varchar" in row["kind"]
