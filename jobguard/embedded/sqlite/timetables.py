"""The header in T-SQL: the twins of `sql/timetable`."""

import json
from contextlib import suppress
from datetime import timedelta
from typing import Any

from jobguard.embedded.sqlite import reads, requests
from jobguard.embedded.sqlite.decisions import claim_for_run, note_check, settle_claims
from jobguard.embedded.sqlite.identity import adopt
from jobguard.embedded.sqlite.notices import deliver, sweep_is_stale, tell_of_stale_sweep
from jobguard.embedded.sqlite.runs import held_places, take_places
from jobguard.embedded.sqlite.session import Row, Session
from jobguard.embedded.sqlite.verdicts import lift_overrides
from jobguard.model.decision import NO_OBJECTION, PAUSE, RUN_ONCE, Verdict, headline
from jobguard.model.errors import JobguardError
from jobguard.model.job import ON_SUCCESS
from jobguard.model.times import from_msdb, past_instant, seconds_of, wall
from jobguard.model.timetable import ERROR, HOLDER
from jobguard.store.results import stamp, utc

Json = dict[str, Any]
_TERMS = """
SELECT g.*, delete_level, t.renews_at, t.ends_at, replicas, watched, places, queue,
    (SELECT CASE WHEN ends_at > ?2 THEN objections END FROM jobguard_stretches
        WHERE timetable_id = t.id AND starts_at <= ?2 ORDER BY starts_at DESC LIMIT 1) AS objections,
    EXISTS (SELECT 1 FROM sysjobsteps WHERE job_id = ?1 AND step_name = 'jobguard check' AND on_success_action = 1)
        AS quits,
    (SELECT swept_at FROM jobguard_settings) AS swept_at
FROM jobguard_jobs AS g JOIN sysjobs USING (job_id) LEFT JOIN jobguard_timetables AS t ON t.id = timetable_id
WHERE job_id = ?1"""
_CLAIMING_RUNS = """
SELECT r.id, r.started_at, worked, run_status, run_duration FROM jobguard_runs AS r JOIN (
    SELECT run_date, run_time, run_status, run_duration FROM sysjobhistory WHERE job_id = ?1 AND step_id = 0
    UNION SELECT last_run_date, last_run_time, last_run_outcome, last_run_duration FROM sysjobservers WHERE job_id = ?1
) USING (run_date, run_time)
WHERE r.id IN (SELECT run_id FROM jobguard_open_requests WHERE job_id = ?1) AND run_status IN (0, 1, 3)"""
_DEPTH = """SELECT COUNT(*), COUNT(CASE WHEN (status = 'pending' AND IFNULL(not_before, '') <= ?2) OR lease_until < ?2
    THEN 1 END) FROM jobguard_open_requests WHERE job_id = ?1"""
_HAS_RUN = """
SELECT EXISTS (SELECT 1 FROM jobguard_runs WHERE job_id = ? AND result IS NULL AND worked) OR EXISTS (
    SELECT 1 FROM sysjobactivity WHERE job_id IN (SELECT value FROM json_each(?)) AND start_execution_date >= ?)"""
_COPY_OUTCOMES = """
UPDATE jobguard_runs AS r SET agent_status = run_status, agent_duration = run_duration FROM sysjobhistory AS h
WHERE id IN (SELECT id FROM jobguard_runs WHERE job_id = ?1 AND result IS NULL ORDER BY id DESC LIMIT 100) AND worked
    AND agent_status IS NULL AND (h.job_id, h.run_date, h.run_time, step_id) = (?1, r.run_date, r.run_time, 0)"""
_RESULTS = {0: "failed", 1: "succeeded", 3: "cancelled"}
_RUN_OUT = "The job's timetable has run out, since no sweep has renewed it. Run `jobguard sweep`."
_MISSING = "The job has no timetable for this start. Run `jobguard sweep`, which writes one."
_REWIRED = (
    "The steps were rewired: 'jobguard check' no longer leads to the job's own start step. "
    "To put the header back now, run `jobguard attach` on the job."
)


def write_timetable(db: Session, stretches: list[Json], **columns: Any) -> None:
    db.require_sysadmin("Writing a timetable")
    if db.rows("SELECT 1 FROM jobguard_timetables WHERE id = ?", columns["id"]):
        return
    texts = {name: json.dumps(columns[name]) for name in ("replicas", "watched", "places", "queue") if name in columns}
    db.insert("jobguard_timetables", columns | texts | {"stretches": len(stretches)})
    for each in stretches:
        row = {"timetable_id": columns["id"], "objections": json.dumps(each["objections"])}
        db.insert("jobguard_stretches", each | row)


def check(db: Session, job_id: str, run_date: int, run_time: int) -> None:
    job = db.find_job(job_id)
    started = stamp(past_instant(from_msdb(run_date, run_time), db.zone, db.clock()))
    with db.transaction():
        adopt(db, job_id)
    terms = db.row(_TERMS, job_id, started)
    if terms is None:
        raise JobguardError("This job is not attached. Run `jobguard attach` on it.")
    is_stale = sweep_is_stale(db) or (terms["swept_at"] is None and (terms["renews_at"] or started) < started)
    if is_stale:
        db.change(_COPY_OUTCOMES, job_id)
        lift_overrides(db, job)
        tell_of_stale_sweep(db, job_id)
        deliver(db, job_id)
    with db.transaction():
        verdict, sleeps = _judge_start(db, db.row(_TERMS, job_id, started), started, run_date, run_time, is_stale)
    if sleeps:
        with suppress(JobguardError):
            requests.sleep(db, job_id)
    if verdict.action != "run":
        raise JobguardError(headline(verdict, db.zone))


