"""Rules of SQL Server's that the test server does not have, checked in the text of `sql/`."""

import re
from pathlib import Path

import pytest

SQL = {path.stem: path.read_text(encoding="utf-8") for path in (Path(__file__).parents[2] / "sql").rglob("*.sql")}
CODE = {name: re.sub(r"--.*", "", text) for name, text in SQL.items()}


@pytest.mark.parametrize(
    "name", ["submit", "submit_many", "retry", "cancel", "report", "check", "verdict", "control", "sweep_failed"]
)
def test_what_people_call_sets_the_options_that_a_filtered_index_needs(name):
    options = ("ANSI_WARNINGS ON", "ANSI_PADDING ON", "CONCAT_NULL_YIELDS_NULL ON", "NUMERIC_ROUNDABORT OFF")
    assert [option for option in options if f"SET {option};" not in CODE[name]] == []


@pytest.mark.parametrize("name", ["request_log", "claimed_requests", "archive_job"])
def test_what_must_not_miss_a_request_does_not_read_past_locks(name):
    assert not re.search("READPAST|open_requests", CODE[name])


def test_no_view_asks_for_a_role_of_the_callers_database():
    assert [name for name, text in CODE.items() if "CREATE VIEW" in text and "IS_MEMBER" in text] == []


def test_a_row_is_locked_before_agent_rewrites_it():
    assert re.findall(r"FROM msdb.dbo.(\w+) WITH \(UPDLOCK\)", CODE["as_owner"]) == ["sysschedules", "sysjobs"]


def test_every_call_to_agent_keeps_its_return_code():
    assert [name for name, text in CODE.items() if re.search(r"EXEC (msdb\.)?dbo\.sp_", text)] == []


def test_a_primary_that_cannot_be_written_is_not_one():
    assert re.search(r"'Updateability'.*READ_ONLY'\s+SET @primary = 0", CODE["replica_role"])
