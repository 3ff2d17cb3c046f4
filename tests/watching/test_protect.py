"""`protect`. It is 09:00 on a Monday."""

from datetime import timedelta

import pytest

from jobguard.testing import Sandbox
from tests.support.site import MONDAY, policy

PROTECT, LOG = policy("protect", jobs="* - LOG"), "Backup - LOG"
HINDRANCES = {
    "window": {"deny": "weekdays"},
    "delay": {"failures": 1, "for_": "1d"},
    "auto_disable": {"failures": 1},
    "auto_delete": {"after": "2027-01-01"},
}


@pytest.mark.parametrize("kind", HINDRANCES)
@pytest.mark.parametrize(("jobs", "result"), [("Backup*", "succeeded"), (["Backup*", LOG], "skipped")])
def test_a_policy_holds_a_protected_job_only_by_its_name(kind, jobs, result):
    box = Sandbox(PROTECT + policy(kind, jobs=jobs, **HINDRANCES[kind]), now=MONDAY)
    box.add_job(LOG, history=["failed"])
    assert box.start(LOG).result == result


@pytest.mark.parametrize(("jobs", "told"), [("*", "long_running"), (LOG, "stopped")])
def test_a_time_limit_warns_where_it_may_not_stop(jobs, told):
    box = Sandbox(PROTECT + policy("time_limit", jobs=jobs, stop_after="1h"), now=MONDAY)
    box.add_job(LOG)
    box.hold(LOG)
    assert box.sweep("2027-03-01 10:01") == [told]


def test_protection_that_only_observes_protects_nothing():
    box = Sandbox(policy("protect", mode="observe") + policy("window", deny="weekdays"), now=MONDAY)
    box.add_job(LOG)
    assert box.start(LOG).skipped


@pytest.mark.parametrize("broken", [False, True])
@pytest.mark.parametrize(("name", "result"), [("Backup*", "succeeded"), (LOG, "skipped")])
def test_a_pause_from_t_sql_holds_only_by_name_even_with_python_gone(site, broken, name, result):
    box = site.sandbox(PROTECT)
    box.add_job(LOG)
    site.store.control("pause", name, "patching", box.now + timedelta(hours=1))
    box.subsystems.broken = broken
    assert box.start(LOG).result == result


def test_pause_names_the_jobs_that_it_leaves_out(world):
    world.guard(PROTECT, LOG, "Backup - FULL")
    paused = world.run("pause", "Backup*", "--for", "1h", "--reason", "patching")
    assert paused.code == 0 and "protected" in paused.out + paused.err
    assert [world.start(name).result for name in (LOG, "Backup - FULL")] == ["succeeded", "skipped"]


def test_protection_that_comes_during_a_pause_ends_it(world):
    world.guard("# None yet.", LOG)
    world.run("pause", "*", "--for", "1h", "--reason", "patching")
    world.site.write(PROTECT)
    assert world.start(LOG).result == "succeeded"
    assert world.run("status", "--json").json[0]["paused_until"] is None


@pytest.mark.parametrize(
    ("policies", "is_noted"),
    [
        (policy("window", deny="weekdays"), True),
        (policy("window", deny="weekdays") + PROTECT, False),
        (policy("window", jobs=LOG, deny="weekdays"), False),
        (policy("exclusive") + PROTECT, True),
    ],
)
def test_attach_notes_a_log_backup_that_a_wildcard_puts_under_a_window(world, policies, is_noted):
    world.site.write(policies)
    world.box.add_job(LOG, attach=False)
    assert ("log backup" in world.run("attach", LOG, "--policies", world.site.policies).out) == is_noted
