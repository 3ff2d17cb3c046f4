"""`Client` on each kind of connection."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pytest
import sqlalchemy
from sqlalchemy.orm import Session, scoped_session, sessionmaker

from jobguard.client import Client, JobguardError, StillOpenError
from jobguard.store.queue import Terms
from tests.support.site import FULL, EngineSite, on_demand


@pytest.fixture
def box(site):
    box = site.sandbox(on_demand(), now=None)
    box.add_job("Import")
    box.sweep()
    site.real_clock()
    return box


@pytest.fixture
def alchemy(site, box):
    url = "mssql+pyodbc://" if isinstance(site, EngineSite) else "sqlite://"
    engine = sqlalchemy.create_engine(
        url, creator=lambda: site.connect(autocommit=False), poolclass=sqlalchemy.QueuePool
    )
    yield engine
    engine.dispose()


def stands(site):
    """How many requests there are, and whether the job is awake."""
    return len(site.queue.requests(10**6)), bool(site.sql("SELECT enabled FROM sysschedules")[0]["enabled"])


KINDS = {
    "session": Session,
    "connection": lambda engine: engine.connect(),
    "scoped": lambda engine: scoped_session(sessionmaker(engine)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_sqlalchemy_wakes_after_its_own_commit_and_never_after_a_rollback(site, alchemy, kind):
    with closing(KINDS[kind](alchemy)) as owner:
        client = Client(owner)
        client.submit("load")
        owner.rollback()
        owner.execute(sqlalchemy.text("SELECT 1"))
        owner.commit()
        assert stands(site) == (0, False)
        request_id = client.submit("load", {"n": 1})
        owner.commit()
        assert stands(site) == (1, True) and client.request(request_id).parameters == {"n": 1}


def test_a_session_that_is_closed_or_commits_by_its_block(site, alchemy):
    with Session(alchemy) as session:
        Client(session).submit("load")
    with alchemy.begin() as connection:
        connection.execute(sqlalchemy.text("SELECT 1"))
    assert stands(site) == (0, False)
    with Session(alchemy) as session, session.begin():
        Client(session).submit_many("load", [{}, {}])
    assert stands(site) == (2, True)


@pytest.mark.parametrize("keeps", [False, True])
def test_a_savepoint(site, alchemy, keeps):
    with Session(alchemy) as session:
        Client(session).requests()
        savepoint = session.begin_nested()
        Client(session).submit("load")
        savepoint.commit() if keeps else savepoint.rollback()
        session.commit()
    assert stands(site) == (keeps, keeps)


def test_sqlalchemy_with_autocommit(site, alchemy):
    with alchemy.connect() as connection:
        alchemy.dialect.default_isolation_level = alchemy.dialect.default_isolation_level or "READ COMMITTED"
        connection.execution_options(isolation_level="AUTOCOMMIT")
        Client(connection).submit("load")
        assert stands(site) == (1, True)
        Client(connection).submit_many("load", [{}, {}])
        assert stands(site) == (3, True)


def test_a_wake_that_fails_does_not_fail_the_commit(site, alchemy, monkeypatch, caplog):
    def refuse(*arguments):
        raise JobguardError("Agent is starting.")

    monkeypatch.setattr("jobguard.store.requests.Requests.wake", refuse)
    with Session(alchemy) as session, session.begin():
        Client(session).submit("load")
    assert stands(site) == (1, False) and "Agent is starting" in caplog.text


@pytest.mark.parametrize("wrong", ["SERVER=db1", None, sqlalchemy.create_engine("sqlite://")])
def test_a_wrong_kind_of_connection(wrong):
    with pytest.raises(JobguardError, match=f"needs an open pyodbc connection.*{type(wrong).__name__}"):
        Client(wrong)


@pytest.fixture
def client(site, box):
    with closing(site.connect(autocommit=True)) as connection:
        yield Client(connection)


def test_dates_decimals_and_uuids_become_text(client):
    given = {
        "day": date(2027, 3, 1),
        "at": datetime(2027, 3, 1, 9, tzinfo=UTC),
        "sum": Decimal("1.10"),
        "id": UUID(int=1),
    }
    assert client.request(client.submit("load", given)).parameters == {
        "day": "2027-03-01", "at": "2027-03-01T09:00:00+00:00", "sum": "1.10", "id": str(UUID(int=1)),
    }  # fmt: skip


def test_submit_many_is_in_order_and_all_or_none(site, client):
    with pytest.raises(JobguardError, match="cannot be written as JSON"):
        client.submit_many("load", [{}] * 1500 + [{"n": object()}])
    assert client.submit_many("load", []) == [] and stands(site) == (0, False)
    ids = client.submit_many("load", ({"n": n, "text": 'é"' * (3000 * (n == 7))} for n in range(1500)), priority=2)
    found = client.requests(method="LOAD", status="pending", most=2000)
    assert [(each.id, each.parameters["n"], each.priority) for each in found] == [(ids[n], n, 2) for n in range(1500)]
    assert found[7].parameters["text"] == 'é"' * 3000 and stands(site) == (1500, True)


def test_wait_cancel_and_retry(site, client):
    request_id = client.submit("load")
    with pytest.raises(StillOpenError, match="still pending"):
        client.wait(request_id, "1s")
    with client.transaction(), pytest.raises(JobguardError, match="Commit before waiting"):
        client.wait(client.submit("load"))
    threading.Timer(0.2, site.queue.cancel, [request_id]).start()
    assert client.wait(request_id).status == "cancelled"
    with client.transaction():
        client.retry(request_id)
    assert client.request(request_id).status == "pending"


def test_many_keyed_submits_fit_in_one_transaction(site, client):
    count = 10_000 if FULL else 300
    with client.transaction():
        assert all(client.submit("load", key=str(number)).is_new for number in range(count))
    assert stands(site) == (count, True)


def test_the_loser_of_a_race_for_a_key_keeps_its_transaction(site, client):
    with closing(site.connect(autocommit=False)) as connection, ThreadPoolExecutor(1) as pool:
        other = Client(connection)

        def second():
            with other.transaction():
                return other.submit("load", key="other"), other.submit("load", key="same")

        with client.transaction():
            first = client.submit("load", key="same")
            racing = pool.submit(second)
            threading.Event().wait(4 if isinstance(site, EngineSite) else 0.2)
        kept, again = racing.result()
    assert (again, again.is_new) == (first, False) and {each.id for each in site.queue.requests()} == {first, kept}


def test_a_request_that_a_transaction_has_joined_is_not_run_until_that_commits(site, box, client):
    request_id, job_id, order = client.submit("load", coalesce="totals"), box.job("Import").job_id, []
    with ThreadPoolExecutor(1) as pool:
        with client.transaction():
            assert client.submit("load", coalesce="totals") == request_id
            claiming = pool.submit(lambda: order.append(site.queue.next(job_id, Terms("load"))[1] and "claimed"))
            threading.Event().wait(2 if isinstance(site, EngineSite) else 0.2)
            order.append("committing")
        claiming.result()
    assert next(filter(None, order)) == "committing"


def test_in_t_sql(engine_site, database):
    site = engine_site
    box = site.sandbox(on_demand(load={"run": "steps", "attempts": 3}))
    box.add_job("Import")
    box.sweep()
    database(
        "jobguard_test",
        """CREATE TABLE dbo.uploads (id int);
