"""The commands for looking and acting, on both stores."""

from copy import copy
from datetime import timedelta
from unittest.mock import Mock

import pytest

from jobguard.cli.main import COMMANDS, main
from jobguard.embedded.stand_by import stand_by
from jobguard.setup.attach import Options
from jobguard.setup.selftest import self_test
from tests.support.site import EmbeddedSite, jobguard, on_demand, policy

HOSTILE = "<script>alert(1)</script> & [bold]\x1b[2J"
POLICIES = policy("window", "nights", "Reindex", allow="22:00-06:00") + policy("mute_alerts", "quiet", failures=2)


@pytest.fixture
def box(site, run):
    box = site.sandbox(POLICIES)
    site.write(POLICIES)
    box.add_job("Reindex", attach=False)
    box.add_job(HOSTILE, history=["succeeded", "failed", "failed"], attach=False)
    assert "Attached 2 jobs" in run("attach", "--yes", "--policies", site.policies).out
    box.start("Reindex")
    box.start(HOSTILE, "failed")
    return box


def test_explain(run, box):
    told = run("explain", "reindex", "--json").json
    nights = told["policies"][0]
    assert (told["verdict"], told["next_work"]) == ("skip", "2027-03-01T22:00:00+00:00")
    assert nights["source"].endswith("main.toml") and "22:00-06:00" in nights["evidence"]
    version = box.store.snapshot("Reindex").enrolment.version
    assert run("explain", "Reindex", "--at", "2027-03-02 1am").out.startswith(
        "A start of 'Reindex' at 2027-03-02 01:00 would run"
    )
    assert box.store.snapshot("Reindex").enrolment.version == version


def test_status_and_history(run, box):
    failing, _ = run("status", "--json").json
    assert (failing["streak"], failing["overrides"]) == (3, ["e-mail muted by 'quiet'"])
    assert failing["last_success"] == "2027-03-01T06:00:10+00:00"
    assert [each["result"] for each in run("history", "--json").json] == [
        "succeeded",
        "failed",
        "failed",
        "skipped",
        "failed",
    ]
    assert "outside the allowed hours" in run("history", "Reindex").out
    assert "\x1b" not in run("status").out


def test_report(site, run, box):
    page = site.folder / "report.html"
    jobs = run("report", "--output", page, "--json").json["jobs"]
    assert all(each.pop("server") for each in jobs)
    assert jobs == [{"job": HOSTILE, "succeeded": 1, "failed": 3}, {"job": "Reindex", "skipped": 1}]
    text = page.read_text(encoding="utf-8")
    assert "&lt;script&gt;alert" in text and text.count("<script>") == 1 and "http" not in text


def test_pause_resume_and_run_once(run, box):
    assert run("pause", "*", "--for", "2 days", "--reason", "patch night").code == 0
    assert run("explain", "Reindex", "--json").json["next_work"] == "2027-03-03T22:00:00+00:00"
    assert run("resume", HOSTILE).code == run("run-once", "Reindex", "--reason", "urgent").code == 0
    assert not box.start(HOSTILE).skipped and not box.start("Reindex").skipped and box.start("Reindex").skipped
    actions = run("history", "Reindex", "--actions", "--json").json
    assert [(each["result"], each["reason"]) for each in actions] == [
        ("attach", None),
        ("pause", "patch night"),
        ("run_once", "urgent"),
    ]
    for bad, words in (
        (["Reindx", "--for", "1h"], "did you mean 'Reindex'"),
        (["*", "--for", "5"], "units"),
        (["*"], "--until"),
    ):
        refused = run("pause", *bad, "--reason", "x")
        assert refused.code == 1 and words in refused.err


def test_replay(site, run):
    box = site.sandbox()
    box.add_job("ETL", history=["succeeded", *["failed"] * 6, "succeeded"], attach=False)
    site.write(
        policy("window", jobs="ETL", deny="03:00-04:00")
        + policy("mute_alerts", jobs="ETL", failures=1, mode="observe")
        + policy("auto_disable", jobs="ETL", failures=4)
        + policy("primary_replica", jobs="ETL", database="x")
    )
    before = site.definition("ETL")
    result = run("replay", "--policies", site.policies, "--json").json
    (job,) = result["jobs"]
    assert [(each["start"][11:13], each["policy"]) for each in job["skipped"]] == [
        ("03", "window"),
        ("07", "auto_disable"),
        ("08", "auto_disable"),
    ]
    assert (job["alerts_saved"], job["disabled_at"], job["deleted_at"]) == (5, "2027-03-01T07:00:00+00:00", None)
    assert (result["history_from"], result["not_replayed"]) == ("2027-03-01T01:00:00+00:00", ["primary_replica"])
    assert "History goes back to 2027-03-01 01:00" in run("replay", "--policies", site.policies).out
    assert site.definition("ETL") == before and box.notices() == []


def test_doctor_names_each_cure(site, run, box):
    site.needs_stand_in()
    assert run("sweep").code == 0
    assert {each["level"] for each in run("doctor", "--json").json if each["topic"] != "folders"} == {"ok"}
    site.write(
        policy("window", "never", "Reindex", deny="23:00-21:00, 21:00-23:00")
        + policy("auto_disable", "idle", "Nope", failures=1, notify="Gone"),
        "more.toml",
    )
    site.call("sp_update_job", job_name="Reindex", start_step_id=3)
    site.sql("DELETE FROM sysmail_profile")
    box.advance("1h")
    ran = run("doctor", "--json")
    faults = [each for each in ran.json if each["level"] != "ok"]
    assert ran.code == 1 and all(each["cure"] for each in faults)
    for words in (
        "selects no job",
        "is outside its allowed hours",
        "were changed",
        "mail profile",
        "'Gone' is missing",
        "last sweep",
    ):
        assert any(words.lower() in each["text"].lower() for each in faults), words


