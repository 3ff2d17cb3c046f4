"""`TakePlace`."""

from dataclasses import dataclass

from jobguard.model.changes import Place
from jobguard.model.effects.base import Asker, Effect, Plan


@dataclass
class TakePlace(Effect):
    """Give the run one of the policy's places until it ends.

    If `most` other jobs have taken one since the facts were read, the start is decided again.
    """

    while_running = True

    most: int

    def is_valid(self) -> bool:
        return super().is_valid() and 0 < self.most < 2**31

    def merge(self, plan: Plan, by: Asker) -> None:
        plan.places.append(Place(by.place, self.most))

    def observe(self, plan: Plan, by: Asker) -> None:
        plan.places.append(Place(by.place, None))
