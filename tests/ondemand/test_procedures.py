"""The `procedure` workload, in a drain in this process."""

import pytest

from jobguard.ondemand.drain import Drain
from jobguard.ondemand.workers import Workers
from jobguard.runtime.guard import Guard
from tests.support.site import on_demand

WORK = """CREATE TABLE dbo.seen (id int IDENTITY, code int, text nvarchar(max));
GO
CREATE PROCEDURE dbo.work @code int, @text nvarchar(max) = NULL
AS
BEGIN
    IF @text = N'complain' RAISERROR('It complained.', 16, 1);
    INSERT jobguard_test.dbo.seen (code, text) VALUES (@code, @text);
    IF @text = N'rows' SELECT 7 AS code;
    IF @text = N'offset' SELECT SYSDATETIMEOFFSET() AS moment, CAST(1 AS sql_variant) AS anything;
    IF @text = N'late' SELECT 1 / (2 - n) AS share FROM (VALUES (1), (2)) AS numbers (n);
    IF @text = N'throw' THROW 50001, N'It threw.', 1;
    IF @text = N'return' RETURN 1;
    IF @text = N'open' BEGIN TRANSACTION;
    RETURN 0;
END;"""


@pytest.fixture
def drain(engine_site, database):
    """Drains one request for each text. Returns the requests, and the rows that the procedure wrote."""
    site = engine_site
    database("jobguard_test", WORK)

    def run(texts, **settings):
        method = {"run": "procedure", "procedure": "jobguard_test.dbo.work", "retry_after": "0s"} | settings
        site.live(on_demand(load=method), "Import")
        for code, each in enumerate(texts):
            site.queue.submit("load", each if isinstance(each, dict) else {"code": code, "text": each})
        guard = Guard(site.store)
        drained = Workers(Drain(guard, guard.attached("Import")), site.backend).run()
        assert not drained.faults
        return site.queue.requests(), site.sql("SELECT code, text FROM jobguard_test.dbo.seen ORDER BY id")

    return run


def test_each_request_runs_once_in_order_with_its_own_parameters(drain):
    texts = ["a", "é 数 😀 '?", None, "rows", "offset", "", "x" * 7000, "b", "c", "y" * 17000, "d"]
    requests, seen = drain(texts)
    assert [row["text"] for row in seen] == texts
    for request, text in zip(requests, texts, strict=True):
        assert (request.status, request.attempts) == ("done", 1)
        assert "sql_variant" in request.output if text == "offset" else request.output is None
        assert request.started_at <= request.finished_at


@pytest.mark.parametrize(
    ("text", "words", "runs"),
    [
        ("throw", "It threw.", 2),
        ("complain", "It complained.", 2),
        ("return", "returned 1", 2),
        ("open", "ransaction count", 2),
        ({"code": 2, "wrong": 1}, "wrong", 0),
        ({"code = 1; --": 2}, "cannot be the name", 0),
    ],
)
def test_a_failure_is_the_requests_own_and_uses_its_attempts(drain, text, words, runs):
    requests, seen = drain(["a", "b", text, "c"], attempts=2)
    assert [(each.status, each.attempts) for each in requests] == [("done", 1), ("done", 1), ("failed", 2), ("done", 1)]
    assert sorted(row["code"] for row in seen) == [0, 1, *[2] * runs, 3]
    assert words in requests[2].output


def test_a_return_code_that_is_not_checked_is_a_success(drain):
    requests, _ = drain(["a", "return", "b"], check_return_code=False)
    assert [each.status for each in requests] == ["done"] * 3


def test_an_error_among_rows_that_are_not_read_still_fails_the_attempt(drain):
    (request,), _ = drain(["late"])
    assert request.status == "failed" and "zero" in request.output


def test_a_workloads_own_query_can_read_an_offset(engine_site):
    (row,) = engine_site.sql("SELECT CAST('2027-03-01 09:00:00.5 -03:30' AS datetimeoffset) AS moment")
    assert row["moment"].isoformat() == "2027-03-01T09:00:00.500000-03:30"