GO
CREATE TRIGGER dbo.load_uploads ON dbo.uploads AFTER INSERT AS
BEGIN
    EXEC msdb.jobguard.submit N'load', @coalesce = N'uploads';
    EXEC msdb.jobguard.wake N'load';
END;""",
    )
    site.sql("USE jobguard_test; INSERT dbo.uploads VALUES (1); INSERT dbo.uploads VALUES (2); USE msdb;")
    assert len(site.sql("SELECT id FROM jobguard_test.dbo.uploads")) == 2 and stands(site) == (1, False)
    site.call("jobguard.submit_many", method="load", parameters=[{"n": 1}], priority=1)
    first, second = (each.id for each in site.queue.requests())
    box.hold("Import")
    site.call("jobguard.report", request_id=first, progress="half", result='"loaded"')
    site.call("jobguard.report", request_id=second, failure="The file is no good.")
    with pytest.raises(JobguardError, match="not one JSON value"):
        site.call("jobguard.report", request_id=first, result="1, 2")
    with pytest.raises(JobguardError, match="own steps"):
        site.queue.cancel(first)
    with pytest.raises(JobguardError, match="still running"):
        site.call("jobguard.wait", request_id=first, timeout_seconds=0)
    box.finish("Import")
    box.sweep()
    (row,) = site.sql("EXEC jobguard.wait ?", first)
    assert (row["status"], row["progress"], json.loads(row["result"])) == ("done", "half", "loaded")
    assert site.queue.request(second).status == "failed" and box.notices() == ["request_failed"]
