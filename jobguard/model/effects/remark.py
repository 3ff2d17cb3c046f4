"""`Remark`."""

from dataclasses import dataclass

from jobguard.model.effects.base import Asker, Effect, Plan

_LONGEST = 300


@dataclass
class Remark(Effect):
    """Show a few words beside the job in `status`. Each change of them is a write, so leave elapsed times out."""

    while_running = True

    text: str

    def describe(self) -> str:
        return f"show it as {self.text[:_LONGEST]}"

    def merge(self, plan: Plan, by: Asker) -> None:
        plan.remarks.append(f"{self.text[:_LONGEST]} ('{by.policy}')")
