"""What both stores promise about decisions, verdicts, overrides and notices."""

from datetime import timedelta

import pytest

from jobguard.engine.decide import decide
from jobguard.model.errors import ConflictError, JobguardError
from jobguard.reports.status import status_of
from jobguard.runtime.check import check
from jobguard.store import admin
from jobguard.store.rows import RunFilter
from tests.support.site import at, on_demand, policy

ODD_NAME = "Clôture 数据 100% 'x' [y] \"z\" <b> $(A) \\"


def decision_for(box, name="ETL", starting=True):
    snapshot = box.store.snapshot(name)
    return decide(snapshot, box.guard.select(snapshot), snapshot.server.now, starting=starting)


def streak(site, name="ETL"):
    return status_of(site.store.snapshot(name)).streak


def test_an_unknown_job_is_named(site):
    site.sandbox()
    with pytest.raises(JobguardError, match="no job 'Nope 100%"):
        site.store.snapshot("Nope 100%")


def test_a_check_is_two_calls(site, monkeypatch):
    box = site.sandbox(policy("mute_alerts", failures=1) + policy("delay", failures=1, for_="3h", move_schedule=True))
    box.add_job("ETL", history=["failed"])
    calls, real = [], site.backend.call
    monkeypatch.setattr(
        site.backend, "call", lambda name, /, **arguments: calls.append(name) or real(name, **arguments)
    )
    checked = check(box.guard, "etl")
    assert calls == ["jobguard.snapshot", "jobguard.commit_decision"]
    assert len(checked.decision.changes) == len(checked.decision.notices) == 2 and not checked.receipt.waiting


def test_a_stale_decision_is_refused_whole(site):
    box = site.sandbox(policy("mute_alerts", failures=1))
    box.add_job("ETL", history=["failed"])
    stale = decision_for(box, starting=False)
    box.start("ETL", "failed")
    with pytest.raises(ConflictError):
        site.store.commit(stale)
    assert box.notices() == ["muted"]
    assert site.store.snapshot("ETL").overrides[0].operator == "DBA"


def test_a_change_is_dropped_if_a_person_got_there_first(site):
    box = site.sandbox(policy("mute_alerts", failures=1))
    box.add_job("ETL", history=["failed"])
    decision = decision_for(box)
    site.call("sp_update_job", job_name="ETL", notify_email_operator_name="DBA team")
    site.store.commit(decision)
    assert box.job("ETL").operator == "DBA team" and not site.store.snapshot("ETL").overrides


def test_detach_leaves_the_operator_that_a_person_chose_during_a_mute(site):
    box = site.sandbox(policy("mute_alerts", failures=1))
    box.add_job("ETL", history=["failed"])
    assert box.sweep() == ["muted"]
    site.call("sp_update_job", job_name="ETL", notify_level_email=2, notify_email_operator_name="DBA team")
    site.store.control("detach", "ETL")
    assert box.job("ETL").operator == "DBA team"


def test_a_job_is_not_deleted_if_a_request_came_after_the_decision(site):
    box = site.sandbox(on_demand() + policy("auto_delete", jobs="Import", after="1h"))
    box.add_job("Import")
    box.advance("2h")
    decision = decision_for(box, "Import", starting=False)
    site.queue.submit("load")
    assert "open requests" in site.store.commit(decision).errors
    assert box.job("Import").enabled


def test_a_skip_is_consumed_once_and_only_by_its_own_run(site):
    box = site.sandbox(policy("window", deny="daily"))
    job = box.add_job("ETL")
    check(box.guard, "ETL")
    with pytest.raises(JobguardError, match="guard is broken"):
        site.store.verdict(job.job_id, 20270301, 90001)
    site.store.verdict(job.job_id, 20270301, 90000)
    with pytest.raises(JobguardError, match="guard is broken"):
        site.store.verdict(job.job_id, 20270301, 90000)


def test_a_broken_guard_is_told_once_per_incident(site):
    box = site.sandbox(policy("auto_disable", failures=9, notify="Guards"))
    box.add_job("ETL")
    for broken in (True, True, False, True):
        box.subsystems.broken = broken
        assert box.start("ETL", "failed").result == "failed"
    assert [row["recipient"] for row in site.sql("SELECT recipient FROM jobguard.notices")] == ["Guards", "Guards"]
    assert streak(site) == 4


def test_guard_errors_and_skips_are_neutral_even_when_history_is_purged(site):
    box = site.sandbox(policy("window", deny="10:00-11:00"))
    box.add_job("ETL")
    box.start("ETL", "failed")
    for broken, result in ((False, "skipped"), (True, "guard_error")):
        box.subsystems.broken = broken
        assert box.start("ETL", at=f"2027-03-01 10:0{int(broken)}").result == result
        box.agent.tables.purge_history()
        assert streak(site) == 1


def test_a_run_lost_unseen_is_unknown_and_never_a_success(site):
    box = site.sandbox()
    box.add_job("ETL", history=["failed"])
    box.start("ETL", "succeeded")
    box.subsystems.broken = True
    box.start("ETL", "failed")
    box.agent.tables.purge_history()
    box.sweep()
    assert [row.result for row in site.store.runs(9, RunFilter())].count("unknown") == 1
    assert streak(site) == 2


