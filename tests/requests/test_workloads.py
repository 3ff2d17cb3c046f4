"""What workloads can do, through `Sandbox` as an application's own tests would have it."""

import json
import shutil
import sys
import threading

import pytest

from jobguard.api import BatchWorkload, PermanentFailureError, Secret, Workload
from jobguard.client import StillOpenError
from jobguard.model.errors import JobguardError
from tests.support.site import on_demand

WRITE_RESULT = (
    "import json, os, sys; keep = lambda value: json.dump(value, open(os.environ['JOBGUARD_RESULT_FILE'], 'w')); "
)


def python(code, **settings):
    return {"run": "command", "command": [sys.executable, "-c", WRITE_RESULT + code]} | settings


@pytest.fixture
def client_for(jobguard_sandbox):
    def make(method, more="", plugins=()):
        server = jobguard_sandbox(on_demand(load=method) + more, plugins=plugins)
        server.add_job("Import")
        return server.client()

    return make


def outcome(client, parameters=None):
    return client.wait(client.submit("load", parameters))


def test_a_program_reports_progress_and_a_result_apart_from_its_log(client_for):
    request = outcome(
        client_for(python("print('a'); print('jobguard progress: 5 of 9'); print('b'); keep(dict(rows=9))"))
    )
    assert (request.status, request.output.split(), request.progress, request.result) == (
        "done",
        ["a", "b"],
        "5 of 9",
        {"rows": 9},
    )


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("keep('x' * 300000)", "longer than 262,144"),
        ("open(os.environ['JOBGUARD_RESULT_FILE'], 'w').write('no')", "not JSON"),
    ],
)
def test_a_result_that_cannot_be_kept_does_not_fail_work_that_is_done(client_for, code, words):
    request = outcome(client_for(python(code)))
    assert (request.status, request.result) == ("done", None) and words in request.output


@pytest.mark.parametrize(
    ("code", "fate"), [(0, ("failed", 3)), (1, ("done", 1)), (8, ("failed", 1)), (9, ("failed", 3))]
)
def test_exit_codes(client_for, code, fate):
    method = python(f"sys.exit({code})", success_codes=[1, 3], permanent_codes=8, attempts=3, retry_after="0s")
    assert outcome(client_for(method))[3:5] == fate


def test_a_batch_comes_on_standard_input_and_one_bad_request_takes_no_other_twice(client_for):
    code = "keep([dict(id=each['id'], n=len(each['parameters']['text'])) for each in json.load(sys.stdin)])"
    client = client_for(python(code, batch=10, attempts=2, retry_after="0s"))
    ids = client.submit_many("load", [{"text": "é😀"}, {}, {"text": "abc"}])
    client.wait(ids[0])
    assert [(each.status, each.attempts, each.result) for each in client.requests()] == [
        ("done", 2, {"id": ids[0], "n": 2}), ("failed", 2, None), ("done", 2, {"id": ids[2], "n": 3}),
    ]  # fmt: skip


@pytest.mark.skipif(not shutil.which("pwsh"), reason="The PowerShell workload was not run: pwsh is not on PATH.")
def test_powershell_with_a_batch(client_for, tmp_path):
    (script := tmp_path / "load.ps1").write_text(
        """$requests = [Console]::In.ReadToEnd() | ConvertFrom-Json
        Write-Host "jobguard progress: $($requests.Count) read"
        $results = @($requests | ForEach-Object { @{ id = $_.id; name = $_.parameters.name } })
        ConvertTo-Json $results | Out-File $env:JOBGUARD_RESULT_FILE -Encoding unicode
        exit 3"""
    )
    client = client_for(
        {"run": "powershell", "script": str(script), "interpreter": "pwsh", "batch": 5, "success_codes": 3}
    )
    request = client.wait(client.submit_many("load", [{"name": "Zoë"}, {"name": "b"}])[0])
    assert (request.status, request.progress, request.result["name"]) == ("done", "2 read", "Zoë")


@pytest.mark.parametrize(
    ("method", "words"),
    [
        ({"run": "command", "command": ["x", "{path}"], "batch": 5}, "standard input"),
        ({"run": "command", "command": ["x"], "batch": 1001}, "less than or equal to 1000"),
        ({"run": "command", "command": ["x"], "success_codes": []}, "could never succeed"),
        ({"run": "command", "command": ["x"], "permanent_codes": 0}, "in both"),
        ({"run": "steps", "batch": 5}, "'batch' is not a setting"),
        ({"run": "procedure", "procedure": "a.b.c", "batch": 5, "id_parameter": "id"}, "remove id_parameter"),
    ],
)
def test_settings_that_are_refused(client_for, method, words):
    with pytest.raises(JobguardError, match=words):
        client_for(method)


