"""Turns a decision into the arguments of `jobguard.commit_decision`."""

import json
import os
from collections.abc import Iterable
from datetime import tzinfo
from typing import Any

from jobguard.model.changes import Action, Change, Notice, OverrideSetting, Place, Reroute, RestoreSetting, StopWish
from jobguard.model.decision import Decision
from jobguard.model.run import Run
from jobguard.model.state import PolicyCopy
from jobguard.model.times import to_msdb, wall
from jobguard.store.overrides import columns_of
from jobguard.store.results import stamp

LONGEST_NOTICE = 4000


def commit_arguments(decision: Decision) -> dict[str, Any]:
    return {
        "job_id": decision.job_id,
        "version": decision.version,
        "token": new_token(),
        "state": decision.state.text(),
        "history_seen": decision.history_seen,
        "notify": decision.notify,
        "policies": None if decision.policies is None else copies_text(decision.policies),
        "start": _start(decision),
        "finished": [_run(run) for run in decision.finished] or None,
        "claims": [claim._asdict() for claim in decision.claims] or None,
        "notices": [_notice(each) | {"position": at} for at, each in enumerate(decision.notices)] or None,
        "changes": [_change(change) for change in decision.changes] or None,
        "mended": [fitted(text, LONGEST_NOTICE) for text in decision.mended] or None,
        "served_before": decision.served_before and stamp(decision.served_before),
        "places": None if decision.places is None else places_of(decision.places),
    }


def as_element(decision: Decision) -> dict[str, Any]:
    """For the JSON array that `jobguard.commit_decisions` takes."""
    given = {name: value for name, value in commit_arguments(decision).items() if value is not None}
    return given | {name: json.loads(given[name]) for name in ("state", "policies") if name in given}


def places_of(places: Iterable[Place]) -> list[dict[str, Any]]:
    return [place._asdict() for place in places]


def stop_arguments(stop: StopWish, zone: tzinfo) -> dict[str, Any]:
    return {
        "running_since": wall(stop.running_since, zone).isoformat(timespec="seconds"),
        "started_at": stamp(stop.running_since),
        "stop": "failure" if stop.is_failure else "neutral",
        "policy": stop.policy,
        "reason": fitted(stop.reason, 2000),
        "notice": _notice(stop.notice),
    }


def new_token() -> int:
    """Marks a call, so that the server knows it again if its reply was lost."""
    return int.from_bytes(os.urandom(7))


def copies_text(copies: Iterable[PolicyCopy]) -> str:
    """The fields that most copies lack are left out, as the released check does not know them."""
    rare = ("protects", "others")
    return json.dumps(
        [{key: value for key, value in copy._asdict().items() if value or key not in rare} for copy in copies]
    )


def fitted(text: str, units: int) -> str:
    """Text that a column of so many UTF-16 units can hold, whatever a plugin or a program put in it."""
    if len(text) <= units and text.isascii() and "\0" not in text:
        return text
    data = text.replace("\0", "\ufffd").encode("utf-16-le", "replace")
    return data[: units * 2].decode("utf-16-le", "ignore")


def _start(decision: Decision) -> dict[str, Any] | None:
    if decision.start is None:
        return None
    verdict, observed = decision.verdict, decision.state.observed
    run_date, run_time = to_msdb(decision.start)
    return {
        "started": stamp(decision.start),
        "run_date": run_date,
        "run_time": run_time,
        "verdict": verdict.action,
        "policy": verdict.policy,
        "reason": fitted(verdict.reason, 2000),
        "skip_until": verdict.until and stamp(verdict.until),
        "observed": observed and fitted(observed, 2000),
    }


def _run(run: Run) -> dict[str, Any]:
    return {
        "run_id": run.run_id,
        "started": stamp(run.started),
        "ended": stamp(run.ended),
        "result": run.result,
        "alerted": run.alerted,
        "reason": run.bypassed and fitted(run.bypassed, 2000),
        "observed": run.observed and fitted(run.observed, 2000),
    }


def _notice(notice: Notice) -> dict[str, Any]:
    return {
        "kind": notice.kind,
        "body": fitted(notice.text, LONGEST_NOTICE),
        "recipient": notice.recipient,
        "shared": notice.shared,
        "again": notice.again,
    }


def _change(change: Change) -> dict[str, Any]:
    """The argument of the procedure in `sql/changes` that `op` names."""
    match change:
        case OverrideSetting(setting, expect, value, policy, notice):
            what = {"op": "override", "setting": setting.name, "target": setting.schedule_id, "policy": policy}
            return what | _from_to(expect, value) | (_notice(notice) if notice else {})
        case RestoreSetting(setting):
            return {"op": "restore", "setting": setting.name, "target": setting.schedule_id}
        case Reroute(step_name, expect, route):
            return {"op": "route", "step_name": step_name} | _from_to(expect, route)
        case Action(name, _, arguments, notice):
            return {"op": name, **arguments} | (_notice(notice) if notice else {})


def _from_to(expect: Any, value: Any) -> dict[str, Any]:
    return dict(zip(("expect_a", "expect_b", "a", "b"), (*columns_of(expect), *columns_of(value)), strict=True))
