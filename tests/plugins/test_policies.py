"""The rule of each built-in policy, on both stores."""

import pytest

from jobguard.model.errors import JobguardError
from jobguard.store.rows import RunFilter
from jobguard.testing import Sandbox
from tests.support.site import at, on_demand, policy


def results(box, *works, name="ETL"):
    return [box.start(name, work).result for work in works]


def test_a_window_is_judged_in_its_own_zone_and_says_until_when(site):
    box = site.sandbox(
        policy("window", allow="weekdays 9am-5pm", timezone="Tokyo Standard Time"), timezone="Europe/Paris"
    )
    box.add_job("ETL")
    assert not box.start("ETL", at="2027-03-01 09:00").skipped
    late = box.start("ETL", at="2027-03-05 09:01")
    assert (late.result, late.policy, late.until) == ("skipped", "window", at("2027-03-08 00:00"))


def test_selection_needs_both_name_and_category(embedded_site):
    box = embedded_site.sandbox(policy("window", jobs="etl *", categories="loads", exclude="ETL Audit", deny="daily"))
    jobs = {"ETL One": "Loads", "ETL Audit": "Loads", "ETL Two": "Other", "Backup": "Loads"}
    for name, category in jobs.items():
        box.add_job(name, category=category)
    assert [name for name in jobs if box.start(name).skipped] == ["ETL One"]


def test_observe_records_and_changes_nothing(site):
    kinds = {"window": {"deny": "daily"}, "auto_disable": {"failures": 1}, "mute_alerts": {"failures": 1}}
    box = site.sandbox("".join(policy(kind, mode="observe", **settings) for kind, settings in kinds.items()))
    box.add_job("ETL")
    before = site.definition("ETL")
    assert results(box, "failed", "failed") == ["failed", "failed"]
    assert site.definition("ETL") == before and box.notices() == []
    observed = site.store.runs(1, RunFilter())[0].observed
    assert all(words in observed for words in ("would skip", "disable the job", "mute alerts"))


def test_mute_restores_email_and_pager_exactly(site):
    box = site.sandbox(policy("mute_alerts", failures=2, remind="2h"))
    box.add_job("ETL", notify_level_email=3, notify_level_page=2, notify_page_operator_name="DBA team")
    before = site.definition("ETL")
    assert [box.start("ETL", "failed").alerted for _ in range(4)] == [True, True, False, False]
    assert box.job("ETL").email.level == 1, "mail on success is not a failure alert"
    box.advance("2h")
    results(box, "failed", "succeeded", "succeeded")
    assert site.definition("ETL") == before
    assert box.notices() == ["muted", "reminder", "recovered"]


def test_notices_go_to_the_saved_operator_while_muted(site):
    box = site.sandbox(policy("mute_alerts", failures=1, remind="1h"))
    box.add_job("ETL", operator="Night shift")
    results(box, "failed", "failed")
    box.sweep("2027-03-01 12:00")
    rows = site.sql("SELECT kind, recipient FROM jobguard.notices WHERE delivered_at IS NOT NULL ORDER BY id")
    assert [tuple(row.values()) for row in rows] == [("muted", "Night shift"), ("reminder", "Night shift")]


@pytest.mark.parametrize(("cache", "missed"), [("live", 0), ("at_start", 1)])
@pytest.mark.parametrize("purge", [False, True])
def test_the_failure_straight_after_a_recovery_is_always_told(site, cache, missed, purge):
    box = site.sandbox(policy("mute_alerts", failures=2), agent_cache=cache)
    box.add_job("ETL", history=["failed", "failed"])
    results(box, "failed", "succeeded", "failed")
    if purge:
        box.agent.tables.purge_history()
    box.sweep()
    assert box.notices().count("missed_alert") == (missed or purge)


