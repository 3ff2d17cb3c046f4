"""How jobs stand, as Prometheus metrics."""

from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import NamedTuple

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector, CollectorRegistry

from jobguard.reports.status import Status, Survey

_RESULTS = ("succeeded", "failed", "stopped", "cancelled", "unknown")
# Prometheus keeps the label `job` for the name of what it scrapes.
_LABELS = ("server", "agent_job")


class _Gauge(NamedTuple):
    name: str
    help: str
    read: Callable[[Status, datetime], float | datetime | None]
    """It also gets the time on the server. None leaves the job out."""


def _queue_age(status: Status, now: datetime) -> float | None:
    if status.open_requests is None:
        return None
    return (now - status.due_since).total_seconds() if status.due_since else 0


_OF_A_JOB = (
    _Gauge(
        "job_last_success_timestamp_seconds",
        "When the job's own steps last succeeded; a skip does not count. 0 if no success is on record.",
        lambda status, _: status.last_success or 0,
    ),
    _Gauge("job_failure_streak", "Failures since the last success.", lambda status, _: status.streak),
    _Gauge(
        "job_running_since_timestamp_seconds",
        "When the present run began. Absent while the job is idle.",
        lambda status, _: status.running_since,
    ),
    _Gauge("job_enabled", "1 if the job is enabled.", lambda status, _: status.enabled),
    _Gauge("job_paused", "1 while a pause holds the job.", lambda status, _: status.paused_until is not None),
    _Gauge("job_muted", "1 while jobguard has the job's alerts off.", lambda status, _: status.muted),
    _Gauge(
        "job_guarded",
        "0 if a policy selects the job and it is not attached, or if its header was changed.",
        lambda status, _: status.unguarded is None,
    ),
    _Gauge(
        "job_guard_broken", "1 while the job's check fails.", lambda status, _: status.guard_broken_since is not None
    ),
    _Gauge(
        "job_needs_attention",
        "1 if `jobguard status --attention` lists the job.",
        lambda status, _: bool(status.attention),
    ),
    _Gauge(
        "queue_depth", "Requests that are pending, running or to be retried.", lambda status, _: status.open_requests
    ),
    _Gauge("queue_due", "Requests that could be started now.", lambda status, _: status.due_requests),
    _Gauge("queue_age_seconds", "How long ago the oldest open request fell due.", _queue_age),
)
_OF_A_SERVER: tuple[tuple[str, str, Callable[[Survey], float | datetime | None]], ...] = (
    ("last_sweep_timestamp_seconds", "When the server was last swept. 0 if never.", lambda it: it.server.swept or 0),
    (
        "agent_up",
        "1 if SQL Server Agent is running. Only a sysadmin can tell.",
        lambda it: None if it.agent_is_down is None else not it.agent_is_down,
    ),
    ("faults", "Faults in policies and queues, such as a broken file.", lambda it: len(it.lasting_faults())),
)


def registry_of(surveys: Callable[[], Mapping[str, Survey | None]]) -> CollectorRegistry:
    """`surveys` has one for each server's name, or None for a server that could not be read."""
    registry = CollectorRegistry()
    registry.register(_Metrics(surveys))
    return registry


class _Metrics(Collector):
    def __init__(self, surveys: Callable[[], Mapping[str, Survey | None]]) -> None:
        self._surveys = surveys

    def collect(self) -> Iterator[GaugeMetricFamily]:
        surveys = self._surveys()
        read = {name: survey for name, survey in surveys.items() if survey}
        yield from _of_servers(surveys, read)
        jobs = [(name, each.status, survey.server.now) for name, survey in read.items() for each in survey.jobs]
        for gauge in _OF_A_JOB:
            family = GaugeMetricFamily(f"jobguard_{gauge.name}", gauge.help, labels=_LABELS)
            for server, status, now in jobs:
                if (value := gauge.read(status, now)) is not None:
                    family.add_metric((server, status.job), _number(value))
            yield family
        results = GaugeMetricFamily(
            "jobguard_job_last_result",
            f"1 for the result of the latest run that was not skipped: {', '.join(_RESULTS)}.",
            labels=(*_LABELS, "result"),
        )
        for server, status, _ in jobs:
            if status.last_result:
                results.add_metric((server, status.job, status.last_result), 1)
        yield results


def _of_servers(surveys: Mapping[str, Survey | None], read: Mapping[str, Survey]) -> Iterator[GaugeMetricFamily]:
    up = GaugeMetricFamily("jobguard_up", "1 if the server and all its jobs could be read.", labels=["server"])
    for name, survey in surveys.items():
        up.add_metric([name], int(survey is not None and not survey.faults))
    yield up
    for name, text, value_of in _OF_A_SERVER:
        family = GaugeMetricFamily(f"jobguard_{name}", text, labels=["server"])
        for server, survey in read.items():
            if (value := value_of(survey)) is not None:
                family.add_metric([server], _number(value))
        yield family


def _number(value: float | datetime) -> float:
    return value.timestamp() if isinstance(value, datetime) else float(value)
