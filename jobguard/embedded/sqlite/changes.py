"""The twins of `sql/changes`."""

from collections.abc import Callable
from typing import Any

from jobguard.embedded.sqlite import agent, requests
from jobguard.embedded.sqlite.archives import archive_job
from jobguard.embedded.sqlite.notices import add_given
from jobguard.embedded.sqlite.overrides import override_setting, recover_alerts, restore_settings
from jobguard.embedded.sqlite.session import Row, Session
from jobguard.model.header import VERDICT

Change = dict[str, Any]


def apply(db: Session, job: Row, version: int, change: Change) -> None:
    twin, needs_current_version = _TWINS[change["op"]]
    with db.transaction():
        current = db.value("SELECT version FROM jobguard_jobs WHERE job_id = ?", job["job_id"])
        if current == version or not needs_current_version:
            twin(db, job, change)


def _override(db: Session, job: Row, change: Change) -> None:
    expect, value = (change["expect_a"], change["expect_b"]), (change["a"], change["b"])
    is_news = override_setting(db, job, change["setting"], change["target"], expect, value, change["policy"])
    if is_news and change["setting"] == "delete_level":
        is_news = archive_job(db, job)
    if is_news and "kind" in change:
        add_given(db, job, change)


def _restore(db: Session, job: Row, change: Change) -> None:
    restore_settings(db, job, change["setting"], change["target"])


def _route(db: Session, job: Row, change: Change) -> None:
    job_id, name = job["job_id"], change["step_name"]
    step = db.row("SELECT * FROM sysjobsteps WHERE job_id = ? AND step_name = ?", job_id, name)
    if step and step["on_fail_action"] == change["expect_a"]:
        with db.as_owner(job["owner_sid"]):
            agent.sp_update_jobstep(
                db, step["step_id"], job_id, on_fail_action=change["a"], on_fail_step_id=change["b"]
            )
        if name == VERDICT:
            db.update("jobguard_jobs", {"error_action": change["a"]}, job_id=job_id)


def _delete(db: Session, job: Row, change: Change) -> None:
    if db.is_running(job["job_id"]):
        return
    if archive_job(db, job) and "kind" in change:
        add_given(db, job, change)
    with db.as_owner(job["owner_sid"]):
        agent.sp_delete_job(db, job["job_id"])


def _sleep(db: Session, job: Row, change: Change) -> None:
    requests.sleep(db, job["job_id"])


def _wake(db: Session, job: Row, change: Change) -> None:
    requests.switch_queue(db, job, on=True)


def _alert_note(db: Session, job: Row, change: Change) -> None:
    recover_alerts(db, job["job_id"])


def _protect(db: Session, job: Row, change: Change) -> None:
    db.change(
        "UPDATE jobguard_jobs SET paused_until = named_until, pause_reason = named_reason, "
        "newer_pause_until = CASE WHEN newer_pause_until >= named_until THEN named_until END WHERE job_id = ?",
        job["job_id"],
    )


_TWINS: dict[str, tuple[Callable[[Session, Row, Change], None], bool]] = {
    "override": (_override, True),
    "restore": (_restore, True),
    "route": (_route, True),
    "delete": (_delete, True),
    "protect": (_protect, True),
    "sleep": (_sleep, False),
    "wake": (_wake, False),
    "alert_note": (_alert_note, False),
}
"""For each, whether a newer decision about the job drops it."""