def test_a_persons_operator_stands_through_a_mute(site):
    box = site.sandbox(policy("mute_alerts", failures=1))
    box.add_job("ETL")
    results(box, "failed", "failed")
    site.call("sp_update_job", job_name="ETL", notify_level_email=2, notify_email_operator_name="DBA team")
    assert box.start("ETL", "failed").alerted
    results(box, "succeeded", "succeeded")
    assert box.job("ETL").operator == "DBA team" and not site.store.snapshot("ETL").overrides


def test_removing_a_policy_ends_its_override(site):
    box = site.sandbox(policy("mute_alerts", failures=1))
    box.add_job("ETL", history=["failed"])
    box.sweep()
    assert box.job("ETL").operator is None
    box.set_policies("")
    box.sweep()
    assert box.job("ETL").operator == "DBA"


def test_a_disabled_job_runs_by_hand_and_starts_afresh_when_enabled(site):
    box = site.sandbox(policy("auto_disable", failures=2))
    box.add_job("ETL", history=["succeeded", "failed", "failed"])
    assert results(box, "failed", "failed") == ["skipped", "failed"]
    assert not box.job("ETL").enabled
    site.call("sp_update_job", job_name="ETL", enabled=1)
    assert results(box, "failed", "failed", "failed") == ["failed", "failed", "skipped"]
    assert box.notices() == ["disabled", "disabled"]


