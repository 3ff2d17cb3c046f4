"""The result sets of `jobguard.snapshot`, under its column names."""

from datetime import datetime
from typing import Literal, NamedTuple

from jobguard.store.results import Reading

Sid = bytes | str


class ServerRow(NamedTuple):
    utc: datetime
    offset_minutes: int
    name: str | None
    login_name: str
    sysadmin: bool
    has_cmdexec: bool
    timezone: str | None
    operator: str | None
    swept_at: datetime | None
    # `install` reads a server of version 1, which has none of the columns that have defaults.
    installed_version: int = 1
    policy_path: str | None = None
    launcher: str | None = None
    auto_attach: bool | None = None
    retention_days: int = 90
    sweep_gap: int | None = None
    sweep_allowance: int | None = None
    agent_started: Reading | None = None
    agent_last_seen: Reading | None = None


class JobRow(NamedTuple):
    job_id: str
    name: str
    enabled: bool
    category: str | None
    owner_sid: Sid
    start_step_id: int
    delete_level: int
    notify_level_email: int
    notify_email_operator_id: int
    notify_level_page: int
    notify_page_operator_id: int
    operator: str | None
    date_created: Reading
    date_modified: Reading
    running_since: Reading | None
    maintenance_plans: bool
    multi_server: bool
    last_run_date: int | None
    last_run_time: int
    last_run_outcome: int
    last_run_duration: int
    # The columns of jobguard.jobs. With no version, the job is not attached and they are all None.
    version: int | None
    header: bool
    start_step: int
    on_error: str | None
    error_action: int | None
    schedule_id: int | None
    policy_path: str | None
    policies: str
    state: str
    history_seen: int
    paused_until: datetime | None
    pause_reason: str | None
    resumed_at: datetime | None
    run_once: bool
    incident_since: datetime | None
    effect_error: str | None
    launcher: str | None = None
    proxy: str | None = None
    arrived: Literal["recreated", "new owner", "copy"] | None = None
    paused_at: datetime | None = None
    named_until: datetime | None = None
    named_reason: str | None = None
    newer_pause_until: datetime | None = None
    run_once_until: datetime | None = None
    pause_ended_at: datetime | None = None
    sql_header: bool | None = None
    timetable_id: int | None = None
    # Agent's again.
    version_number: int = 0
    alert_note: int | None = None


class OwnerRow(NamedTuple):
    owner_sid: Sid
    name: str | None
    sysadmin: bool | None


class StepRow(NamedTuple):
    job_id: str
    step_id: int
    step_name: str
    subsystem: str
    on_success_action: int
    on_success_step_id: int
    on_fail_action: int
    on_fail_step_id: int
    command: str | None
    proxy: str | None
    database_name: str | None = None
    cmdexec_success_code: int | None = None


class ScheduleRow(NamedTuple):
    job_id: str
    owner_sid: Sid
    jobs: int
    schedule_id: int
    name: str
    enabled: bool
    freq_type: int
    freq_interval: int
    freq_subday_type: int
    freq_subday_interval: int
    freq_relative_interval: int
    freq_recurrence_factor: int
    active_start_date: int
    active_end_date: int
    active_start_time: int
    active_end_time: int


class OverrideRow(NamedTuple):
    job_id: str
    setting: str
    target: int
    original_a: int
    original_b: int
    applied_a: int
    applied_b: int
    operator: str | None
    policy: str | None


class OutcomeRow(NamedTuple):
    job_id: str
    instance_id: int
    run_date: int
    run_time: int
    run_status: int
    run_duration: int
    alerted: bool
    last_step: str | None


class OpenRunRow(NamedTuple):
    job_id: str
    id: int
    started_at: datetime
    run_date: int
    run_time: int
    verdict: str | None
    worked: bool | None
    stop: str | None = None
    objections: str | None = None
    agent_status: int | None = None
    agent_duration: int = 0


class RequestsRow(NamedTuple):
    """Open requests: of one method, those that one run holds on the same terms, or all that no run does."""

    job_id: str
    run_id: int | None
    retry_seconds: int | None
    requests: int
    due: int
    due_from: datetime | None = None
    method: str = ""
    far_off: int = 0
