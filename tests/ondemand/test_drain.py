"""Real drains, with real processes and procedures. No lease or timeout here is short enough to race the work."""

import json
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from jobguard.ondemand.drain import Drain
from jobguard.ondemand.workers import Workers
from jobguard.runtime.guard import Guard
from tests.support.site import JOBGUARD, on_demand, policy

AWKWARD = [
    "a \"b\" 'c' & d | e",
    "{other} {{x}} }{",
    "-Force",
    "$true $(1+1) `n %PATH% ^",
    "tail\\",
    "é 数 😀",
    "two\nlines",
    "",
    " 2027-01-01T00:00:00 ",
]
ECHO = "import sys, json; print(json.dumps(sys.argv[1:]))"
DRAIN = ["drain", "--job", "Import", "--lease", "1h"]
PWSH = shutil.which("pwsh") or shutil.which("powershell")


def python(code, *arguments, **settings):
    return {"run": "command", "command": [sys.executable, "-c", code, *arguments], **settings}


def drain(site, *requests, **methods):
    site.live(on_demand(**methods), "Import")
    for method, parameters in requests:
        site.queue.submit(method, parameters)
    return site.run(*DRAIN, JOBGUARD_CONNECTION="PWD=hunter2"), site.queue.requests()


@pytest.fixture
def time_out(monkeypatch):
    """Drains one request in this process. Its hour runs out only once `has_begun`, and `then` follows its abort."""

    def run(site, method, parameters, has_begun, then=lambda: None):
        site.live(on_demand(load=method), "Import")
        site.queue.submit("load", parameters)
        used = 0

        def monotonic():
            nonlocal used
            if threading.current_thread() is threading.main_thread():  # The one that minds timeouts.
                if used:
                    then()
                elif has_begun():
                    used = 3600
            return used

        monkeypatch.setattr("jobguard.ondemand.attempt.time", SimpleNamespace(monotonic=monotonic))
        guard = Guard(site.store)
        Workers(Drain(guard, guard.attached("Import"), lease_seconds=86400), site.backend).run()
        (request,) = site.queue.requests()
        assert request.status == "failed", request
        return request.output

    return run


def awake(site):
    return site.store.snapshot("Import").job.schedules[0].enabled


@pytest.mark.parametrize("run", ["command", "python", "powershell"])
def test_parameters_arrive_byte_for_byte(site, run):
    script = site.folder / ("it's here.ps1" if run == "powershell" else "it's here.py")
    if run == "powershell":
        if not PWSH:
            pytest.skip("No PowerShell workload was run: pwsh is not on PATH.")
        script.write_text(
            "param($First, $Second, [switch]$Force)\nif ($Force) { exit 9 }\nConvertTo-Json @($First, $Second)"
        )
        method = {
            "run": run,
            "script": str(script),
            "interpreter": PWSH,
            "arguments": ["-Second", "<{text}>", "{text}"],
        }
    else:
        script.write_text(ECHO)
        method = (
            python(ECHO, "{text}", "<{text}>")
            if run == "command"
            else {"run": run, "script": str(script), "arguments": ["{text}", "<{text}>"]}
        )
    ran, requests = drain(
        site, *(("load", {"text": text, "other": "no"}) for text in AWKWARD), load=method | {"workers": 2}
    )
    assert ran.code == 0 and not awake(site), ran.err
    assert [json.loads(each.output) for each in requests] == [[text, f"<{text}>"] for text in AWKWARD]


@pytest.mark.skipif(not PWSH, reason="No PowerShell workload was run: pwsh is not on PATH.")
def test_powershell_errors_fail_the_request(embedded_site):
    script = embedded_site.folder / "work.ps1"
    script.write_text(
        "param($How, $Python)\nswitch ($How) { 'error' { Get-Item nowhere } 'throw' { throw 'no' } 'exit' { exit 3 } "
        "'native' { & $Python -c 'raise SystemExit(4)' } }"
    )
    method = {
        "run": "powershell",
        "script": str(script),
        "interpreter": PWSH,
        "arguments": ["-How:{how}", sys.executable],
    }
    _, requests = drain(
        embedded_site, *(("load", {"how": how}) for how in ("error", "throw", "exit", "native", "fine")), load=method
    )
    assert [each.status for each in requests] == ["failed"] * 4 + ["done"]


