"""The sweep: what it does to jobs that are not running, and what it reports."""

import pytest

from jobguard.api import Notifier, Notify, Policy, Remember
from jobguard.embedded.jobs import attach_jobs
from jobguard.engine.isolation import TOO_SLOW
from jobguard.model.errors import UnreachableError
from jobguard.runtime.guard import Guard
from jobguard.setup.attach import Options
from jobguard.store.queue import Queue
from jobguard.sweep.run import sweep
from jobguard.testing import Sandbox
from tests.support.site import MONDAY, at, on_demand, policy

GIVE_UP = policy("auto_disable", failures=2)
DISABLED = "changed enabled for 'auto_disable'"
HEARD = []


class Scripted(Policy):
    """Each test gives it a `decide` of its own."""

    kind = "scripted"

    def decide(self, facts):
        return []


class Chat(Notifier):
    kind = "chat"

    room: str

    def send(self, subject, body):
        if self.room == "closed":
            raise OSError("no such room")
        HEARD.append((self.room, subject))


def sandbox(policies, *names, history=("failed", "failed")):
    HEARD.clear()
    box = Sandbox(policies, now=MONDAY, plugins=[Scripted, Chat])
    for name in names:
        box.add_job(name, history=history)
    return box


def before_commits(box, monkeypatch, action):
    """Returns a list of the jobs' ids, one for each decision that is committed."""
    commit_all, seen = box.store.commit_all, []

    def watched(decisions):
        for decision in decisions:
            seen.append(decision.job_id)
            action(len(seen))
        return commit_all(decisions)

    monkeypatch.setattr(box.store, "commit_all", watched)
    return seen


def test_a_sweep_acts_on_every_attached_job_and_says_what_it_did():
    box = sandbox(GIVE_UP, "A", "B")
    box.add_job("Not attached", history=["failed"] * 2, attach=False)
    assert sweep(box.guard) == (box.store.snapshots()[0].name, 2, [("A", DISABLED), ("B", DISABLED)], [])
    assert [box.job(name).enabled for name in ("A", "B", "Not attached")] == [False, False, True]


@pytest.mark.parametrize("rule", [GIVE_UP, policy("auto_delete", jobs="A", after="1h")])
def test_a_running_job_is_left_alone_until_it_ends(rule):
    box = sandbox(rule, "A", history=["failed"])
    job_id, began = box.job("A").job_id, box.now
    box.agent.tables.started(job_id, began)
    assert box.sweep("2027-03-01 11:00") == [] and box.job("A").enabled
    box.agent.tables.log(job_id, (0, "(Job outcome)"), False, (began, box.now), "")
    assert box.sweep() in (["disabled"], ["deleted"])


def test_a_sweep_is_not_a_start_so_it_uses_up_no_run_once_and_tells_of_no_skip():
    box = sandbox(policy("delay", failures=2, for_="1 day"), "A")
    assert box.sweep() == []
    box.store.control("run_once", "A")
    box.sweep()
    assert box.start("A").result == "succeeded"


def test_an_overdue_job_gets_its_weeks_warning_however_often_it_is_swept():
    box = sandbox(policy("auto_delete", jobs="A", after="2026-01-01"), "A")
    assert sweep(box.guard).done[-1] == ("A", "sent expiring")
    assert box.sweep("2027-03-02") == box.sweep("2027-03-08 08:59:59") == []
    assert box.sweep("2027-03-08 09:00") == ["deleted"] and sweep(box.guard).jobs == 0


def test_a_sweep_wakes_a_job_whose_caller_died_before_waking_it():
    box = sandbox(on_demand(), "Import", history=())
    assert sweep(box.guard).done == [("Import", "switched its schedule off")]
    Queue(box.store.backend).submit("load")
    box.store.backend.query("UPDATE sysschedules SET enabled = 0")
    assert sweep(box.guard).done[0] == ("Import", "woke") and box.agent.tables.start_requests()
    assert box.job("Import").schedules[0].enabled


def test_a_sweep_writes_nothing_for_a_job_with_no_news(monkeypatch):
    box = sandbox(GIVE_UP, "A", history=["failed"])
    box.sweep()
    commits = before_commits(box, monkeypatch, lambda number: None)
    assert box.sweep("2027-03-02") == commits == []


def test_a_sweep_sends_a_notice_though_nothing_else_has_changed(monkeypatch):
    box = sandbox(policy("scripted"), "A")
    box.sweep()
    monkeypatch.setattr(Scripted, "decide", lambda self, facts: [Notify("hello", "Hello.")])
    assert box.sweep() == ["hello"]


