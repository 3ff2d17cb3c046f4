"""Runs a job only after another has really succeeded. To Agent a skipped run is a success; here it is not."""

from collections.abc import Iterator

from jobguard.api import Duration, Effect, Facts, Job, Name, Outside, Policy, Record, Skip, hookimpl


class AfterJob(Policy):
    """Skips unless another job's latest work succeeded, and did so since this job's own last success."""

    kind = "after_job"

    job: Name
    """The job to wait for."""
    within: Duration | None = None
    """How old its success may be."""

    def gather(self, job: Job, outside: Outside) -> Record:
        return outside.record(self.job)

    def decide(self, facts: Facts) -> Iterator[Effect]:
        theirs: Record = facts.gathered
        ours = facts.record.last_success
        if theirs.streak or theirs.last_success is None:
            yield Skip(f"the latest work of {self.job} did not succeed")
        elif ours and theirs.last_success <= ours:
            yield Skip(f"{self.job} has not succeeded since this job did")
        elif self.within and facts.now - theirs.last_success > self.within:
            yield Skip(f"{self.job} last succeeded at {facts.show(theirs.last_success)}")

    def forbids(self, facts: Facts) -> bool:
        return True


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [AfterJob]
