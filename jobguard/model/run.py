"""Runs: as Agent reports them, as the ledger holds them, and as policies see them."""

from datetime import datetime
from typing import Literal, NamedTuple

Result = Literal["succeeded", "failed", "cancelled", "stopped", "skipped", "guard_error", "unknown"]
AGENT_FAILED, AGENT_SUCCEEDED, AGENT_CANCELLED = 0, 1, 3


class AgentOutcome(NamedTuple):
    """The end of a run, from `sysjobhistory` or from `sysjobservers`."""

    run_date: int
    run_time: int
    status: int
    duration: int
    instance_id: int = 0
    alerted: bool | None = None
    last_step: str | None = None
    """The name of the step that ran last, while history still has it."""


class Objection(NamedTuple):
    """What a policy has against a start, as a header in T-SQL reads it."""

    policy: str
    verdict: str
    """`skip`, `error`, or `observe` for a policy that is not enforced."""
    reason: str = ""
    until: datetime | None = None
    firm: bool = False
    lost: bool = True
    deferred: bool = False
    last_resume: datetime | None = None
    """If it is given, a later `resume` ends the objection."""
    needs_sweep: bool = False
    """True if it rests on other jobs, and so means nothing once the sweep is stale."""


class OpenRun(NamedTuple):
    """A ledger row that still waits for its outcome."""

    run_id: int
    started: datetime
    run_date: int
    run_time: int
    verdict: str | None
    worked: bool | None
    """Whether the header let the work start; None for a skip that the verdict step has not consumed."""
    stop: str | None = None
    """`failure` or `neutral`, if the sweep has stopped the run."""
    objections: tuple[Objection, ...] | None = None
    """Those that held, if a header in T-SQL judged the start."""
    outcome: AgentOutcome | None = None
    """As a later check in T-SQL copied it, while no sweep was running."""


class Run(NamedTuple):
    """A finished run. `succeeded` and `failed` mean that the job's own work ran."""

    started: datetime
    ended: datetime
    result: Result
    alerted: bool | None = None
    run_id: int | None = None
    bypassed: str | None = None
    """For work that went round the header: why it would have been skipped."""
    stop_is_failure: bool = False
    observed: str | None = None
    """What observing policies would have done while it ran."""

    @property
    def is_failure(self) -> bool:
        """Whether it adds to the streak."""
        return self.result == "failed" or (self.result == "stopped" and self.stop_is_failure)

    @property
    def was_work(self) -> bool:
        return self.result not in ("skipped", "guard_error")
