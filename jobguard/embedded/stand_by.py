"""The embedded Agent, standing by to run a job that the self-test starts."""

from collections.abc import Callable
from datetime import datetime, timedelta

from jobguard.embedded.agent import Agent
from jobguard.embedded.subsystems import Subsystems
from jobguard.model.job import Job, Step
from jobguard.runtime.guard import Guard
from jobguard.setup.selftest import FAILING_COMMAND, SLOW_COMMAND
from jobguard.store.queue import Lease


def stand_by(guard: Guard, set_clock: Callable[[datetime], None]) -> Callable[[str], None]:
    """A function that lets ten seconds pass for the job whose id it is given."""
    server = guard.store.snapshots()[0]
    agent = Agent(guard.store, server.now.replace(microsecond=0), server.zone, set_clock)

    def simulated_work(job: Job, step: Step, start: datetime, lease: Lease | None) -> tuple[timedelta, bool]:
        command = agent.tables.command(job.job_id, step.step_id)
        return timedelta(seconds=300 if command == SLOW_COMMAND else 1), command != FAILING_COMMAND

    def wait(job_id: str) -> None:
        if job_id not in agent.jobs:
            agent.boot([job_id], Subsystems(agent, guard, simulated_work))
        agent.run_until(agent.now + timedelta(seconds=10), finish=False)

    return wait
