"""The `mute_alerts` policy."""

from collections.abc import Iterator
from datetime import timedelta

from jobguard.api import Count, Duration, Effect, Facts, Mute, Notify, Policy, Remember, count, hookimpl

_CLOCK_SLACK_SECONDS = 60
"""If the last notice is dated further ahead than this, the clock was wrong, and the wait starts afresh."""


class MuteAlerts(Policy):
    """After some failures in a row, mutes the job's e-mail and pager alerts until it succeeds again."""

    kind = "mute_alerts"
    needs_header = False
    watches_runs = True

    failures: Count
    """How many failures in a row still alert."""
    remind: Duration = timedelta(hours=24)
    """How often a `reminder` is sent while the job is muted."""

    def decide(self, facts: Facts) -> Iterator[Effect]:
        record, memory, now = facts.record, facts.memory, facts.now.timestamp()
        if memory and any(run.result == "succeeded" for run in facts.finished):
            memory = {}
            yield Notify("recovered", "The job has succeeded again, and its alerts are back on.")
            yield Remember(memory)
        if record.streak < self.failures or not facts.job.alerts_on_failure:
            return
        if facts.running_since and memory.get("streak_id") != record.streak_id:
            return  # While the job runs, a mute can go on but cannot begin.
        yield Mute(after=self.failures)
        failed = f"{count(record.streak, 'failure')} in a row"
        if memory.get("streak_id") != record.streak_id:
            yield Notify("muted", f"After {failed}, failure alerts are off until the job succeeds.")
        elif now - memory["told"] >= self.remind.total_seconds():
            yield Notify("reminder", f"Failure alerts are still off, after {failed}.")
        elif memory["told"] <= now + _CLOCK_SLACK_SECONDS:
            return
        yield Remember({"streak_id": record.streak_id, "told": now})

    def evidence(self, facts: Facts) -> str:
        if not facts.job.alerts_on_failure:
            return "the job has no failure alert to mute"
        return (
            f"{count(facts.record.streak, 'failure')} in a row so far; failure alerts are muted after {self.failures}"
        )


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [MuteAlerts]
