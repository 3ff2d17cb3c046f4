"""`Notify`."""

from dataclasses import dataclass

from jobguard.model.effects.base import Asker, Effect, Plan, Replayed

_LONGEST_KIND = 40


@dataclass
class Notify(Effect):
    """Send a notice. It is sent each time it is returned, so pair it with `Remember`."""

    while_running = True

    kind: str
    text: str

    def is_valid(self) -> bool:
        return super().is_valid() and 0 < len(self.kind) <= _LONGEST_KIND

    def describe(self) -> str:
        return f"send {self.kind}"

    def merge(self, plan: Plan, by: Asker) -> None:
        plan.notices.append(by.notice(self.kind, self.text))

    def replay(self, past: Replayed, policy: str) -> None:
        past.notices[self.kind] += 1
