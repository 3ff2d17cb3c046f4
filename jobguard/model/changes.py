"""What a decision asks the store to write and to do."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from jobguard.model.job import Route
from jobguard.model.settings import Setting


class Notice(NamedTuple):
    kind: str
    text: str
    recipient: str | None = None
    """An operator; None leaves the choice to the store."""
    shared: bool = False
    """True if other jobs may say the same, and telling each recipient once is enough."""
    again: bool = False
    """True for the daily repeat of a lasting fault."""


class ClaimTerms(NamedTuple):
    """A start that runs is handed the due requests of this method."""

    method: str
    attempts: int
    retry_seconds: int


class OverrideSetting(NamedTuple):
    setting: Setting[Any]
    expect: Any
    """The value that the decision saw. If the setting has another by now, the change is dropped."""
    value: Any
    policy: str
    notice: Notice | None = None
    """Written only if the change is made."""

    @property
    def summary(self) -> str:
        return f"changed {self.setting.name.replace('_', ' ')} for '{self.policy}'"


class RestoreSetting(NamedTuple):
    setting: Setting[Any]

    @property
    def summary(self) -> str:
        return f"ended the override of {self.setting.name.replace('_', ' ')}"


class Reroute(NamedTuple):
    """Changes what follows the failure of one of jobguard's steps, unless a person has done so meanwhile."""

    step_name: str
    expect: Route
    route: Route

    @property
    def summary(self) -> str:
        return f"changed the on-failure action of the step '{self.step_name}'"


class Action(NamedTuple):
    """Anything else that takes privilege. The procedure of that name in `sql/changes` does it."""

    name: str
    summary: str
    """What was done, for a sweep to print."""
    arguments: Mapping[str, int | str] = {}
    notice: Notice | None = None


Change = OverrideSetting | RestoreSetting | Reroute | Action
"""The store applies each in a transaction of its own."""


class Place(NamedTuple):
    name: str
    most: int | None
    """How many jobs may have such a place; None takes one however many do."""


class StartWish(NamedTuple):
    reason: str
    since: datetime
    """Of the jobs that are to be started, those that have waited longest go first."""
    places: tuple[Place, ...] = ()


class StopWish(NamedTuple):
    running_since: datetime
    policy: str
    reason: str
    is_failure: bool
    notice: Notice
