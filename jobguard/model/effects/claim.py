"""`Claim`."""

from dataclasses import dataclass

from jobguard.model.changes import ClaimTerms
from jobguard.model.effects.base import Asker, Effect, Plan


@dataclass
class Claim(Effect):
    """If this start runs, hand it a method's due requests; its outcome settles them."""

    method: str
    attempts: int
    retry_seconds: int

    def describe(self) -> str:
        return "claim requests"

    def merge(self, plan: Plan, by: Asker) -> None:
        if plan.runs:
            plan.claims.append(ClaimTerms(self.method, self.attempts, self.retry_seconds))
