"""Looks for what would stop jobguard from doing its job, and names the cure for each."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from jobguard.config.library import Library
from jobguard.config.selector import Selector
from jobguard.engine.guarding import why_unjudged
from jobguard.engine.ledger import catch_up
from jobguard.engine.opinions import Selection, queue_policy
from jobguard.engine.outlook import next_work
from jobguard.engine.policy import keeps_hours
from jobguard.engine.queueing import REATTACH, misfit, why_stranded
from jobguard.engine.situation import Situation
from jobguard.model import header
from jobguard.model.errors import JobguardError
from jobguard.model.inspection import command_for, header_fault
from jobguard.model.job import ON_SUCCESS
from jobguard.model.launcher import read_command
from jobguard.model.patterns import Pattern
from jobguard.model.snapshot import Enrolment, Snapshot
from jobguard.model.text import count, fold, matches
from jobguard.model.times import show
from jobguard.reports import timetables
from jobguard.reports.status import sweep_trouble
from jobguard.runtime.coverage import missing_guard
from jobguard.runtime.gather import Gatherer
from jobguard.runtime.guard import Guard
from jobguard.runtime.lookup import find_jobs
from jobguard.setup.paths import unsafe_interpreter, unsafe_policies
from jobguard.setup.rights import Rights, lack, proxy_of
from jobguard.store.backend import SCHEMA_VERSION


class Finding(NamedTuple):
    level: Literal["ok", "warning", "problem"]
    topic: str
    text: str
    cure: str | None = None


def examine(connect: Callable[[], Guard]) -> list[Finding]:
    try:
        doctor = _Doctor(connect())
    except JobguardError as error:
        return [Finding("problem", "connection", str(error))]
    server = doctor.server
    findings = [
        Finding("ok", "connection", f"Connected to {server.name} as {server.login}."),
        Finding("ok", "schema", f"Version {SCHEMA_VERSION}, with {count(len(doctor.attached), 'attached job')}."),
    ]
    for topic, look in doctor.topics().items():
        try:
            found = list(dict.fromkeys(look()))
        except JobguardError as error:
            found = [("warning", f"Not checked: {error}", "Run `jobguard doctor` as a sysadmin.")]
        findings += [Finding(level, topic, text, cure) for level, text, cure in found] or [
            Finding("ok", topic, "Fine.")
        ]
    return findings


Found = Iterator[tuple[Literal["ok", "warning", "problem"], str, str | None]]


class _Doctor:
    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self.server, self._snapshots = find_jobs(guard.store, None)
        gatherer = Gatherer(guard.store, self._snapshots)
        self.attached: list[tuple[Snapshot, Enrolment, Selection]] = [
            (each, each.enrolment, guard.gathered(each, gatherer)) for each in self._snapshots if each.enrolment
        ]
        self._names = {fold(each.job.name) for each in self._snapshots}
        self._categories = {fold(each.job.category) for each in self._snapshots}
        libraries = [guard.library_of(snapshot) for snapshot, _, _ in self.attached]
        self._libraries: list[Library] = list(dict.fromkeys([*libraries, guard.library(self.server)]))

    def topics(self) -> dict[str, Callable[[], Found]]:
        return {
            "time zone": self._time_zone,
            "plugins": self._plugins,
            "policies": self._policies,
            **({"servers": self._servers} if any(each.for_other_servers for each in self._libraries) else {}),
            "coverage": self._coverage,
            "folders": self._folders,
            "steps": self._steps,
            "timetables": self._timetables,
            "grants": self._grants,
            "schedules": self._schedules,
            "requests": self._requests,
            "mail": self._mail,
            "sweep": self._sweep,
        }

    def _time_zone(self) -> Found:
        if self.server.timezone != getattr(self.server.zone, "key", ""):
            yield (
                "warning",
                "jobguard has no time zone on record that matches the server's clock.",
                "Run `jobguard install --timezone NAME`.",
            )

    def _plugins(self) -> Found:
        for fault in self._guard.catalog.faults():
            yield "problem", fault, "Repair or uninstall the plugin."

    def _policies(self) -> Found:
        problems = [problem for library in self._libraries for problem in library.problems()]
        for problem in (*problems, *(each for _, _, selection in self.attached for each in selection.problems)):
            yield "problem", problem, "Correct the policy. Until then its jobs use its last valid version, if any."
        for snapshot, _, selection in self.attached:
            for each in (each for each in selection.policies if each.fault):
                yield (
                    "problem",
                    f"The policy '{each.name}' fails for '{snapshot.job.name}': {each.fault}",
                    "Correct it.",
                )
        for library in self._libraries:
            jobs: dict[str, list[Snapshot]] = defaultdict(list)
            for snapshot in self._snapshots:
                for key in library.selecting(snapshot.job):
                    jobs[key].append(snapshot)
            for entry, _ in library.policies():
                selected = jobs[fold(entry.name)]
                if not selected:
                    yield ("warning", f"The policy '{entry.name}' selects no job.", "Check its jobs and categories.")
                for key, pattern in self._idle_patterns(Selector.read(entry.raw) or Selector()):
                    text = f"In the policy '{entry.name}', {key} has '{pattern.text}', which matches nothing."
                    yield "warning", text, "Correct or remove it. The wildcards are * and ?."

    def _servers(self) -> Found:
        for name in sorted({each.name for library in self._libraries for each in library.for_other_servers}):
            yield "ok", f"The policy '{name}' is only for other servers.", None

    def _idle_patterns(self, selector: Selector) -> Iterator[tuple[str, Pattern]]:
        for key, patterns in selector._asdict().items():
            for pattern in patterns:
                names = self._categories if key == "categories" else self._names
                if pattern.folded not in names and not any(matches(pattern.folded, name) for name in names):
                    yield key, pattern

    def _coverage(self) -> Found:
        roster = self._guard.store.roster()
        rows = roster.notes_on([each.job for each in self._snapshots])
        for snapshot in self._snapshots:
            if selection := missing_guard(self._guard, snapshot):
                name, row = snapshot.job.name, rows.get(snapshot.job.job_id)
                policies = ", ".join(f"'{each.name}'" for each in selection.policies if each.enforced)
                how = "was detached" if row and row.by_choice else "is not attached"
                cure = f"Run {command_for('attach', name)}, or exclude it from the policy."
                yield "warning", f"'{name}' is selected by {policies}, but {how}, so nothing guards it.", cure
        for snapshot, _, selection in self.attached:
            if unjudged := why_unjudged(snapshot, selection):
                yield "problem", f"'{snapshot.job.name}': {unjudged}", "Fix that, and the sweep will attach the job."
            for loss in selection.losses:
                yield "warning", f"'{snapshot.job.name}': {loss.text}", "If that was intended, no action is needed."

    def _requests(self) -> Found:
        texts = [each.text for each in self._guard.store.roster().orphans]
        for snapshot, _, selection in self.attached:
            causes = why_stranded(snapshot, snapshot.queue, selection.policies, datetime.max.replace(tzinfo=UTC))
            texts += [f"'{snapshot.job.name}': {each}" for each in causes]
        for text in texts:
            problem, _, cure = text.partition(". ")
            yield "problem", f"{problem}.", cure

    def _folders(self) -> Found:
        checks = (snapshot.job.step(header.CHECK) for snapshot, _, _ in self.attached)
        pythons = {command.launcher.python for step in checks if step and (command := read_command(step.command))}
        found = [each for python in sorted(filter(None, pythons)) for each in unsafe_interpreter(python)]
        found += [each for library in self._libraries if library.root for each in unsafe_policies(library.root)]
        for why, cure in found:
            yield "problem", why, cure

    def _steps(self) -> Found:
        for snapshot, enrolment, selection in self.attached:
            job = snapshot.job
            for selected in selection.policies:
                if fault := misfit(selected, snapshot):
                    yield "problem", f"The policy '{selected.name}' does not fit '{job.name}': {fault}.", REATTACH
            if broken := header_fault(snapshot):
                yield "problem", f"The steps of '{job.name}' were changed: {broken.text}.", broken.cure(job.name)
            if enrolment.header and snapshot.as_configured().delete_level & ON_SUCCESS:
                yield (
                    "problem",
                    f"'{job.name}' would delete itself at its first skip, because Agent counts a skip as a success.",
                    "Clear 'Automatically delete job' on the Notifications page of its properties.",
                )
            if enrolment.incident_since:
                since = show(enrolment.incident_since, self.server.zone)
                yield (
                    "problem",
                    f"The jobguard check of '{job.name}' has been failing since {since}.",
                    "Run `jobguard history` to see the cause.",
                )
            if enrolment.effect_error:
                text = f"jobguard could not make a change to '{job.name}': {enrolment.effect_error}"
                yield "problem", text, "Remove the cause, and the next check or sweep makes the change."

    def _timetables(self) -> Found:
        cure = "Run `jobguard sweep`, and make sure that a sweep runs every minute."
        for snapshot, _, selection in self.attached:
            its_timetable = f"The timetable of '{snapshot.job.name}'"
            if why := timetables.why_unusable(snapshot, self.server.now):
                yield "problem", f"{its_timetable} {why}, so its jobguard check fails at every start.", cure
            for warning in timetables.warnings(snapshot, selection):
                yield "warning", f"{its_timetable} {warning}.", cure

    def _grants(self) -> Found:
        rights = Rights(self._guard.store.access())
        for snapshot, enrolment, selection in self.attached:
            job = snapshot.job
            try:
                in_sql = enrolment.sql_header
                needed = (
                    rights.missing_for_job(job, proxy_of(job), selection, sql_header=in_sql) if enrolment.header else []
                )
                queue = queue_policy(selection)
            except JobguardError as error:
                yield "problem", f"'{job.name}': {error}", REATTACH
                continue
            if (proxy := proxy_of(job)) and (danger := rights.danger(job, proxy)):
                yield "problem", f"'{job.name}': {danger}", "Then run `jobguard attach --proxy` on the job."
            for grant in needed:
                yield "problem", f"For '{job.name}', {lack(grant)}.", "Run `jobguard grants` for the job."
            is_in_transit = enrolment.arrived == "recreated"
            if queue and not is_in_transit and not set(queue.method) <= set(rights.of("method", job.job_id)):
                yield "problem", f"Some on-demand methods of '{job.name}' are not registered.", REATTACH

    def _schedules(self) -> Found:
        for snapshot, enrolment, selection in self.attached:
            job, now = snapshot.job, self.server.now
            queue = None if enrolment.arrived else snapshot.queue
            if queue and not any(each.schedule_id == queue.schedule_id and not each.shared for each in job.schedules):
                yield (
                    "problem",
                    f"The on-demand schedule of '{job.name}' has been deleted, or is shared with another job.",
                    f"Give the job a schedule of its own. {REATTACH}",
                )
            windows = [each for each in selection.policies if keeps_hours(each.policy)]
            if not windows:
                continue
            situation = Situation(snapshot._replace(enrolment=Enrolment()), catch_up(snapshot))
            if situation.state.last_made_start:  # The sweep makes up the starts that its windows skip.
                continue
            if next_work(situation, [], now).at and not next_work(situation, windows, now).at:
                names = ", ".join(f"'{each.name}'" for each in windows)
                yield (
                    "problem",
                    f"Every scheduled start of '{job.name}' is outside its allowed hours ({names}).",
                    "Change the job's schedule or the window policy.",
                )

    def _mail(self) -> Found:
        store = self._guard.store
        if not self.server.sysadmin:
            raise JobguardError("Checking mail needs a sysadmin login.")
        if not store.has_mail_profile():
            cure = "Create one, or run `jobguard install --mail-profile NAME`."
            yield "problem", "There is no Database Mail profile that jobguard can use to send notices.", cure
        if not self.server.operator:
            yield (
                "warning",
                "Notices for a job with no operator reach nobody.",
                "Run `jobguard install --operator NAME`.",
            )
        reachable = {fold(row.name) for row in store.operators() if row.reachable}
        named = [policy.notify for library in self._libraries for _, policy in library.policies()]
        for name in filter(None, [self.server.operator, *named, *(each.job.operator for each, _, _ in self.attached)]):
            if fold(name) not in reachable:
                yield (
                    "problem",
                    f"The operator '{name}' is missing, disabled or has no e-mail address.",
                    "Correct that in Agent.",
                )
        for row in store.backlog():
            text = f"{count(row.notices, 'notice')} for {row.notifier or row.recipient or 'nobody'} not delivered"
            cure = "Remove the cause, and the next sweep delivers them."
            yield ("problem" if row.last_error else "warning", f"{text}: {row.last_error or 'waiting.'}", cure)

    def _sweep(self) -> Found:
        cure = "Check the job 'jobguard sweep', or whatever else runs `jobguard sweep` every minute."
        if self._guard.store.agent_is_down():
            yield "problem", "SQL Server Agent is not running.", "Start it. Until then no job runs, whatever it shows."
        if trouble := sweep_trouble(self.server):
            yield "problem" if self.server.swept else "warning", trouble, cure
