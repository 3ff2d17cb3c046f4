"""What each observing policy would have done, from the sentences that the ledger keeps with each run."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from jobguard.engine.opinions import Selected
from jobguard.reports.status import Surveyed
from jobguard.store.rows import ObservedRuns

# The first words of what each effect would do. The rest is a reason, which may have commas of its own.
_ACTION = r"(?:^|, )(skip|stop the run|start the job|send \w+|(?:mute|disable|delete|move|switch|claim|protect) [\w ]+)"


class Observer(NamedTuple):
    policy: str
    jobs: int
    """How many jobs it selects."""
    would_have: dict[str, Counter[str]]
    """For each action, such as `skip`, how many runs of each job it would have applied to."""
    would_now: dict[str, list[str]]
    """For each action, the jobs that it would apply to as they stand."""


def observers(
    jobs: Sequence[Surveyed], policies_of: Mapping[str, Sequence[Selected]], observed: Iterable[ObservedRuns]
) -> list[Observer]:
    names = {each.snapshot.job.job_id: each.status.job for each in jobs}
    selected = Counter(each.name for policies in policies_of.values() for each in policies if not each.enforced)
    would_have: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for row in observed:
        for policy, action in actions_in(row.observed) if row.job_id in names else ():
            would_have[policy][action][names[row.job_id]] += row.times
    would_now: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for job in jobs:
        for policy, action in actions_in(job.status.observed or ""):
            if action != "skip":  # That is about the latest start, which has been counted.
                would_now[policy][action].append(job.status.job)
    return [
        Observer(policy, selected[policy], would_have[policy], would_now[policy])
        for policy in sorted({*selected, *would_have}, key=str.casefold)
    ]


@lru_cache(maxsize=4096)
def actions_in(observed: str) -> tuple[tuple[str, str], ...]:
    """Each policy and action in "'a' would skip (why), mute alerts; 'b' would disable the job", once."""
    _, *parts = re.split(r"(?:^|; )'(.+?)' would ", observed)
    found = (
        (policy, action.strip())
        for policy, phrases in zip(parts[::2], parts[1::2], strict=True)
        for action in re.findall(_ACTION, phrases)
    )
    return tuple(dict.fromkeys(found))
