"""Snapshots and policies written by hand, for putting questions to `decide` with no server behind it.

Times are readings of the server's clock, which is an hour ahead of UTC. It is noon on 1 March 2027.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from jobguard.engine.decide import decide
from jobguard.engine.opinions import Selected, Selection
from jobguard.engine.policy import Policy
from jobguard.engine.workload import QueuePolicy, Workload
from jobguard.model.header import CHECK, DRAIN, VERDICT
from jobguard.model.job import GO_TO, NEXT_STEP, ON_FAILURE, QUIT_FAILURE, QUIT_SUCCESS, Alert, Job, Route, Step
from jobguard.model.launcher import VERDICT_COMMAND, Launcher
from jobguard.model.run import AGENT_CANCELLED, AGENT_FAILED, AGENT_SUCCEEDED, AgentOutcome, OpenRun
from jobguard.model.schedule import Schedule
from jobguard.model.snapshot import Enrolment, QueueDepth, Server, Snapshot
from jobguard.model.state import PolicyCopy, State
from jobguard.model.times import to_msdb

ZONE = ZoneInfo("Europe/Berlin")


def reading(when):
    """`11:30` is today; another day is `2027-03-02 11:30`."""
    return datetime.fromisoformat(when if "-" in when else f"2027-03-01 {when}")


def at(when):
    return reading(when).replace(tzinfo=ZONE).astimezone(UTC)


def stamp(when):
    """A time as the state keeps it."""
    return at(when).timestamp()


NOW = at("12:00")
NEXT_YEAR = "2028-03-01 09:00"

# Jobs

SUCCEED, FAIL, NEXT = Route(QUIT_SUCCESS), Route(QUIT_FAILURE), Route(NEXT_STEP)
MAIL_ON_FAILURE = Alert(ON_FAILURE, operator_id=5)
HOURLY = Schedule(7, "Hourly", active_start_date=20260101, active_start_time=60000, owner="etl")


def go_to(step_id):
    return Route(GO_TO, step_id)


def attached_steps(*own, on_error="run", drain=False):
    """The header as `attach` writes it, then a drain step if there is one, then steps of these names."""
    names = [DRAIN, *own] if drain else own
    work = [Step(number, name, on_success=NEXT) for number, name in enumerate(names, 3)]
    if drain:
        work[0] = work[0]._replace(subsystem="CmdExec", command=Launcher().command("drain"))
    return (
        Step(1, CHECK, "CmdExec", go_to(3), NEXT, Launcher().command("check")),
        Step(2, VERDICT, on_fail=go_to(3) if on_error == "run" else FAIL, command=VERDICT_COMMAND, database="msdb"),
        *work[:-1],
        *(last._replace(on_success=SUCCEED) for last in work[-1:]),
    )


def edited(steps, name, **routes):
    return tuple(step._replace(**routes) if step.name == name else step for step in steps)


def job(**settings):
    """An attached job with one step and one schedule, which mails its operator when it fails."""
    usual = Job("job-1", "ETL", created=at("2026-01-01 00:00"), modified=at("2026-01-01 00:00"))
    usual = usual._replace(owner="etl", operator="Ops", email=MAIL_ON_FAILURE)
    return usual._replace(steps=attached_steps("Load"), schedules=(HOURLY,))._replace(**settings)


def given(*, now="12:00", state=None, **facts):
    """A snapshot. Each keyword is a field of the job, of its enrolment, or of the snapshot itself."""

    def take(kind):
        return {name: facts.pop(name) for name in kind._fields if name in facts}

    version = facts.pop("version", 0)
    the_job = job(**take(Job))
    enrolment = Enrolment(version, error_action=GO_TO, state=(state or State()).text())._replace(**take(Enrolment))
    return Snapshot(Server(at(now), ZONE), the_job, enrolment)._replace(**facts)


def queue(due=0, open=None):
    """The queue that switches the job's schedule."""
    return QueueDepth(HOURLY.schedule_id, due, due if open is None else open)


# Runs


def outcome(status, started, *, took=100, **columns):
    """What Agent recorded. `took` is in HHMMSS, so a run lasts a minute. Ids rise through the day."""
    day, time = to_msdb(reading(started))
    return AgentOutcome(day, time, status, took, instance_id=time + 1)._replace(**columns)


def succeeded(started, **columns):
    return outcome(AGENT_SUCCEEDED, started, **columns)


def failed(started, **columns):
    return outcome(AGENT_FAILED, started, **columns)


def cancelled(started, **columns):
    return outcome(AGENT_CANCELLED, started, **columns)


def checked(started, verdict="run", *, worked=True, run_id=1):
    """The ledger row that a check left."""
    return OpenRun(run_id, at(started), *to_msdb(reading(started)), verdict, worked)


def msdb(when):
    return list(to_msdb(reading(when)))


# Policies


class Scripted(Policy):
    kind = "scripted"
    answer: Callable[..., Any]
    forbidding: Callable[..., Any]

    def decide(self, facts):
        return self.answer(facts)

    def forbids(self, facts):
        return self.forbidding(facts)


class ScriptedQueue(Scripted, QueuePolicy):
    kind = "scripted_queue"


class OwnSteps(Workload):
    drained = False


def _copy(name, kind, observe, since="2027-01-01 00:00", forbids=False):
    definition = {"kind": kind, "mode": "observe"} if observe else {"kind": kind}
    return PolicyCopy(name, "policies.toml", definition, since and stamp(since), forbids)


def policy(*effects, name="p", observe=False, forbids=False, answer=None, since="2027-01-01 00:00", **settings):
    """A policy that asks for these effects, or for what `answer` makes of the facts."""
    kind = ScriptedQueue if "method" in settings else Scripted
    forbidding = forbids if callable(forbids) else lambda facts: forbids
    made = kind.model_construct(answer=answer or (lambda facts: effects), forbidding=forbidding, **settings)
    return Selected(_copy(name, kind.kind, observe, since), made)


def on_demand(*effects, drained=False, name="imports", **options):
    workload = Workload if drained else OwnSteps
    return policy(*effects, name=name, method={"load": workload.model_construct()}, **options)


def crash(facts):
    raise KeyError("oops")


def broken(**options):
    """A policy whose plugin raises."""
    return policy(answer=crash, **options)


def unloadable(name="p", *, observe=False, forbade=False):
    """The last good copy of a policy whose plugin is gone."""
    return Selected(_copy(name, "scripted", observe, forbids=forbade), None, "no such plugin")


# Questions


def check(snapshot, *policies, problems=()):
    return decide(snapshot, Selection(policies, problems), snapshot.server.now)


def sweep(snapshot, *policies, problems=()):
    return decide(snapshot, Selection(policies, problems), snapshot.server.now, starting=False)


def after(decision, **facts):
    """The next snapshot, which has what that decision recorded."""
    return given(state=decision.state, **{"history_seen": decision.history_seen} | facts)


def facts_shown(snapshot, ask=check, **options):
    """The facts that a policy is given."""
    shown = []
    ask(snapshot, policy(answer=shown.append, **options))
    return shown[0]


def kinds(decision):
    return [notice.kind for notice in decision.notices]


def results(decision):
    return [run.result for run in decision.finished]