def _judge_start(
    db: Session, terms: Row, started: str, run_date: int, run_time: int, is_stale: bool
) -> tuple[Verdict, bool]:
    """Returns too whether the job's schedule is to be switched off."""
    job_id, objections = terms["job_id"], json.loads(terms["objections"] or "null")
    places, queue, sleeps = [], None, False
    if objections is None:
        verdict = Verdict("error", _RUN_OUT if terms["ends_at"] and terms["ends_at"] <= started else _MISSING)
    else:
        places, queue = json.loads(terms["places"] or "[]"), terms["schedule_id"] and json.loads(terms["queue"] or "0")
        of_queue = _test_queue(db, job_id, queue) if queue else []
        sleeps = any(each["verdict"] == "skip" for each in of_queue)
        objections += [*_test_replicas(db, json.loads(terms["replicas"] or "[]")), *of_queue]
        objections += [*_test_freshness(db, terms, is_stale), *_test_places(db, job_id, places)]
        verdict = _weigh(terms, started, [each for each in objections if not (is_stale and each["needs_sweep"])])
        objections += [{"policy": PAUSE, "verdict": "skip"}] * ((terms["paused_until"] or "") > started)
    start = {"job_id": job_id, "started_at": started, "run_date": run_date, "run_time": run_time}
    judged = {
        "verdict": verdict.action,
        "worked": {"run": True, "error": False}.get(verdict.action),
        "policy": verdict.policy,
        "reason": verdict.reason,
        "skip_until": verdict.until and stamp(verdict.until),
        "objections": None if objections is None else json.dumps(objections),
    }
    run_id = db.insert("jobguard_runs", start | judged)
    if queue and verdict.action == "run":
        claim_for_run(db, job_id, run_id, queue["claims"])
    if places:
        take_places(db, job_id, [each | {"most": None} for each in places if verdict.action == "run"])
    note_check(db, terms, verdict.action)
    return verdict, sleeps


def _weigh(terms: Row, started: str, objections: list[Json]) -> Verdict:
    run_once = terms["run_once"] and (terms["run_once_until"] or "9") > started
    holding = [
        each
        for each in sorted(objections, key=lambda each: each["policy"])
        if each["verdict"] != "observe"
        and (each["firm"] or not run_once)
        and (terms["resumed_at"] or "") <= each.get("last_resume", "9")
    ]
    if ((paused_until := terms["newer_pause_until" if run_once else "paused_until"]) or "") > started:
        pause = {"policy": PAUSE, "reason": terms["pause_reason"] or "paused", "skip_until": paused_until}
        holding.append(pause | {"verdict": "skip", "deferred": False})
    if holding:
        first = max(holding, key=lambda each: (each["verdict"], not each["deferred"], each.get("skip_until", "9")))
        if first["verdict"] == "skip" and terms["delete_level"] & ON_SUCCESS:
            return Verdict("error", "A skip would delete the job. Clear its automatic deletion.", first["policy"])
        until = utc(first["skip_until"]) if "skip_until" in first else None
        return Verdict(first["verdict"], first["reason"], first["policy"], until)
    if terms["quits"]:
        return Verdict("error", _REWIRED)
    state = json.loads(terms["state"])
    is_the_sweeps = abs(state.get("start_asked", 0) - utc(started).timestamp()) < 120
    return Verdict("run", (is_the_sweeps and state.get("start_reason")) or (RUN_ONCE if run_once else NO_OBJECTION))


def _test_replicas(db: Session, replicas: list[Json]) -> list[Json]:
    objections = []
    for test in replicas:
        try:
            objections += [] if reads.replica_role(db, test["name"])[0][0]["answer"] else [test["otherwise"]]
        except JobguardError as error:
            objections.append(_filled(test["if_unknown"], ERROR, str(error)))
    return objections


def _test_freshness(db: Session, terms: Row, is_stale: bool) -> list[Json]:
    watched = json.loads(terms["watched"] or "[]")
    if not watched or is_stale:
        return [test["if_stale"] for test in watched]
    if abs(json.loads(terms["state"]).get("start_asked", 0) - db.clock().timestamp()) < 120:
        return []
    swept = wall(utc(terms["swept_at"] or db.now()), db.zone).isoformat(timespec="seconds")
    return [
        test["otherwise"] for test in watched if db.value(_HAS_RUN, terms["job_id"], json.dumps(test["job_ids"]), swept)
    ]


def _test_places(db: Session, job_id: str, places: list[Json]) -> list[Json]:
    objections = []
    for test in places:
        held = [row for row in held_places(db) if row["place"] == test["name"] and row["holder_id"] != job_id]
        if len(held) >= test["room"]:
            holder = min(filter(None, (row["holder"] for row in held)), default="another job")
            objections.append(_filled(test["otherwise"], HOLDER, holder))
    return objections


def _test_queue(db: Session, job_id: str, queue: Json) -> list[Json]:
    for run in db.rows(_CLAIMING_RUNS, job_id):
        ended = stamp(utc(run["started_at"]) + timedelta(seconds=seconds_of(run["run_duration"])))
        settle_claims(db, job_id, run["id"], _RESULTS[run["run_status"]] if run["worked"] else "guard_error", ended)
    still_open, due = db.row(_DEPTH, job_id, db.now())
    return [] if due else [queue["if_none_due" if still_open else "if_none_open"]]


def _filled(objection: Json, placeholder: str, text: str) -> Json:
    return objection | {"reason": objection["reason"].replace(placeholder, text)}
