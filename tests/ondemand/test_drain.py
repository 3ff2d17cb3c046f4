"""Real drains, with real processes and procedures."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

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
PWSH = shutil.which("pwsh") or shutil.which("powershell")


def python(code, *arguments, **settings):
    return {"run": "command", "command": [sys.executable, "-c", code, *arguments], **settings}


def drain(site, *requests, **methods):
    site.live(on_demand(**methods), "Import")
    for method, parameters in requests:
        site.queue.submit(method, parameters)
    return site.run("drain", "--job", "Import", JOBGUARD_CONNECTION="PWD=hunter2"), site.queue.requests()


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


def test_a_timeout_ends_the_whole_tree(embedded_site):
    beat = embedded_site.folder / "beat"
    child = "import sys, time\nwhile True: open(sys.argv[1], 'a').write('.'); time.sleep(0.05)".replace("\n", "\\n")
    parent = "import subprocess, sys; "
    parent += f"subprocess.run([sys.executable, '-c', \"{child}\", sys.argv[1]], start_new_session=True)"
    _, (request,) = drain(embedded_site, ("load", {}), load=python(parent, str(beat), timeout="4s"))
    size = beat.stat().st_size
    time.sleep(0.5)
    assert request.status == "failed" and "timed out after 4s" in request.output and beat.stat().st_size == size


def test_a_flood_of_output_does_not_grow_the_drain(embedded_site):
    flood = "import sys; [sys.stdout.buffer.write(b'x' * 2**20) and None for _ in range(1024)]; print('the end')"
    embedded_site.live(on_demand(load=python(flood)), "Import")
    embedded_site.queue.submit("load")
    process, peak = (
        psutil.Popen([*JOBGUARD, "drain", "--job", "Import", *embedded_site.target], stdout=subprocess.DEVNULL),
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


def test_workers_and_methods_run_side_by_side_and_leases_are_renewed(site):
    """Each request ends only once all three have begun, and outlasts its lease."""
    meet = "import glob, os, sys, time; open(sys.argv[1] + os.environ['JOBGUARD_REQUEST_ID'], 'w'); "
    meet += "[time.sleep(0.1) for _ in iter(lambda: len(glob.glob(sys.argv[1] + '*')), 3)]; time.sleep(9)"
    method = python(meet, str(site.folder / "here-"), timeout="60s")
    site.live(on_demand(load=method | {"workers": 2}, export=method), "Import")
    for name in ("load", "load", "export"):
        site.queue.submit(name)
    assert site.run("drain", "--job", "Import", "--lease", "8s", "--json").json["done"] == 3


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
CREATE TABLE dbo.one (n int);
INSERT dbo.one VALUES (1);
GO
CREATE PROCEDURE dbo.work @text nvarchar(max), @number int = 0
AS
BEGIN
    SELECT 1 AS early;
    PRINT 'working';
    IF @text = N'throw' THROW 50001, N'thrown after rows', 1;
    IF @text = N'return' RETURN 3;
    IF @text = N'open' BEGIN TRANSACTION;
    WHILE @text = N'spin' AND @number < 1000000 SET @number = @number + (SELECT 1 FROM jobguard_test.dbo.one);
    IF @text = N'spin' RETURN 1;
    INSERT jobguard_test.dbo.seen VALUES (@text, @number);
END;"""


def test_procedures(engine_site, database):
    database("jobguard_test", PROCEDURES)
    bad = [{"text": "throw"}, {"text": "return"}, {"text": "open"}, {"text": "spin"}, {"text = 1; --": 1}, {"wrong": 1}]
    good = [{"number": number, "text": text} for number, text in enumerate([*AWKWARD, "'; DROP TABLE seen; --"])]
    method = {"run": "procedure", "procedure": "jobguard_test.[dbo].work"}
    asked = [("brief" if each == {"text": "spin"} else "load", each) for each in bad + good]
    _, requests = drain(engine_site, *asked, load=method, brief=method | {"timeout": "1s"})
    assert [each.status for each in requests] == ["failed"] * len(bad) + ["done"] * len(good), requests
    assert (
        "thrown after rows" in requests[0].output
        and "returned 3" in requests[1].output
        and "timed out" in requests[3].output
    )
    assert engine_site.sql("SELECT number, text FROM jobguard_test.dbo.seen ORDER BY number") == good


def test_ssis_against_a_stand_in_catalog(engine_site, database):
    database("SSISDB", Path(__file__).with_name("catalog_stand_in.sql").read_text(encoding="utf-8"))
    method = {"run": "ssis", "package": "\\SSISDB\\Sales\\Loads\\Load.dtsx", "environment": "prod", "timeout": "12s"}
    asked = [{"Status": 7, "Path": AWKWARD[0]}, {"Status": 4}, {"Status": 2}, {"Stauts": 7}]
    _, requests = drain(engine_site, *(("load", each) for each in asked), load=method)
    assert [each.status for each in requests] == ["done", "failed", "failed", "failed"], requests
    for request, words in zip(
        requests[1:], ("The source is missing", "was stopped", "no parameter 'Stauts'"), strict=True
    ):
        assert words in request.output
    executions = engine_site.sql(
        "SELECT status, reference_id, path FROM SSISDB.catalog.executions ORDER BY execution_id"
    )
    assert [tuple(each.values()) for each in executions] == [(7, 5, AWKWARD[0]), (4, 5, None), (3, 5, None)]


def test_the_example_application():
    app = Path(__file__).parents[2] / "examples" / "uploads" / "app.py"
    output = subprocess.run([sys.executable, app], capture_output=True, text=True, check=True).stdout
    assert "totalling 277.25" in output and output.count("the schedule is off") == 2