def test_a_sweep_saves_what_a_policy_remembers_though_nothing_else_has_changed(monkeypatch):
    box, recalled = sandbox(policy("scripted"), "A"), []
    box.sweep()
    monkeypatch.setattr(Scripted, "decide", lambda self, facts: recalled.append(facts.memory) or [Remember({"n": 1})])
    box.sweep()
    box.sweep()
    assert recalled == [{}, {"n": 1}]


def test_a_sweep_saves_the_last_good_copy_of_an_edited_policy():
    box = sandbox(policy("auto_disable", failures=8), "A")
    box.sweep()
    box.set_policies(policy("auto_disable", failures=9))
    box.sweep()
    assert box.store.snapshot("A").enrolment.policies[0].definition["failures"] == 9


def test_a_change_that_agent_refuses_is_reported_as_a_fault_and_not_as_done():
    box = sandbox(policy("mute_alerts", failures=2), "A", "B")
    box.store.backend.query("CREATE TRIGGER no BEFORE UPDATE ON sysjobs BEGIN SELECT RAISE(ABORT, 'not today'); END")
    swept = sweep(box.guard)
    assert swept.done == [("A", "sent muted"), ("B", "sent muted")]
    assert [(each[:3], "not today" in each) for each in swept.faults] == [("A: ", True), ("B: ", True)]


def test_a_refused_change_that_a_person_then_makes_stops_being_a_fault():
    box = sandbox(GIVE_UP, "A")
    box.store.backend.query("CREATE TRIGGER no BEFORE UPDATE ON sysjobs BEGIN SELECT RAISE(ABORT, 'not today'); END")
    box.sweep()
    assert "not today" in box.store.snapshot("A").enrolment.effect_error
    box.store.backend.query("DROP TRIGGER no")
    box.store.backend.call("dbo.sp_update_job", job_name="A", enabled=0)
    assert sweep(box.guard).faults == [] and box.store.snapshot("A").enrolment.effect_error is None


@pytest.mark.parametrize(("changes", "done"), [(0, 1), (1, 1), (7, 1), (8, 0)])
def test_a_job_that_changes_under_a_sweep_is_decided_afresh_up_to_eight_times(monkeypatch, changes, done):
    box = sandbox(policy("auto_disable", jobs="B", failures=2), "A", "B")
    monkeypatch.setattr(box.store, "snapshots", lambda real=box.store.snapshots, **_: (real()[0], real()[1][1:]))
    commits = before_commits(
        box,
        monkeypatch,
        lambda number: number > changes or box.store.control("pause", "B", "patching", at("2027-03-02")),
    )
    assert sweep(box.guard).done == [("B", DISABLED)] * done and len(commits) == changes + done


@pytest.mark.parametrize("meanwhile", ["detached", "started"])
def test_a_job_that_is_detached_or_starts_under_a_sweep_is_left_alone(monkeypatch, meanwhile):
    box = sandbox(GIVE_UP, "A")

    def interfere(number):
        box.store.control("detach" if meanwhile == "detached" else "run_once", "A")
        if meanwhile == "started":
            box.agent.tables.started(box.job("A").job_id, box.now)

    commits = before_commits(box, monkeypatch, interfere)
    assert sweep(box.guard)[2:] == ([], []) and box.job("A").enabled and len(commits) == 1


def fail_the_first(error):
    def action(number):
        if number == 1:
            raise error

    return action


def spoil_state(box, name):
    box.store.query("UPDATE jobguard.jobs SET state = '{\"version\": 99}' WHERE job_id = ?", box.job(name).job_id)


def test_one_broken_job_does_not_stop_the_rest():
    box = sandbox(GIVE_UP, "A", "B")
    spoil_state(box, "A")
    done, (fault,) = sweep(box.guard)[2:]
    assert done == [("B", DISABLED)] and fault.startswith("A: A newer jobguard")


def test_one_refused_commit_does_not_stop_the_rest():
    box = sandbox(GIVE_UP, "A", "B")
    refusal = f"WHEN new.job_id = '{box.job('A').job_id}' BEGIN SELECT RAISE(ABORT, 'not today'); END"
    box.store.query(f"CREATE TRIGGER no BEFORE INSERT ON jobguard.runs {refusal}")
    assert sweep(box.guard)[2:] == ([("B", DISABLED)], ["A: not today"])


def test_a_sweep_ends_at_once_when_the_server_goes_away(monkeypatch):
    box = sandbox(GIVE_UP, "A", "B")
    before_commits(box, monkeypatch, fail_the_first(UnreachableError("gone")))
    with pytest.raises(UnreachableError):
        sweep(box.guard)
    assert box.job("B").enabled