def test_one_bad_request_fails_alone(site):
    code = "import os, sys; assert 'JOBGUARD_CONNECTION' not in os.environ; sys.argv[1] == 'die' and os._exit(9)"
    ran, requests = drain(
        site,
        ("load", {}),
        ("load", {"how": "die"}),
        ("gone", {}),
        ("load", {"how": "live"}),
        load=python(code, "{how}", attempts=2, retry_after="0s"),
        gone={"run": "command", "command": ["no-such-program"]},
    )
    assert [(each.status, each.attempts) for each in requests] == [
        ("failed", 2),
        ("failed", 2),
        ("failed", 1),
        ("done", 1),
    ]
    assert "no parameter 'how'" in requests[0].output and "could not be started" in requests[2].output
    assert ran.code == 1 and ran.out.startswith("Drained: 1 done, 3 failed") and not awake(site)


def test_a_timeout_ends_the_whole_tree(embedded_site, time_out):
    child = "import os, sys, time; open(f'{sys.argv[1]}/pid-{os.getpid()}', 'w'); time.sleep(3600)"
    parent = "import subprocess, sys; subprocess.run([sys.executable, *sys.argv[1:]], start_new_session=True)"
    script, children = embedded_site.folder / "child.py", []
    script.write_text(child)

    def has_begun():
        children.extend(psutil.Process(int(each.name[4:])) for each in embedded_site.folder.glob("pid-*"))
        return children

    output = time_out(embedded_site, python(parent, str(script), str(embedded_site.folder)), {}, has_begun)
    assert "timed out after 1h" in output and ends(*children)


def ends(process):
    """Waits for a process that has been killed to go. One that has not is killed after two minutes."""
    deadline = time.monotonic() + 120
    with suppress(psutil.NoSuchProcess):
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                process.kill()
                return False
            time.sleep(0.02)
    return True


def test_a_flood_of_output_does_not_grow_the_drain(embedded_site):
    flood = "import sys; [sys.stdout.buffer.write(b'x' * 2**20) and None for _ in range(1024)]; print('the end')"
    embedded_site.live(on_demand(load=python(flood)), "Import")
    embedded_site.queue.submit("load")
    process, peak = (
        psutil.Popen([*JOBGUARD, *DRAIN, *embedded_site.target], stdout=subprocess.DEVNULL),
        0,
    )
    while process.poll() is None:
        try:
            peak = max(peak, process.memory_info().rss)
        except psutil.Error:
            break
        time.sleep(0.02)
    process.wait()
    (request,) = embedded_site.queue.requests()
    assert request.output.endswith("xthe end") and len(request.output) == 4000 and peak < 200 * 2**20


def test_workers_and_methods_run_side_by_side(site):
    """Each request ends only once all three have begun."""
    meet = "import glob, os, sys, time; open(sys.argv[1] + os.environ['JOBGUARD_REQUEST_ID'], 'w'); "
    meet += "[time.sleep(0.1) for _ in iter(lambda: len(glob.glob(sys.argv[1] + '*')), 3)]"
    method = python(meet, str(site.folder / "here-"))
    site.live(on_demand(load=method | {"workers": 2}, export=method), "Import")
    for name in ("load", "load", "export"):
        site.queue.submit(name)
    assert site.run(*DRAIN, "--json").json["done"] == 3


def test_a_broken_source_launches_nothing(site):
    site.live(on_demand(load=python("pass")), "Import")
    site.queue.submit("load")
    site.write("[policy.imports")
    ran = site.run("drain", "--job", "Import")
    assert ran.code == 1 and "requests wait" in ran.err and site.queue.requests()[0].attempts == 0 and awake(site)