def test_delays_grow_to_their_limit_and_a_success_starts_afresh(site):
    box = site.sandbox(policy("delay", failures=1, for_="1h", factor=3, max="4h"))
    box.add_job("ETL")
    hours = []
    for work in ("failed", "failed", "failed", "succeeded", "failed"):
        assert box.start("ETL", work).result == work
        ended = box.now
        if work == "failed":
            held = box.start("ETL")
            hours.append((held.until - ended).total_seconds() // 3600)
            box.advance(held.until - ended)
    assert hours == [1, 3, 4, 1] and box.notices() == ["delayed"] * 4


def test_a_delay_is_elapsed_time_when_the_clocks_change(site):
    box = site.sandbox(policy("delay", failures=1, for_="3h"), now="2027-03-14 00:30", timezone="America/New_York")
    box.add_job("ETL")
    box.start("ETL", "failed", takes="0s")
    assert box.start("ETL", at="2027-03-14 04:30").skipped
    assert not box.start("ETL", at="2027-03-14 04:31").skipped


def test_a_delay_that_holds_nothing_back_sends_nothing(embedded_site):
    box = embedded_site.sandbox(policy("delay", failures=1, for_="3h", move_schedule=True))
    box.add_job("ETL", every="1d")
    box.start("ETL", "failed")
    assert box.sweep() == [] and box.start("ETL", at="2027-03-02 00:00").notices == []


@pytest.mark.parametrize("how", ["resume", "run_once", "guard error"])
def test_a_moved_schedule_comes_back_at_once(site, how):
    box = site.sandbox(policy("delay", failures=1, for_="3h", move_schedule=True))
    before = box.add_job("ETL").schedules
    results(box, "failed", "failed")
    assert box.job("ETL").schedules[0].active_start_time == 130000
    if how == "guard error":
        box.subsystems.broken = True
        box.start("ETL")
    else:
        site.store.control(how, "ETL")
        box.sweep()
    assert box.job("ETL").schedules == before
    assert not box.start("ETL").skipped


def test_a_person_who_retimes_a_moved_schedule_keeps_their_time_but_not_our_date(site):
    box = site.sandbox(policy("delay", failures=1, for_="3 days", move_schedule=True))
    (schedule,) = box.add_job("ETL").schedules
    results(box, "failed", "failed")
    site.call("sp_update_schedule", schedule_id=schedule.schedule_id, active_start_time=1500)
    site.store.control("resume", "ETL")
    assert box.job("ETL").schedules == (schedule._replace(active_start_time=1500),)


def exists(site, name):
    return bool(site.sql("SELECT 1 AS n FROM sysjobs WHERE name = ?", name))


@pytest.mark.parametrize("after", ["2027-03-01", 20270301, "15h"])
def test_the_work_stops_at_its_time_even_for_run_once(site, after):
    box = site.sandbox(policy("auto_delete", jobs="Trace", after=after))
    box.add_job("Trace")
    assert box.start("Trace", at="2027-03-01 23:59").result == "succeeded"
    site.store.control("run_once", "Trace")
    assert box.start("Trace", at="2027-03-02 00:00").skipped
    assert not exists(site, "Trace") and box.notices() == ["deleted"]


def test_a_job_already_past_its_time_gets_a_week(site):
    box = site.sandbox(policy("auto_delete", jobs="Trace", after="2027-06-01"))
    box.add_job("Trace")
    box.start("Trace")
    box.set_policies(policy("auto_delete", jobs="Trace", after="2017-06-01"))
    assert box.start("Trace", at="2027-03-02 09:00").skipped
    assert box.sweep("2027-03-09 08:59") == [] and exists(site, "Trace")
    box.sweep("2027-03-09 09:00")
    assert not exists(site, "Trace") and box.notices() == ["expiring", "deleted"]


def test_a_reprieve_takes_the_delete_level_back(site):
    box = site.sandbox(policy("auto_delete", jobs="Trace", after="1h"), agent_cache="at_start")
    box.add_job("Trace")
    box.start("Trace", at="2027-03-01 11:00")
    assert box.job("Trace").delete_level == 1
    box.set_policies("")
    box.sweep()
    assert box.job("Trace").delete_level == 0


def test_open_requests_and_maintenance_plans_prevent_deletion(site):
    site.needs_stand_in()
    box = site.sandbox(policy("auto_delete", jobs=["Import", "Plan"], after="1h") + on_demand())
    box.add_job("Import")
    site.sql("INSERT INTO sysmaintplan_subplans (job_id) VALUES (?)", box.add_job("Plan").job_id)
    site.queue.submit("load")
    assert box.sweep("2027-03-02") == ["not_deleted", "not_deleted"]
    assert box.start("Import").skipped and box.start("Plan").skipped


def test_failure_rate_tells_once_per_burst(site):
    box = site.sandbox(policy("failure_rate", failures=3, within="1h"))
    box.add_job("ETL")
    told = []
    for time in ("09:00", "09:20", "10:00", "10:10", "12:00", "12:10", "12:20"):
        box.start("ETL", "failed", at=f"2027-03-01 {time}")
        box.start("ETL", "succeeded")
        told.append(len(box.notices()))
    assert told == [0, 0, 1, 1, 1, 1, 2]


def test_a_secondary_skips_and_says_when_requests_wait_there(embedded_site):
    embedded_site.sql("INSERT INTO databases VALUES ('Sales', 1)")
    box = embedded_site.sandbox(policy("primary_replica", database="sales") + on_demand())
    box.add_job("Import")
    embedded_site.queue.submit("load")
    embedded_site.sql("UPDATE databases SET is_primary = 0")
    assert box.sweep() == ["stranded"] and box.sweep() == []
    assert box.start("Import").policy == "primary_replica"


def test_an_unknown_database_is_an_error_and_never_a_skip(site):
    box = site.sandbox(policy("primary_replica", jobs="Other", database="MSDB"))
    box.add_job("ETL")
    box.add_job("Other")
    assert box.start("Other").result == "succeeded"
    box.set_policies(policy("primary_replica", database="Salse"))
    started = box.start("ETL")
    assert started.result == "guard_error" and "Salse" in started.reason
    with pytest.raises(JobguardError, match="Salse"):
        box.add_job("Another")


def test_the_sandbox_starts_a_job_that_is_not_attached():
    box = Sandbox(policy("window", deny="daily"))
    box.add_job("ETL", attach=False)
    assert box.start("ETL")[:2] == ("succeeded", "run")