class Upload(BatchWorkload):
    kind = "upload"
    token: Secret

    def run(self, work):
        work.report_progress(f"with {self.token.reveal()}")
        work.set_result({"token": self.token.reveal(), "requests": len(work.requests())})
        raise PermanentFailureError(f"{self.token} was refused: {self.token.reveal()}")


def test_a_plugins_secret_is_neither_stored_nor_printed(jobguard_sandbox):
    server = jobguard_sandbox(on_demand(load={"run": "upload", "token": 'hun"ter2', "attempts": 3}), plugins=[Upload])
    server.add_job("Import")
    request = outcome(server.client())
    assert (request.status, request.attempts, request.result) == ("failed", 1, {"token": "(secret)", "requests": 1})
    assert "(secret) was refused: (secret)" in request.output
    server.sweep()
    assert "ter2" not in "".join(server.store.backend.session.connection.iterdump())


@pytest.mark.parametrize("written", ['"hunter2"', '{ env = "VAULT_TOKEN" }'])
def test_a_program_gets_its_secrets(client_for, monkeypatch, written):
    monkeypatch.setenv("VAULT_TOKEN", "hunter2")
    request = outcome(
        client_for(python("print(os.environ['TOKEN'], len(os.environ['TOKEN']))"), f"secrets.TOKEN = {written}")
    )
    assert request.output == "(secret) 7"


@pytest.mark.parametrize(
    "written",
    [
        'secrets = "hunter2"',
        'secrets.A = ["hunter2"]',
        'secrets.A = "hunter2\\t"',
        'secret.A = "hunter2"',
        "batch = 0\nsecrets.A = 'hunter2'",
    ],
)
def test_no_refusal_repeats_a_secret(client_for, written):
    with pytest.raises(JobguardError) as refused:
        client_for(python(""), written)
    assert "hunter2" not in str(refused.value)


def test_a_secret_in_a_row_is_refused(site, run):
    site.sandbox()
    site.put_policy("imports", "on_demand", jobs="Import", method={"load": python("", secrets={"A": "hunter2"})})
    said = "".join(run("doctor")[1:])
    assert "others can read in a row" in said and "hunter2" not in said


def test_waiting_in_a_sandbox_never_hangs(client_for):
    client = client_for(python(""))
    with pytest.raises(StillOpenError):
        client.wait(client.submit("load", delay="1h"))


def test_a_workload_that_defines_a_batch_of_its_own_gets_one_request_at_a_time(client_for):
    class Older(Workload):
        kind = "older"
        batch: int = 500

        def run(self, work):
            return work.parameters["name"]

    client = client_for({"run": "older"}, plugins=[Older])
    client.wait(client.submit_many("load", [{"name": "a"}, {"name": "b"}])[0])
    assert [each.output for each in client.requests()] == ["a", "b"]


def test_a_real_drain_shows_progress_and_stops_a_cancelled_program(site):
    code = "import time; print('jobguard progress: begun', flush=True); time.sleep(100)"
    site.live(on_demand(load=python(code, attempts=3)), "Import")
    request_id, drained = site.queue.submit("load"), []
    drain = threading.Thread(target=lambda: drained.append(site.run("drain", "--job", "Import")))
    drain.start()
    while drain.is_alive() and site.queue.request(request_id).progress != "begun":
        drain.join(0.1)
    site.queue.cancel(request_id)
    drain.join()
    request = site.queue.request(request_id)
    assert (drained[0].code, request.status, request.attempts) == (
        0,
        "cancelled",
        1,
    ) and "It was cancelled." in request.output


PROCEDURES = """CREATE PROCEDURE dbo.one @code int, @request_id bigint AS
BEGIN
    EXEC msdb.jobguard.report @request_id, @progress = N'half';
    SELECT 1 AS ignored;
    SELECT CAST(1.50 AS decimal(5, 2)) AS total, CAST('20270301' AS date) AS day, 0x0A AS bits;
    RETURN @code;
END;
GO
CREATE PROCEDURE dbo.many @requests nvarchar(max) AS
SELECT id, code * 2 AS twice FROM OPENJSON(@requests) WITH (id bigint, code int '$.parameters.code');"""


