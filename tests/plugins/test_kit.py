"""What a plugin's author gets from `Sandbox` and the API."""

import inspect

import pytest

from jobguard.api import Facts, JobguardError, Notifier, Notify, Policy, Skip
from jobguard.testing import PluginCrashedError, Sandbox
from tests.support.site import MONDAY, policy


class Careless(Policy):
    kind = "careless"

    def decide(self, facts):
        return [Skip(facts.memory["reason"])]


@pytest.mark.parametrize("act", [lambda box: box.start("ETL"), lambda box: box.sweep(), lambda box: box.add_job("New")])
def test_a_crash_is_raised_with_its_cause(act):
    box = Sandbox("", plugins=[Careless])
    box.add_job("ETL")
    box.set_policies(policy("careless"))
    with pytest.raises(PluginCrashedError) as raised:
        act(box)
    assert isinstance(raised.value.__cause__, KeyError)


def test_a_fault_names_its_file_and_line():
    box = Sandbox("", plugins=[Careless], raises=False)
    box.add_job("ETL")
    box.set_policies(policy("careless"))
    line = inspect.getsourcelines(Careless.decide)[1] + 1
    assert box.start("ETL").reason.endswith(f"test_kit.py, line {line})")


class Busy(Policy):
    kind = "busy"

    def gather(self, job, outside) -> int:
        (row,) = outside.query("SELECT COUNT(*) AS sessions FROM sys.dm_exec_sessions")
        if row["sessions"] < 0:
            raise JobguardError("the count makes no sense")
        return row["sessions"]

    def decide(self, facts: Facts[int]):
        if facts.gathered > 100:
            yield Skip("the server is busy")


@pytest.mark.parametrize(("sessions", "verdict"), [(5, "run"), (500, "skip"), (-1, "error")])
def test_a_test_gives_gather_its_answers_and_an_error_for_users_is_no_crash(sessions, verdict):
    box = Sandbox(policy("busy"), plugins=[Busy])
    box.answer("dm_exec_sessions", [{"sessions": 0}])
    box.add_job("ETL")
    box.answer("dm_exec_sessions", [{"sessions": sessions}])
    assert box.start("ETL").verdict == verdict


class Nosy(Policy):
    kind = "nosy"

    def decide(self, facts):
        if not facts.starting:
            yield Notify("running" if facts.running_since else "idle", "Seen.")


class Watchful(Nosy):
    kind = "watchful"
    watches_runs = True


@pytest.mark.parametrize(("kind", "told"), [("nosy", []), ("watchful", ["running"])])
def test_only_a_policy_that_opts_in_is_asked_about_a_running_job(kind, told):
    box = Sandbox(policy(kind), now=MONDAY, plugins=[Nosy, Watchful])
    box.add_job("ETL")
    assert box.hold("ETL").result == "running" and box.sweep("2027-03-01 09:10") == told
    assert box.finish("ETL") == "succeeded" and box.sweep() == ["idle"]


def test_a_notifier_can_have_each_notices_job_and_kind():
    heard = []

    class Pager(Notifier):
        kind = "pager"

        def deliver(self, digest):
            heard.extend((each.job, each.kind) for each in digest.notices)

    policies = policy("auto_disable", failures=1, notifier="pager") + '[notifier.pager]\nkind = "pager"\n'
    box = Sandbox(policies, plugins=[Pager])
    for name in ("A", "B"):
        box.add_job(name, history=["failed"])
    box.sweep()
    assert heard == [("A", "disabled"), ("B", "disabled")]
