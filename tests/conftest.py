"""Fixtures that put a test on the embedded Agent, on the T-SQL server, or on each in turn."""

import os
from collections import Counter

import pytest

from jobguard.cli.main import main
from tests.support.site import EmbeddedSite, EngineSite, Ran
from tests.support.tsql import CONNECTION, batches_of
from tests.support.world import World

ON_ENGINE = set()
os.umask(0o022)  # `attach` refuses policies that a group can write.


def pytest_collection_modifyitems(items):
    for item in items:
        if "engine_site" in item.fixturenames:
            item.add_marker(pytest.mark.engine)
        if item.get_closest_marker("engine"):
            ON_ENGINE.add(item.nodeid)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and item.nodeid in ON_ENGINE and "This Agent has no CmdExec" in report.longreprtext:
        report.outcome = "skipped"
        report.longrepr = str(item.path), 0, "These attach a header in Python, and this server's Agent has no CmdExec."
    return report


def pytest_terminal_summary(terminalreporter):
    stats = terminalreporter.stats
    ran = Counter(kind for kind in ("passed", "failed") for each in stats.get(kind, ()) if each.nodeid in ON_ENGINE)
    for reason, number in Counter(str(each.longrepr[-1]) for each in stats.get("skipped", ())).items():
        terminalreporter.write_sep("!", f"{number} TESTS DID NOT RUN. {reason}", red=True, bold=True)
    if CONNECTION:
        terminalreporter.write_line(
            f"Of these, on the T-SQL server: {ran['passed']} passed and {ran['failed']} failed."
        )


@pytest.fixture(scope="session")
def engine():
    if not CONNECTION:
        pytest.skip("No T-SQL was executed: set JOBGUARD_TEST_CONNECTION to run the engine tests.")
    from tests.support.engine import Engine

    server = Engine()
    server.install()
    yield server
    server.reset()
    server.remove()


@pytest.fixture
def engine_site(engine, tmp_path):
    yield EngineSite(engine, tmp_path)
    engine.reset()


@pytest.fixture
def database(engine_site):
    made = []

    def make(name, script):
        if engine_site.sql("SELECT DB_ID(?) AS id", name)[0]["id"]:
            pytest.skip(f"The server has a database {name} of its own, which the tests leave alone.")
        engine_site.sql(f"CREATE DATABASE {name};")
        made.append(name)
        engine_site.backend.batches([f"USE {name};", *batches_of(script), "USE msdb;"])

    yield make
    for name in made:
        engine_site.sql(f"USE msdb; DROP DATABASE {name};")


@pytest.fixture
def embedded_site(tmp_path):
    site = EmbeddedSite(tmp_path)
    yield site
    site.close()


@pytest.fixture(params=["embedded_site", pytest.param("engine_site", marks=pytest.mark.engine)])
def site(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def run(site, capsys, monkeypatch):
    """The command line in this process, on the test's own connection and clock."""
    monkeypatch.setattr("jobguard.cli.connection.open_backend", lambda *arguments, **options: site.backend)
    monkeypatch.setattr(site.backend, "close", lambda: None)

    def run(*arguments):
        code = main([str(each) for each in arguments])
        return Ran(code, *capsys.readouterr())

    return run


@pytest.fixture
def world(site, run, monkeypatch):
    """`install` only configures here, since a new schema would have the real clock."""
    monkeypatch.setattr(site.backend, "install", site.backend.run)
    return World(site, run)