def test_a_closed_window_takes_no_request(site):
    site.live(on_demand(load=python("pass")) + policy("window", deny="daily"), "Import")
    site.queue.submit("load")
    ran = site.run("drain", "--job", "Import")
    assert ran.code == 0 and "Stopped: inside the blackout" in ran.out and awake(site)


PROCEDURES = """CREATE TABLE dbo.seen (text nvarchar(max), number int);
CREATE TABLE dbo.released (n int);
GO
CREATE PROCEDURE dbo.work @text nvarchar(max), @number int = 0
AS
BEGIN
    SELECT 1 AS early;
    PRINT 'working';
    IF @text = N'throw' THROW 50001, N'thrown after rows', 1;
    IF @text = N'return' RETURN 3;
    IF @text = N'open' BEGIN TRANSACTION;
    INSERT jobguard_test.dbo.seen VALUES (@text, @number);
    WHILE @text = N'spin' AND NOT EXISTS (SELECT 1 FROM jobguard_test.dbo.released) SET @number = 0;
    IF @text = N'spin' RETURN 1;
END;"""
WORK = {"run": "procedure", "procedure": "jobguard_test.[dbo].work"}


def test_procedures(engine_site, database):
    database("jobguard_test", PROCEDURES)
    bad = [{"text": "throw"}, {"text": "return"}, {"text": "open"}, {"text = 1; --": 1}, {"wrong": 1}]
    good = [{"number": number, "text": text} for number, text in enumerate([*AWKWARD, "'; DROP TABLE seen; --"])]
    _, requests = drain(engine_site, *(("load", each) for each in bad + good), load=WORK)
    assert [each.status for each in requests] == ["failed"] * len(bad) + ["done"] * len(good), requests
    assert "thrown after rows" in requests[0].output and "returned 3" in requests[1].output
    assert engine_site.sql("SELECT number, text FROM jobguard_test.dbo.seen ORDER BY number") == good


def test_a_procedure_that_outlasts_its_timeout_fails_its_request(engine_site, database, time_out):
    """Babelfish does not act on a cancel, so the procedure is also let go once it has been cancelled."""
    database("jobguard_test", PROCEDURES)
    output = time_out(
        engine_site,
        WORK,
        {"text": "spin"},
        has_begun=lambda: engine_site.sql("SELECT text FROM jobguard_test.dbo.seen"),
        then=lambda: engine_site.sql("INSERT jobguard_test.dbo.released VALUES (1)"),
    )
    assert "timed out after 1h" in output


CATALOG = Path(__file__).with_name("catalog_stand_in.sql").read_text(encoding="utf-8")
PACKAGE = {"run": "ssis", "package": "\\SSISDB\\Sales\\Loads\\Load.dtsx", "environment": "prod"}


def executions(site):
    rows = site.sql("SELECT status, reference_id, path FROM SSISDB.catalog.executions ORDER BY execution_id")
    return [tuple(each.values()) for each in rows]


def test_ssis_against_a_stand_in_catalog(engine_site, database):
    database("SSISDB", CATALOG)
    asked = [{"Status": 7, "Path": AWKWARD[0]}, {"Status": 4}, {"Stauts": 7}]
    _, requests = drain(engine_site, *(("load", each) for each in asked), load=PACKAGE)
    assert [each.status for each in requests] == ["done", "failed", "failed"], requests
    assert "The source is missing" in requests[1].output and "no parameter 'Stauts'" in requests[2].output
    assert executions(engine_site) == [(7, 5, AWKWARD[0]), (4, 5, None)]


def test_a_package_that_outlasts_its_timeout_is_stopped(engine_site, database, time_out):
    database("SSISDB", CATALOG)
    output = time_out(engine_site, PACKAGE, {"Status": 2}, lambda: executions(engine_site) == [(2, 5, None)])
    assert "was stopped" in output and executions(engine_site) == [(3, 5, None)]


def test_the_example_application():
    app = Path(__file__).parents[2] / "examples" / "uploads" / "app.py"
    output = subprocess.run([sys.executable, app], capture_output=True, text=True, check=True).stdout
    assert "totalling 277.25" in output and output.count("the schedule is off") == 2
