"""An Agent job, as far as policies and the header need to know it."""

from datetime import datetime, tzinfo
from typing import NamedTuple

from jobguard.model.schedule import Schedule

QUIT_SUCCESS, QUIT_FAILURE, NEXT_STEP, GO_TO = 1, 2, 3, 4
NEVER, ON_SUCCESS, ON_FAILURE, ALWAYS = 0, 1, 2, 3
SWEEP_JOB, SELF_TEST_JOB = "jobguard sweep", "jobguard self-test"
SWEEP_STEP, SWEEP_FAILED_STEP = "sweep", "tell of a failed sweep"


class Route(NamedTuple):
    """What follows a step's success or its failure."""

    action: int
    step_id: int = 0
    """Where `GO_TO` goes."""


class Step(NamedTuple):
    """A step's place in the flow."""

    step_id: int
    name: str
    subsystem: str = "TSQL"
    on_success: Route = Route(QUIT_SUCCESS)
    on_fail: Route = Route(QUIT_FAILURE)
    command: str | None = None
    """Read for jobguard's own steps alone."""
    proxy: str | None = None
    database: str | None = None
    """Read for the verdict step alone."""
    success_code: int = 0

    def target(self, route: Route) -> int | None:
        """The step that a route leads to; None if it quits."""
        if route.action == GO_TO:
            return route.step_id
        return self.step_id + 1 if route.action == NEXT_STEP else None


class Alert(NamedTuple):
    """When Agent tells an operator about a run."""

    level: int = NEVER
    operator_id: int = 0


class Job(NamedTuple):
    job_id: str
    name: str
    created: datetime
    modified: datetime
    category: str = ""
    enabled: bool = True
    owner: str | None = None
    owner_is_sysadmin: bool | None = True
    """None if the server cannot tell."""
    operator: str | None = None
    email: Alert = Alert()
    page: Alert = Alert()
    delete_level: int = NEVER
    start_step: int = 1
    steps: tuple[Step, ...] = ()
    schedules: tuple[Schedule, ...] = ()
    running_since: datetime | None = None
    maintenance_plan: bool = False
    multi_server: bool = False
    version: int = 0
    """Agent raises it at every change to the job."""
    has_server: bool = True
    """False until `sp_add_jobserver`, with which a job's script ends."""
    has_alert_note: bool = False
    """Whether the job carries a note of its muted alerts."""

    @property
    def is_jobguards(self) -> bool:
        name = self.name.lower()
        return name == SWEEP_JOB or name.startswith(SELF_TEST_JOB)

    @property
    def alerts_on_failure(self) -> bool:
        return bool((self.email.level | self.page.level) & ON_FAILURE)

    def next_start(self, earliest: datetime, zone: tzinfo) -> datetime | None:
        """When an enabled schedule next starts the job, whether or not the job is enabled."""
        starts = (each.next_start(earliest, zone) for each in self.schedules if each.enabled)
        return min(filter(None, starts), default=None)

    def schedule(self, schedule_id: int) -> Schedule | None:
        return next((each for each in self.schedules if each.schedule_id == schedule_id), None)

    def step(self, name: str) -> Step | None:
        for step in self.steps:
            if step.name == name:
                return step
        return None
