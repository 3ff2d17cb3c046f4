"""The result of `decide`: a verdict, and everything to write."""

from datetime import datetime, tzinfo
from typing import Literal, NamedTuple

from jobguard.model.changes import Change, ClaimTerms, Notice, Place, StartWish, StopWish
from jobguard.model.effects.base import Effect
from jobguard.model.effects.skip import Skip
from jobguard.model.run import Run
from jobguard.model.state import PolicyCopy, State
from jobguard.model.times import show

PAUSE = "(pause)"
NO_OBJECTION, RUN_ONCE = "no policy blocks this start", "somebody let this start through with run-once"


class Opinion(NamedTuple):
    """What one policy said."""

    policy: str
    enforced: bool
    effects: tuple[Effect, ...] = ()
    forbids: bool = False
    fault: str | None = None
    crash: BaseException | None = None
    """The error behind a fault that is a bug in the plugin."""

    def skip(self, *, run_once: bool = False) -> Skip | None:
        """Of its skips that hold, the one that ends last."""
        holding = [each for each in self.effects if isinstance(each, Skip) and (each.firm or not run_once)]
        return max(holding, key=lambda each: each.end, default=None)


class Verdict(NamedTuple):
    action: Literal["run", "skip", "error"]
    reason: str = ""
    policy: str | None = None
    until: datetime | None = None


def headline(verdict: Verdict, zone: tzinfo) -> str:
    """One short sentence: what, by which policy, and until when."""
    by = ""
    if verdict.policy:
        who = "a pause" if verdict.policy == PAUSE else f"policy '{verdict.policy}'"
        by = f" in {who}" if verdict.action == "error" else f" by {who}"
    until = f" until {show(verdict.until, zone)}" if verdict.until else ""
    word = {"run": "Run", "skip": "Skip", "error": "Error"}[verdict.action]
    return f"{word}{by}{until}: {' '.join(verdict.reason.split())[:400].rstrip('.')}."


class Decision(NamedTuple):
    job_id: str
    version: int
    verdict: Verdict
    start: datetime | None
    """The start being judged, on the server's clock; None in a sweep."""
    state: State
    history_seen: int
    policies: tuple[PolicyCopy, ...] | None
    """The new last good copy, if it changed."""
    notify: str | None
    finished: tuple[Run, ...]
    notices: tuple[Notice, ...]
    changes: tuple[Change, ...]
    claims: tuple[ClaimTerms, ...]
    opinions: tuple[Opinion, ...]
    warnings: tuple[str, ...]
    mended: tuple[str, ...] = ()
    """The texts of faults that the job had met, and that have ended."""
    served_before: datetime | None = None
    """Pending requests from before this time have been served by polling, and are to be closed."""
    places: tuple[Place, ...] | None = None
    """The places that the job is to have from now on, if they change."""
    to_start: StartWish | None = None
    to_stop: StopWish | None = None
