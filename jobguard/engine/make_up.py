"""What `catch_up`, `depends` and `exclusive` do about starts that did no work."""

from collections.abc import Iterator
from datetime import timedelta

from jobguard.engine.facts import Facts, Starts
from jobguard.model.durations import format_duration
from jobguard.model.effects.base import Effect
from jobguard.model.effects.notify import Notify
from jobguard.model.effects.remark import Remark
from jobguard.model.effects.remember import Remember
from jobguard.model.effects.start import Start


def make_up(facts: Facts, starts: Starts | None, within: timedelta, obstacle: str | None = None) -> Iterator[Effect]:
    """Start the job for them, or send `missed` once more than `within` has passed. It uses the policy's memory."""
    if starts is None:
        if facts.memory:
            yield Remember({})
        return
    start = f"the start at {facts.show(starts.last)}"
    if facts.now - starts.last <= within:
        if not facts.starting:
            yield Start(f"to make up for {start}, when the job did not run", since=starts.first)
            yield Remark(f"waiting to make up for {start}")
        return
    if not facts.starting:
        yield Remark(f"missed {start}")
    if facts.memory.get("missed") != starts.first.timestamp():
        why = f": {obstacle}" if obstacle else ""
        yield Notify(
            "missed",
            f"jobguard has given up on {start}, when the job did not run. "
            f"It could not start the job within {format_duration(within)} to make up for it{why}.",
        )
        yield Remember({"missed": starts.first.timestamp()})