def test_cancelled_runs_are_neutral_and_runs_past_the_header_are_work(site):
    box = site.sandbox()
    box.add_job("ETL", history=["failed", "failed"])
    site.sql("UPDATE sysjobhistory SET run_status = 3 WHERE run_time = 70000 AND job_id = ?", box.job("ETL").job_id)
    site.call("sp_update_job", job_name="ETL", start_step_id=3)
    box.start("ETL", "failed")
    assert streak(site) == 2


def test_state_follows_a_renamed_job(site):
    box = site.sandbox(policy("auto_disable", failures=2))
    box.add_job("ETL", history=["failed"])
    box.start("ETL", "failed")
    site.call("sp_update_job", job_name="ETL", new_name=ODD_NAME)
    assert box.start(ODD_NAME).skipped


def test_a_failed_effect_is_reported_once_and_retried(site):
    box = site.sandbox(policy("mute_alerts", failures=1))
    box.add_job("ETL", operator="Night shift", history=["failed"])
    box.start("ETL")
    site.call("sp_delete_operator", name="Night shift")
    assert [box.start("ETL").result for _ in range(2)] == ["succeeded", "succeeded"]
    assert "Night shift" in site.store.snapshot("ETL").enrolment.effect_error
    assert box.notices().count("effect_failed") == 1
    site.call("sp_add_operator", name="Night shift", email_address="night@example.com")
    box.sweep()
    assert box.job("ETL").operator == "Night shift" and site.store.snapshot("ETL").enrolment.effect_error is None


def test_undelivered_notices_wait_and_become_one_digest(site):
    site.needs_stand_in()
    box = site.sandbox(policy("auto_disable", failures=1))
    site.sql("DELETE FROM sysmail_profile")
    for name in ("ETL", ODD_NAME):
        box.add_job(name, history=["failed"])
        assert box.start(name).skipped
    site.sql("INSERT INTO sysmail_profile (name) VALUES ('default')")
    box.sweep()
    box.sweep()
    (mail,) = site.sql("SELECT * FROM sent_mail")
    assert mail["recipient"] == "DBA" and mail["subject"].endswith("2 notices") and ODD_NAME in mail["body"]


def test_a_pause_skips_until_its_end_and_is_recorded(site):
    box = site.sandbox()
    box.add_job(ODD_NAME)
    before = site.definition(ODD_NAME)
    site.store.control("pause", "clôture*", "patch night", at("2027-03-01 11:00"))
    assert site.definition(ODD_NAME) == before
    assert box.start(ODD_NAME, at="2027-03-01 10:59:50").reason == "patch night"
    assert not box.start(ODD_NAME, at="2027-03-01 11:00").skipped
    action = site.store.actions(1, RunFilter())[0]
    assert (action.action, action.reason) == ("pause", "patch night") and action.done_by


def test_run_once_lets_one_start_past_a_pause_and_a_window(site):
    box = site.sandbox(policy("window", deny="daily"))
    box.add_job("ETL")
    site.store.control("pause", "ETL", "patch night", box.now + timedelta(1))
    site.store.control("run_once", "ETL")
    box.sweep()
    assert [box.start("ETL").result for _ in range(2)] == ["succeeded", "skipped"]


@pytest.mark.parametrize(
    ("name", "reason", "hours", "words"),
    [
        ("ETL", " ", 1, "reason"),
        ("ETL", "x", -1, "passed"),
        ("E_L", "x", 1, "No attached job"),
        ("Loose", "x", 1, "not attached"),
    ],
)
def test_bad_pauses_are_refused(site, name, reason, hours, words):
    box = site.sandbox()
    box.add_job("ETL")
    box.add_job("Loose", attach=False)
    with pytest.raises(JobguardError, match=words):
        site.store.control("pause", name, reason, box.now + timedelta(hours=hours))


def test_the_sweep_prunes_by_the_retention_setting(site):
    box = site.sandbox()
    box.add_job("ETL")
    site.store.run(list(admin.configure(retention_days=2)))
    box.start("ETL", "failed")
    box.start("ETL", "failed", at="2027-03-03 08:00")
    box.sweep("2027-03-04 08:00")
    assert len(site.store.runs(9, RunFilter())) == 1 and streak(site) == 2
    assert site.store.snapshots()[0].swept == at("2027-03-04 08:00")


def test_every_notice_reaches_the_jobs_notifiers(site):
    notifiers = "".join(f'[notifier.{name}]\nkind = "apprise"\nurls = "json://localhost"\n' for name in "abc")
    box = site.sandbox(
        policy("mute_alerts", failures=1, notifier="a")
        + policy("auto_disable", failures=9, notifier="b")
        + policy("delay", failures=9, for_="1h", notifier="c", mode="observe")
        + notifiers,
        agent_cache="at_start",
    )
    box.add_job("ETL", history=["failed"])
    for work in ("failed", "succeeded", "failed", "succeeded"):
        box.start("ETL", work)
    box.subsystems.broken = True
    box.start("ETL")
    assert {"muted", "missed_alert", "guard_error"} <= set(box.notices())
    for name, expected in (("a", box.notices()), ("b", box.notices()), ("c", [])):
        rows = site.sql("SELECT kind FROM jobguard.notices WHERE notifier = ? ORDER BY id", name)
        assert [row["kind"] for row in rows] == expected