@pytest.mark.parametrize(("fault", "asked"), [("out of order", ["A", "B", "C"]), (f"{TOO_SLOW} 5 seconds", ["A"])])
def test_a_plugin_that_hangs_is_waited_for_once_a_sweep_and_other_policies_still_act(monkeypatch, fault, asked):
    box, seen = sandbox(policy("scripted") + GIVE_UP, "A", "B", "C"), []

    def decide(self, facts):
        seen.append(facts.job.name)
        raise RuntimeError(fault)

    monkeypatch.setattr(Scripted, "decide", decide)
    swept = sweep(box.guard)
    assert seen == asked and [name for name, what in swept.done if what == DISABLED] == ["A", "B", "C"]
    assert [(each[:3], fault in each) for each in swept.faults] == [(f"{name}: ", True) for name in "ABC"]


def test_a_plugin_that_hangs_is_not_waited_for_again_after_a_job_that_it_does_not_select(monkeypatch):
    box, seen = sandbox(policy("scripted", jobs=["A", "C"]), "A", "B", "C"), []

    def decide(self, facts):
        seen.append(facts.job.name)
        raise RuntimeError(TOO_SLOW)

    monkeypatch.setattr(Scripted, "decide", decide)
    assert len(sweep(box.guard).faults) == 2 and seen == ["A"]


def test_a_plugin_that_hangs_hides_no_other_policys_fault(monkeypatch):
    box = sandbox("", "A", "B")
    box.set_policies(policy("scripted") + policy("primary_replica", database="Nowhere"))
    monkeypatch.setattr(Scripted, "decide", lambda self, facts: fail_the_first(RuntimeError(TOO_SLOW))(1))
    assert [each[:3] for each in sweep(box.guard).faults if "Nowhere" in each] == ["A: ", "B: "]


def test_a_question_that_every_job_asks_is_put_to_the_server_once(monkeypatch):
    box, asked = sandbox("", "A", "B"), []
    box.set_policies(policy("primary_replica", database="Sales"))
    monkeypatch.setattr(box.store, "is_primary", lambda database: asked.append(database) or True)
    assert sweep(box.guard).faults == [] and asked == ["Sales"]


def test_a_broken_file_is_reported_once_and_not_once_for_each_job(tmp_path):
    box = sandbox("", "A", "B")
    (tmp_path / "main.toml").write_text("[policy.oops")
    (fault,) = sweep(Guard(box.store, str(tmp_path), catalog=box.guard.catalog)).faults
    assert "main.toml" in fault and not fault.startswith(("A: ", "B: "))


def chat(room, **settings):
    return policy("auto_disable", notifier="chat", **settings) + f'[notifier.chat]\nkind = "chat"\nroom = "{room}"\n'


def attach_with_a_file(box, name, folder, text):
    """Returns a guard that knows of no policies but those recorded for each job."""
    folder.mkdir()
    (folder / "main.toml").write_text(text)
    box.add_job(name, history=["failed"] * 2, attach=False)
    attach_jobs(Guard(box.store, str(folder), catalog=box.guard.catalog), [name], Options())
    return Guard(box.store, catalog=box.guard.catalog)


def test_each_jobs_notices_go_to_the_notifier_in_its_own_policy_folder(tmp_path):
    box = sandbox("")
    for name in ("A", "B"):
        guard = attach_with_a_file(box, name, tmp_path / name, chat(f"room {name}", failures=2))
    swept = sweep(guard)
    assert sorted(HEARD) == [(f"room {name}", f"jobguard on {swept.server}: {name}: disabled") for name in "AB"]


def test_a_notifier_that_fails_is_a_fault_beside_the_others_and_is_tried_again():
    box = sandbox(chat("closed", failures=2), "A", "B")
    spoil_state(box, "A")
    spoilt, refused = sweep(box.guard).faults
    assert spoilt.endswith("from that one.") and "no such room" in refused
    box.set_policies(chat("ops", failures=2))
    assert len(sweep(box.guard).faults) == 1 and [room for room, _ in HEARD] == ["ops"]


def test_a_notice_about_a_detached_job_finds_its_notifier_through_another_job(tmp_path):
    box = sandbox("")
    for name in ("A", "B"):
        guard = attach_with_a_file(box, name, tmp_path / name, chat("closed", jobs="A", failures=2))
    sweep(guard)
    box.store.control("detach", "A")
    (tmp_path / "A" / "main.toml").write_text("# Nothing.")
    (tmp_path / "B" / "main.toml").write_text(chat("ops", jobs="A", failures=2))
    guard.forget()
    assert sweep(guard).faults == [] and [room for room, _ in HEARD] == ["ops"]


def test_a_notice_about_the_last_job_is_delivered_after_it_has_gone():
    box = sandbox(chat("closed", failures=2), "A")
    box.sweep()
    box.store.backend.call("dbo.sp_delete_job", job_name="A")
    box.set_policies(chat("ops", failures=2))
    assert sweep(box.guard)[1:] == (0, [], []) and [room for room, _ in HEARD] == ["ops"]
