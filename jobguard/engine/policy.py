"""The base class of policies."""

from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo
from typing import Any, ClassVar, Literal

from jobguard.engine.facts import Facts, Outside
from jobguard.engine.settings import Many, NamePattern, Recipient, Settings
from jobguard.model.effects.base import Effect
from jobguard.model.job import Job
from jobguard.model.timetable import Condition


class Policy(Settings):
    """Settings, and a pure method from facts to effects. One instance serves many jobs."""

    needs_header: ClassVar[bool] = True
    """False if the sweep alone can enforce the policy, as it must for a job attached with no header."""
    needs_server_state: ClassVar[bool] = False
    """True if `gather` needs VIEW SERVER STATE, which `grants` then gives to a job's proxy."""
    watches_runs: ClassVar[bool] = False
    """True to have each sweep ask about a job that is running too."""
    makes_up_starts: ClassVar[bool] = False
    """True to have jobguard keep `facts.lost` and `facts.deferred` for the policy's jobs."""
    takes_places: ClassVar[bool] = False
    """True if it yields `TakePlace`, so that `replay` works out `facts.holders`."""
    protects: ClassVar[bool] = False
    """True to keep pauses, and the policies that give way, off the job unless they give its exact name."""
    gives_way: ClassVar[bool] = False
    """True if the policy applies to a protected job only where it gives the job's exact name."""
    goes_by_the_clock: ClassVar[bool] = False
    """True if its skips depend only on its settings and the time, so that they are worked out once for all its jobs."""

    jobs: Many[NamePattern] = ()
    """Job names; `*` and `?` are wildcards."""
    categories: Many[NamePattern] = ()
    """Job categories. With `jobs`, both must match; one of the two is required."""
    exclude: Many[NamePattern] = ()
    """Job names to leave out."""
    servers: Many[NamePattern] = ()
    """The servers that it applies to, as `@@SERVERNAME` gives them, with `*` and `?`. Without it, every server."""
    mode: Literal["enforce", "observe", "off"] = "enforce"
    """`observe` records what would happen and changes nothing."""
    notify: Recipient | None = None
    """The operator who gets this policy's notices."""
    notifier: Recipient | None = None
    """A `[notifier.NAME]` that gets every notice about the policy's jobs as well."""

    def decide(self, facts: Facts) -> Iterable[Effect]:
        """What should be so, given these facts. It does no I/O and reads no clock."""
        raise NotImplementedError("a policy needs a decide method")

    def gather(self, job: Job, outside: Outside) -> Any:
        """Fetch outside facts, within a time limit. The result becomes `facts.gathered`."""
        return None

    def other_jobs(self) -> Sequence[str]:
        """The names of the jobs that `facts.others` is to have. Jobs that name each other in a circle are refused."""
        return ()

    def stands_by(self, facts: Facts) -> bool:
        """True while the job's work is another server's. No start is lost then, and none is overdue."""
        return False

    def forbids(self, facts: Facts) -> bool:
        """True if running unchecked could do harm, so that a broken guard should fail the job."""
        return False

    def evidence(self, facts: Facts) -> str:
        """One sentence for `explain` on the facts that matter to this policy."""
        return ""

    def open_times(self, start: datetime, end: datetime, zone: tzinfo) -> Iterable[tuple[datetime, datetime]] | None:
        """For `report` and `validate --show`: when the policy lets work start. None if time plays no part."""
        return None

    def changes_ahead(self, facts: Facts, end: datetime) -> Iterable[datetime]:
        """For a header in T-SQL: in order, the times until `end` at which `decide` may begin or end a skip.

        `decide` is asked about each with today's facts, and again by each sweep. By default they are `open_times`.
        """
        stretches = self.open_times(facts.now, end, facts.zone) or ()
        return sorted({edge for stretch in stretches for edge in stretch})

    def conditions(self) -> Iterable[Condition]:
        """For a header in T-SQL: what it is to test at each start, for skips that cannot be known ahead."""
        return ()

    def answers_ahead(self) -> bool:
        """Whether `decide` is asked ahead for a timetable."""
        return keeps_hours(self) or type(self).changes_ahead is not Policy.changes_ahead

    def fits_a_timetable(self) -> bool:
        return self.answers_ahead() or type(self).conditions is not Policy.conditions or not self.needs_header


def keeps_hours(policy: Policy | None) -> bool:
    return policy is not None and type(policy).open_times is not Policy.open_times
