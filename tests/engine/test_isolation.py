"""Plugins that misbehave, installed as real entry points and met by a real check."""

import pytest
from freezegun import freeze_time

from jobguard.api import MoveSchedule, Policy, Skip, SwitchSchedule
from jobguard.testing import Sandbox
from tests.support.site import jobguard, plugin_package, policy

PLUGIN = """
import sys, time
from datetime import datetime
from jobguard.api import *
{on_import}

class Theirs(Policy):
    kind = "{kind}"

    def gather(self, job, outside):
        {gather}

    def decide(self, facts):
        {decide}

@hookimpl
def jobguard_policies():
    return [Theirs]
"""


def install(folder, kind="theirs", on_import="", gather="pass", decide="return []"):
    return plugin_package(folder, kind, PLUGIN.format(kind=kind, on_import=on_import, gather=gather, decide=decide))


@pytest.mark.parametrize(
    "fault",
    [
        {"on_import": "import no_such_module"},
        {"on_import": "sys.exit(10)"},
        {"on_import": "time.sleep(60)"},
        {"decide": "raise KeyError('x')"},
        {"decide": "print('Skip'); sys.exit(10)"},
        {"decide": "time.sleep(60)"},
        {"decide": "return 'skip'"},
        {"decide": "return [Skip('x', datetime(2027, 1, 1))]"},
        {"decide": "return [Skip(None)]"},
        {"decide": "return [Remember({'a': object()})]"},
        {"gather": "outside.query('nonsense')"},
        {"gather": "time.sleep(60)"},
    ],
    ids=lambda fault: "-".join(*fault.items())[:30],
)
def test_a_faulty_plugin_is_a_named_error_for_its_own_jobs_alone(embedded_site, fault):
    site = embedded_site
    site.live(policy("auto_disable", failures=3), "Theirs", "Ours")
    site.write(policy("theirs", jobs="Theirs"), "theirs.toml")
    environment = install(site.folder, **fault)
    ran = site.run("check", "--job", "Theirs", **environment)
    assert ran.code == 1 and "acme_plugin" in ran.out.splitlines()[0]
    assert site.run("check", "--job", "Ours", **environment).code == 0


def test_two_claims_to_a_kind_name_both(embedded_site):
    embedded_site.live(policy("window", allow="daily"), "ETL")
    environment = install(embedded_site.folder, kind="window")
    for ran in (embedded_site.run("check", "--job", "ETL", **environment), jobguard("plugins", **environment)):
        assert (
            ran.code == 1
            and "acme_plugin (acme 1.0)" in ran.out + ran.err
            and "jobguard.plugins.window" in ran.out + ran.err
        )


def test_plugins_are_listed_and_in_the_schema(tmp_path):
    environment = install(tmp_path)
    assert {"type": "policy", "kind": "theirs", "from": "acme_plugin (acme 1.0)", "settings": []} in jobguard(
        "plugins", "--json", **environment
    ).json
    assert "policy.theirs" in jobguard("schema", **environment).json["$defs"]


def test_a_hook_may_have_another_name(tmp_path):
    source = PLUGIN.format(kind="theirs", on_import="", gather="pass", decide="return []")
    source = source.replace("@hookimpl\ndef jobguard_policies", "@hookimpl(specname='jobguard_policies')\ndef mine")
    listed = jobguard("plugins", "--json", **plugin_package(tmp_path, "theirs", source)).json
    assert "theirs" in [each["kind"] for each in listed]


class Moody(Policy):
    kind = "moody"
    strict: bool = False

    def decide(self, facts):
        if facts.starting:
            raise RuntimeError("not today")
        return []

    def forbids(self, facts):
        return self.strict


@pytest.mark.parametrize(("strict", "result"), [(False, "succeeded"), (True, "guard_error")])
def test_a_fault_follows_on_error(site, strict, result):
    box = site.sandbox(policy("moody", strict=strict), plugins=[Moody], raises=False)
    box.add_job("ETL")
    assert [box.start("ETL").result for _ in range(2)] == [result, result]
    assert box.notices() == ["policy_error", "guard_error"]


def test_a_fault_cancels_no_other_policys_skip():
    box = Sandbox(policy("moody") + policy("delay", failures=1, for_="2h"), plugins=[Moody], raises=False)
    box.add_job("ETL", history=["failed"])
    assert box.start("ETL").policy == "delay"


class Switch(Policy):
    kind = "switch"

    def decide(self, facts):
        if facts.local.hour == 9:
            yield Skip("nine o'clock")
            yield SwitchSchedule(facts.job.schedules[0].schedule_id, False)
            yield MoveSchedule(facts.job.schedules[0].schedule_id + 1, facts.local.replace(tzinfo=None))


def test_a_plugin_can_switch_its_own_jobs_schedule_and_no_other(site):
    box = site.sandbox(policy("switch", jobs="ETL"), plugins=[Switch])
    box.add_job("ETL")
    other = box.add_job("Other").schedules
    box.start("ETL")
    assert not box.job("ETL").schedules[0].enabled and box.job("Other").schedules == other
    box.sweep("2027-03-01 10:00")
    assert box.job("ETL").schedules[0].enabled


def test_the_kit_follows_freezegun():
    with freeze_time("2027-03-06 12:00") as clock:
        box = Sandbox(policy("window", allow="weekdays"))
        box.add_job("ETL")
        assert box.start("ETL").skipped
        clock.move_to("2027-03-05 12:00")
        assert not box.start("ETL").skipped
