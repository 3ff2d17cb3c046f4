"""`Skip`."""

from dataclasses import dataclass
from datetime import UTC, datetime

from jobguard.model.effects.base import Effect


@dataclass
class Skip(Effect):
    """Do not run the work. `until` is the aware time from which it might run again, if known."""

    reason: str
    until: datetime | None = None
    firm: bool = False
    """A firm skip holds even against `run-once`."""
    lost: bool = True
    """False if the start had no work to do, so that `catch_up` does not make it up."""
    deferred: bool = False
    """True if the policy makes the start up itself. It finds it in `facts.deferred`."""

    def is_valid(self) -> bool:
        return super().is_valid() and (self.until is None or self.until.utcoffset() is not None)

    def describe(self) -> str:
        return f"skip ({self.reason})"

    @property
    def end(self) -> datetime:
        """Any skip that holds skips the start, and the one that ends last gives the reason."""
        return self.until or datetime.max.replace(tzinfo=UTC)