def test_the_self_test_reports_and_leaves_nothing(site):
    box = site.sandbox(now=None)
    findings = self_test(box.guard, Options(), None, stand_by(box.guard, box.agent._set_clock))
    topics = ["run", "jump", "skip", "broken guard", "mute", "timing", "restore", "owner context", "start", "stop"]
    topics = [f"self-test: {each}" for each in topics] + [f"self-test in T-SQL: {each}" for each in topics[:4]]
    assert [(each.level, each.topic) for each in findings] == [("ok", each) for each in topics], findings
    assert not site.sql("SELECT name FROM sysjobs WHERE name LIKE 'jobguard self%'")
    assert site.store.snapshots()[0].policy_rows == ()


def test_with_no_cmdexec_the_self_test_tries_the_header_in_t_sql(embedded_site):
    site = embedded_site
    site.sql("DROP VIEW jobguard.platform")
    site.sql("CREATE VIEW jobguard.platform AS SELECT 0 AS has_cmdexec, 'sa' AS sa")
    box = site.sandbox(now=None)
    findings = self_test(box.guard, Options(), None, stand_by(box.guard, box.agent._set_clock))
    topics = ["run", "jump", "skip", "broken guard", "mute", "restore", "start", "stop"]
    assert [(each.level, each.topic) for each in findings] == [("ok", f"self-test in T-SQL: {each}") for each in topics]
    assert not site.sql("SELECT name FROM sysjobs")


def test_one_broken_job_or_server_stops_no_other(site, tmp_path_factory):
    box = site.sandbox(now=None)
    site.write(policy("auto_disable", failures=1))
    for name in ("A", "B"):
        box.add_job(name, history=["failed"])
    site.sql("UPDATE jobguard.jobs SET state = '[1]' WHERE job_id = ?", box.job("A").job_id)
    other = EmbeddedSite(tmp_path_factory.mktemp("other"))
    ran = site.run("sweep", "--embedded", site.folder / "gone.db", *other.target, "--policies", site.policies, "--json")
    assert ran.code == 1 and sorted(len(each["faults"]) for each in ran.json) == [0, 1, 1]
    assert not box.job("B").enabled and other.store.snapshots()[0].swept
    other.close()


def test_reading_takes_the_same_number_of_calls_however_many_jobs(site, run, monkeypatch):
    box = site.sandbox(policy("primary_replica", database="msdb"))
    trips, counts = Mock(wraps=copy(site.backend)), []
    for method in ("call", "read", "change"):
        monkeypatch.setattr(site.backend, method, getattr(trips, method))
    for names in ("A", "BCDE"):
        for name in names:
            box.add_job(name)
        box.sweep()
        trips.reset_mock()
        run("status")
        box.sweep()
        counts.append(len(trips.method_calls))
    assert 0 < counts[0] == counts[1]


def test_submit_requests_and_retry(site, run):
    box = site.sandbox(on_demand())
    box.add_job("Import")
    request = run("submit", "load", "--param", "path=a=b", "--params", '{"n": 2}', "--key", "k", "--json").json["id"]
    assert run("submit", "load", "--key", "k").out.strip() == str(request)
    assert box.start("Import", "failed").result == "failed"
    assert run("retry", "--method", "load").code == 0 and run("retry", request).code == 1
    (listed,) = run("requests", "--job", "Import", "--json").json
    assert (listed["status"], listed["attempts"], listed["parameters"]) == ("pending", 1, {"n": 2, "path": "a=b"})
    assert "NAME=VALUE" in run("submit", "load", "--param", "path").err


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert "--embedded" in capsys.readouterr().out


def test_a_kept_agent_serves_the_other_commands(tmp_path):
    scenario, kept = tmp_path / "s.toml", tmp_path / "kept.db"
    start = "start = 2099-03-01T00:00:00\nend = 2099-03-01T03:30:00\n"
    start += "[schedule.h]\nevery = '1h'\n[job.ETL]\nschedules = 'h'\n"
    scenario.write_text(
        start + "fails = [[2099-01-01, 2100-01-01]]\n" + policy("delay", failures=3, for_=str(timedelta(hours=5)))
    )
    assert jobguard("simulate", scenario, "--keep", scenario).code == 1 and scenario.read_text().startswith("start")
    assert jobguard("simulate", scenario, "--keep", kept).code == 0
    assert jobguard("check", "--job", "ETL", "--embedded", kept).code == 10
    assert jobguard("resume", "ETL", "--embedded", kept).code == 0
    assert jobguard("check", "--job", "ETL", "--embedded", kept, "--json").json["verdict"] == "run"
    findings = jobguard("doctor", "--self-test", "--embedded", kept, "--json").json
    assert [each["level"] for each in findings if each["topic"].startswith("self-test")] == ["ok"] * 14


def test_the_demo_and_the_schema():
    assert "delayed after 3 failures" in jobguard("demo").out
    schema = jobguard("schema").json
    assert schema["$defs"]["policy.delay"]["required"] == ["failures", "for"]
    assert "ssis" in schema["$defs"]["workload"]["properties"]["run"]["enum"]


def test_a_retention_or_a_name_that_the_server_could_not_hold_is_refused(site, run):
    box = site.sandbox(policy("auto_delete", jobs="Trace", after="1h"))
    box.add_job("Trace")
    box.sweep("2027-03-01 12:00")
    assert "at most 36,600 days" in run("install", "--retention-days", 800000).err
    assert all("1 to 128 characters" in run("undelete", "Trace", "--as", name).err for name in ("", "x" * 129))
