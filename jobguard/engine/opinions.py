"""Asks each policy what it wants, and refuses answers that make no sense."""

import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from jobguard.engine.facts import Facts
from jobguard.engine.isolation import isolated
from jobguard.engine.policy import Policy
from jobguard.engine.workload import QueuePolicy
from jobguard.model.decision import Opinion
from jobguard.model.effects import Delete, Effect, MoveSchedule, Notify, Remember, Skip
from jobguard.model.errors import JobguardError
from jobguard.model.state import PolicyCopy

_LARGEST_MEMORY = 100_000
_MOST_EFFECTS = 1000


class Selected(NamedTuple):
    """A policy that selects a job."""

    copy: PolicyCopy
    policy: Policy | None
    """None if its plugin cannot be loaded."""
    fault: str | None = None
    gathered: Any = None
    stale: bool = False
    """True if this is the last good copy of a source that is now broken."""

    @property
    def name(self) -> str:
        return self.copy.name

    @property
    def enforced(self) -> bool:
        return self.copy.definition.get("mode") != "observe"

    @property
    def memory_key(self) -> str:
        """A policy that changes kind or mode starts with no memory."""
        return f"{self.name}/{self.copy.definition['kind']}/{'enforce' if self.enforced else 'observe'}"

    def failed(self, error: JobguardError) -> "Selected":
        return self._replace(fault=f"the plugin {type(self.policy).__module__} failed: {error}")


class Selection(NamedTuple):
    """The policies for one job, and the faults in their sources that its people should hear of."""

    policies: tuple[Selected, ...] = ()
    problems: tuple[str, ...] = ()


def queue_policy(selection: Selection) -> QueuePolicy | None:
    found = {each.name: each.policy for each in selection.policies if isinstance(each.policy, QueuePolicy)}
    if len(found) > 1:
        raise JobguardError(f"The on-demand policies {' and '.join(map(repr, found))} both select it. A job has one.")
    return next(iter(found.values()), None)


def ask(selected: Selected, facts: Facts) -> Opinion:
    policy = selected.policy
    if policy is not None and selected.fault is None:
        try:
            effects, forbids = isolated(type(policy).__module__, lambda: _answer(policy, facts))
            return Opinion(selected.name, selected.enforced, effects, forbids)
        except JobguardError as error:
            selected = selected.failed(error)
    forbids = selected.copy.forbids
    if policy is not None:
        with suppress(JobguardError):
            forbids = isolated(type(policy).__module__, lambda: bool(policy.forbids(facts)))
    return Opinion(selected.name, selected.enforced, forbids=forbids, fault=selected.fault)


def _answer(policy: Policy, facts: Facts) -> tuple[tuple[Effect, ...], bool]:
    effects: list[Effect] = []
    for effect in policy.decide(facts) or ():
        if not _well_formed(effect) or len(effects) == _MOST_EFFECTS:
            raise JobguardError(f"decide gave {effect!r:.100}, which is not a valid effect")
        if isinstance(effect, Delete):
            effects.append(Skip(effect.reason, firm=True))
        effects.append(effect)
    return tuple(effects), bool(policy.forbids(facts))


def _well_formed(effect: object) -> bool:
    if not isinstance(effect, Effect):
        return False
    if isinstance(effect, Remember):
        memory = effect.memory
        return isinstance(memory, Mapping) and len(json.dumps(memory, allow_nan=False)) <= _LARGEST_MEMORY
    fields: dict[str, Any] = effect.__dataclass_fields__
    if not all(isinstance(getattr(effect, name), field.type) for name, field in fields.items()):
        return False
    if isinstance(effect, Skip):
        return effect.until is None or _is_aware(effect.until)
    if isinstance(effect, MoveSchedule):
        return not _is_aware(effect.start)
    return not isinstance(effect, Notify) or 0 < len(effect.kind) <= 40


def _is_aware(moment: datetime) -> bool:
    return moment.utcoffset() is not None
