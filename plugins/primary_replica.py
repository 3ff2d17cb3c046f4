"""The `primary_replica` policy."""

from collections.abc import Iterator

from jobguard.api import (
    Condition,
    Effect,
    Facts,
    IsPrimary,
    Job,
    Name,
    Notify,
    Outside,
    Policy,
    Remember,
    Skip,
    count,
    hookimpl,
)


class PrimaryReplica(Policy):
    """Skips unless this server is the primary replica of a database. An unknown database is an error."""

    kind = "primary_replica"
    needs_server_state = True

    database: Name
    """A database of the availability group. One that is in no group counts as primary."""

    def gather(self, job: Job, outside: Outside) -> bool:
        return outside.is_primary(self.database)

    def decide(self, facts: Facts[bool]) -> Iterator[Effect]:
        waiting = 0 if facts.gathered or facts.queue is None else facts.queue.open
        if not facts.gathered:
            yield self._skip()
        if waiting and not facts.memory:
            yield Notify(
                "stranded",
                f"This replica is not the primary for {self.database}, and has {count(waiting, 'open request')}. "
                "Requests do not follow a failover: submit them on the primary, or fail back.",
            )
        yield Remember({"told": True} if waiting else {})

    def conditions(self) -> list[Condition]:
        return [IsPrimary(self.database, otherwise=self._skip())]

    def _skip(self) -> Skip:
        return Skip(f"this replica is not the primary for {self.database}", firm=True, lost=False)

    def stands_by(self, facts: Facts[bool]) -> bool:
        return not facts.gathered

    def forbids(self, facts: Facts[bool]) -> bool:
        return True

    def evidence(self, facts: Facts[bool]) -> str:
        return f"this replica is {'' if facts.gathered else 'not '}the primary for {self.database}"


@hookimpl
def jobguard_policies() -> list[type[Policy]]:
    return [PrimaryReplica]
