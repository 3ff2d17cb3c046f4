"""`Remember`."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from jobguard.model.effects.base import Effect

_LARGEST_MEMORY = 100_000


@dataclass
class Remember(Effect):
    """Replace what the policy remembers about this job with a JSON object."""

    while_running = True

    memory: dict[str, Any]

    def is_valid(self) -> bool:
        return isinstance(self.memory, Mapping) and len(json.dumps(self.memory, allow_nan=False)) <= _LARGEST_MEMORY


def remembered(effects: Sequence[Effect], before: dict[str, Any]) -> dict[str, Any]:
    """A policy's memory after these effects. It is not merged into a plan, as an observing policy remembers too."""
    memories = [dict(each.memory) for each in effects if isinstance(each, Remember)]
    return memories[-1] if memories else before
