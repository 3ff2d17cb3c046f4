"""Asks each policy what it wants, and refuses answers that make no sense."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from jobguard.engine.facts import Facts, Standing
from jobguard.engine.isolation import isolated
from jobguard.engine.policy import Policy
from jobguard.engine.workload import QueuePolicy
from jobguard.model.changes import Notice
from jobguard.model.decision import Opinion
from jobguard.model.effects.base import Asker, Effect
from jobguard.model.effects.remember import remembered
from jobguard.model.errors import JobguardError
from jobguard.model.state import PolicyCopy, State

_MOST_EFFECTS = 1000


class InvalidEffectError(JobguardError):
    pass


class Selected(NamedTuple):
    """A policy that selects a job."""

    copy: PolicyCopy
    policy: Policy | None
    """None if its plugin cannot be loaded."""
    fault: str | None = None
    gathered: Any = None
    stale: bool = False
    """True if this is the last good copy of a source that is now broken."""
    names_job: bool = False
    """Whether it gives the job's exact name."""
    protected: bool = False
    others: Mapping[str, Standing] = {}
    crash: BaseException | None = None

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

    @property
    def asker(self) -> Asker:
        return Asker(self.name, self.policy.notify if self.policy else None, self.place)

    @property
    def place(self) -> str:
        return f"{'enforce' if self.enforced else 'observe'}: {self.name.lower()}"

    def failed(self, error: JobguardError) -> "Selected":
        """A JobguardError is a plugin's word to users, and any other error a crash."""
        is_crash = isinstance(error.__cause__, InvalidEffectError) or not isinstance(error.__cause__, JobguardError)
        fault = f"the plugin {type(self.policy).__module__} failed: {error}"
        return self._replace(fault=fault, crash=(error.__cause__ or error) if is_crash else None)


class Answer(NamedTuple):
    selected: Selected
    opinion: Opinion


class Selection(NamedTuple):
    """The policies for one job, and the faults in their sources that its people should hear of."""

    policies: tuple[Selected, ...] = ()
    problems: tuple[str, ...] = ()
    losses: tuple[Notice, ...] = ()
    """The enforced policies that the job has lost since its last decision, through nobody's edit of them."""
    why_unknown: str | None = None
    """Why the job's policies could not be found out, if it had no last good copy to go by."""
    waived: tuple[str, ...] = ()
    """The policies that select the job, and give way because it is protected."""


def queue_policy(selection: Selection) -> QueuePolicy | None:
    found = {each.name: each.policy for each in selection.policies if isinstance(each.policy, QueuePolicy)}
    if len(found) > 1:
        raise JobguardError(f"The on-demand policies {' and '.join(map(repr, found))} both select it. A job has one.")
    return next(iter(found.values()), None)


def with_protection(selection: Selection) -> Selection:
    """A protecting policy that only observes protects the job from others that only observe."""
    protectors = [each for each in selection.policies if each.policy and each.policy.protects]
    if not protectors:
        return selection
    is_enforced = any(each.enforced for each in protectors)
    kept, waived = [], list(selection.waived)
    for each in selection.policies:
        protected = not each.names_job and (is_enforced or not each.enforced)
        if protected and each.policy and each.policy.gives_way:
            waived.append(each.name)
        else:
            kept.append(each._replace(protected=protected))
    return selection._replace(policies=tuple(kept), waived=tuple(waived))


def ask(selected: Selected, facts: Facts) -> Opinion:
    policy = selected.policy
    if policy is not None and selected.fault is None:
        try:
            effects, forbids = isolated(
                type(policy).__module__, lambda: (effects_of(policy, facts), bool(policy.forbids(facts)))
            )
            return Opinion(selected.name, selected.enforced, effects, forbids)
        except JobguardError as error:
            selected = selected.failed(error)
    forbids = selected.copy.forbids
    if policy is not None:
        with suppress(JobguardError):
            forbids = isolated(type(policy).__module__, lambda: bool(policy.forbids(facts)))
    return Opinion(selected.name, selected.enforced, forbids=forbids, fault=selected.fault, crash=selected.crash)


def effects_of(policy: Policy, facts: Facts) -> tuple[Effect, ...]:
    effects: list[Effect] = []
    for effect in policy.decide(facts) or ():
        if not (isinstance(effect, Effect) and effect.is_valid()) or len(effects) >= _MOST_EFFECTS:
            raise InvalidEffectError(f"decide gave {effect!r:.100}, which is not a valid effect")
        effects += [*effect.implies(), effect]
    return tuple(effects)


def notify_of(policies: Sequence[Selected]) -> str | None:
    """Who hears of faults that belong to no one policy."""
    return next(filter(None, (each.asker.notify for each in policies if each.enforced)), None)


def copies_of(answers: Sequence[Answer], now: datetime | None) -> tuple[PolicyCopy, ...]:
    """The last good copy to store. A policy that has not selected the job before does so from `now`."""
    since = now.timestamp() if now else None
    return tuple(
        selected.copy._replace(since=selected.copy.since or since, forbids=opinion.forbids)
        for selected, opinion in answers
    )


def remember(state: State, answers: Sequence[Answer], *, keep_the_rest: bool = False) -> None:
    """Keep the memory of each policy that was asked."""
    memories = {
        selected.memory_key: remembered(opinion.effects, state.memory.get(selected.memory_key, {}))
        for selected, opinion in answers
    }
    memories = state.memory | memories if keep_the_rest else memories
    state.memory = {key: memory for key, memory in memories.items() if memory}