def test_procedures(engine_site, database):
    site = engine_site
    database("jobguard_test", PROCEDURES)
    one = {"procedure": "jobguard_test.dbo.one", "id_parameter": "request_id", "permanent_codes": 7, "attempts": 3}
    many = {"procedure": "jobguard_test.dbo.many", "batch": 10}
    site.live(on_demand(one={"run": "procedure"} | one, many={"run": "procedure"} | many), "Import")
    ids = [site.queue.submit(method, {"code": code}) for method in ("one", "many") for code in (0, 7)]
    assert site.run("drain", "--job", "Import").code == 1
    row = [{"total": "1.50", "day": "2027-03-01", "bits": "0x0A"}]
    assert [(each.status, each.attempts, each.progress, each.result) for each in site.queue.requests()] == [
        ("done", 1, "half", row),
        ("failed", 1, "half", row),
        ("done", 1, None, {"id": ids[2], "twice": 0}),
        ("done", 1, None, {"id": ids[3], "twice": 14}),
    ]


MONEY = """CREATE PROCEDURE dbo.pay @amount decimal(38, 18) AS SELECT CAST(@amount AS varchar(50)) AS amount;
GO
CREATE PROCEDURE dbo.picky @requests nvarchar(max) AS
BEGIN
    DECLARE @bad bigint;
    SELECT @bad = id FROM OPENJSON(@requests) WITH (id bigint, bad int '$.parameters.bad') WHERE bad = 1;
    IF @bad IS NOT NULL EXEC msdb.jobguard.report @bad, @failure = N'No header row.';
END;"""


def test_a_procedure_gets_every_digit(engine_site, database):
    database("jobguard_test", MONEY)
    engine_site.live(on_demand(load={"run": "procedure", "procedure": "jobguard_test.dbo.pay"}), "Import")
    engine_site.sql("EXEC jobguard.submit N'load', N'{\"amount\": 1234567890123.456789}'")
    assert engine_site.run("drain", "--job", "Import").code == 0
    assert engine_site.queue.requests()[0].result == [{"amount": "1234567890123.456789000000000000"}]


@pytest.mark.parametrize("good", [0, 2])
def test_a_request_that_its_work_fails_counts_as_failed(engine_site, database, good):
    database("jobguard_test", MONEY)
    method = {"run": "procedure", "procedure": "jobguard_test.dbo.picky", "batch": 10}
    engine_site.live(on_demand(load=method), "Import")
    engine_site.queue.submit_many("load", [*[{"bad": 0}] * good, {"bad": 1}])
    drained = engine_site.run("drain", "--job", "Import")
    assert drained.code == 1 and f"{good} done, 1 failed" in drained.out and "No header row" in drained.err


def test_numbers_keep_their_digits_through_a_program(site):
    numbers = '{"a": 1234567890123.4567, "b": [19.90, 0.00001]}'
    code = "open(os.environ['JOBGUARD_RESULT_FILE'], 'w').write('[%s, %s]' % tuple(sys.argv[1:]))"
    method = python(code)
    site.live(on_demand(load=method | {"command": [*method["command"], "{a}", "{b}"]}), "Import")
    request_id = site.run("submit", "load", "--params", numbers).out.strip()
    assert site.run("drain", "--job", "Import").code == 0
    assert site.run("wait", request_id).out.strip() == "[1234567890123.4567, [19.90, 0.00001]]"
    assert numbers in site.run("requests", "--json").out


@pytest.mark.parametrize("secret", ["Tr0ub\\dor", 'it\'s "é" <&> 😀 x', "48151623"])
def test_a_secret_is_hidden_however_a_program_escapes_it(client_for, secret):
    code = (
        "import html, urllib.parse as url; s = os.environ['PW']; sys.stdout.reconfigure(encoding='utf-8'); "
        "print(s, json.dumps(s), json.dumps(json.dumps(s)), repr(s), repr(s.encode()), url.quote(s), "
        "url.quote_plus(s), html.escape(s), sep='|'); keep([int(s) if s.isdigit() else s, 7])"
    )
    more = f"secrets.PW = {json.dumps(secret, ensure_ascii=False)}\n"
    request = outcome(client_for(python(code), more))
    assert [each.strip("b'\"\\") for each in request.output.split("|")] == ["(secret)"] * 8
    assert request.result == ["(secret)", 7]


def test_a_permanent_code_fails_only_the_request_of_a_batch_that_earns_it(client_for):
    code = "sys.exit(16 * any(each['parameters'] for each in json.load(sys.stdin)))"
    client = client_for(python(code, batch=10, attempts=3, retry_after="0s", permanent_codes=16))
    client.wait(client.submit_many("load", [{}, {"bad": 1}, {}])[0])
    assert [each[3:5] for each in client.requests()] == [("done", 2), ("failed", 2), ("done", 2)]


def test_progress_may_end_with_a_carriage_return(client_for):
    request = outcome(client_for(python("[print('jobguard progress:', n, end=chr(13)) for n in range(3)]")))
    assert (request.progress, request.output) == ("2", None)
