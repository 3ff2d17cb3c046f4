"""All the policies of all the sources, and the rule for what a job gets when a source is broken."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from jobguard.config.circles import by_name_alone, circle_from
from jobguard.config.selector import Selector, SelectorIndex, is_for_server
from jobguard.config.sources import MOST_POLICIES, Source, emptied, is_row
from jobguard.config.validate import RefusedError, build, build_policy, other_jobs_of, tidy, without_urls
from jobguard.engine.catalog import Catalog, PluginError
from jobguard.engine.notifier import Notifier
from jobguard.engine.opinions import Selected, Selection, with_protection
from jobguard.engine.policy import Policy
from jobguard.engine.secrets import without_secrets
from jobguard.model.changes import Notice
from jobguard.model.errors import JobguardError
from jobguard.model.job import Job
from jobguard.model.patterns import JobsCalled
from jobguard.model.state import PolicyCopy
from jobguard.model.text import fold, suggestion

_MOST_TOLD = 3
"""How many faults of one policy, and how many broken policies or sources, a job's notices spell out."""
_NO_POLICIES = "the server has no policies. Give it its folder with `jobguard install --policies PATH`."


class SourcedPolicy(NamedTuple):
    """One policy as one source gives it."""

    name: str
    source: Source
    raw: Any

    def fault(self, text: str) -> str:
        return f"{self.source.name}: policy '{self.name}': {text}"


class Built(NamedTuple):
    definition: dict[str, Any]
    policy: Policy | None = None
    refusals: tuple[str, ...] = ()
    plugin_fault: str | None = None
    others: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        return without_urls("; ".join(_first_few(self.refusals, "more faults")))


class Library:
    """A policy is validated only when a job that it may concern is looked up."""

    def __init__(
        self,
        sources: Iterable[Source],
        catalog: Catalog,
        root: str | None = None,
        jobs_called: JobsCalled = lambda name: (),
        server: str | None = None,
    ) -> None:
        """`root` is where the files were looked for; None if nobody knows. With no `server`, every policy counts."""
        self._server = server
        self.catalog, self.root, self.sources, self._jobs_called = catalog, root, list(sources), jobs_called
        if sum(len(source.policies) for source in self.sources) > MOST_POLICIES:
            problem = f"There are more than {MOST_POLICIES:,} policies in all."
            self.sources = [Source(source.name, problem=problem) for source in self.sources]
        self._broken = [source for source in self.sources if source.problem]
        self._built: dict[object, Built] = {}
        self._selectors: dict[tuple[str, str], Selector] = {}
        self._selected: dict[tuple[str, str], tuple[Sequence[PolicyCopy], Selection]] = {}
        self.entries: dict[str, list[SourcedPolicy]] = {}
        self.for_other_servers: list[SourcedPolicy] = []
        self._index = SelectorIndex()
        for source in sorted(self.sources, key=lambda each: not each.is_row):
            for name, raw in source.policies.items():
                if not is_for_server(raw, server):
                    self.for_other_servers.append(SourcedPolicy(name, source, raw))
                    continue
                self.entries.setdefault(fold(name), []).append(SourcedPolicy(name, source, raw))
                self._index.add(fold(name), Selector.read(raw))

    def select(self, job: Job, copies: Sequence[PolicyCopy] = ()) -> Selection:
        """The job's policies: each as it stands now if that is valid, and otherwise its last good copy."""
        key = job.name, job.category
        if key not in self._selected or self._selected[key][0] != copies:
            self._selected[key] = copies, self._select(job, copies)
        return self._selected[key][1]

    def _select(self, job: Job, copies: Sequence[PolicyCopy]) -> Selection:
        kept = {fold(copy.name): copy for copy in copies}
        problems = [source.problem for source in self._broken if source.problem]
        keys = sorted(self.selecting(job) | {key for key in kept if key in self.entries})
        chosen = [self._choose(self.entries[key], kept.pop(key, None), problems) for key in keys]
        for copy in kept.values():
            if self._is_out_of_reach(copy.source):
                chosen.append(self._last_good(copy))
            elif folder := self._emptied_folder(copy.source):
                chosen.append(self._last_good(copy))
                problems.append(emptied(folder))
        policies = [
            each
            for each in chosen
            if each
            and each.copy.definition.get("mode") != "off"
            and self._selector(each).selects(job, self._jobs_called)
        ]
        told = _first_few([without_urls(each) for each in problems], "more faults in the policies")
        in_force = {fold(each.name) for each in policies}
        lost = [copy for copy in copies if fold(copy.name) not in in_force and copy.definition.get("mode") != "observe"]
        if any(each.policy and each.policy.protects for each in policies):
            policies = [each._replace(names_job=self._selector(each).names(job)) for each in policies]
        selection = Selection(
            policies=tuple(sorted(policies, key=lambda each: each.name)),
            problems=tuple(told),
            losses=tuple(filter(None, (self._loss(job, copy) for copy in lost))),
            why_unknown=" ".join(told) if told else None if self.sources else _NO_POLICIES,
        )
        return with_protection(selection)

    def _selector(self, selected: Selected) -> Selector:
        """A last good copy can differ from job to job, and any other is read once."""
        key = selected.copy.source, selected.name
        if selected.stale:
            return Selector.read(selected.copy.definition) or Selector()
        if key not in self._selectors:
            self._selectors[key] = Selector.read(selected.copy.definition) or Selector()
        return self._selectors[key]

    def _loss(self, job: Job, copy: PolicyCopy) -> Notice | None:
        """None if somebody has edited the policy, which is taken to be meant."""
        if job.is_jobguards:
            return None
        notify = copy.definition.get("notify")
        notify = notify if isinstance(notify, str) else None
        if not (Selector.read(copy.definition) or Selector()).selects(job, self._jobs_called):
            text = (
                f"The policy '{copy.name}' no longer guards the job, which is called '{job.name}' and is in the "
                f"category '{job.category}'. If it should, change that policy's jobs or categories."
            )
            return Notice("unguarded", text, notify)
        if not is_for_server(copy.definition, self._server):
            text = (
                f"The policy '{copy.name}' no longer guards any job on this server, which is now called "
                f"'{self._server}'. If it should, change that policy's servers."
            )
            return Notice("unguarded", text, notify, shared=True)
        if fold(copy.name) not in self.entries and not any(each.name == copy.source for each in self.sources):
            text = (
                f"The policy '{copy.name}' has gone with {copy.source}, and no longer guards this job or any other. "
                "If that was not meant, put it back."
            )
            return Notice("unguarded", text, notify, shared=True)
        return None

    def selecting(self, job: Job) -> set[str]:
        """The keys of the `entries` that select a job, or that do not say which jobs they select."""
        return self._index.selecting(job, self._jobs_called)

    def problems(self) -> list[str]:
        """Everything that is wrong, whichever jobs it concerns."""
        found = [source.problem for source in self._broken if source.problem]
        for entries in self.entries.values():
            found += self._repeats(entries)
            for entry in entries:
                built = self._build(entry)
                found += [entry.fault(each) for each in built.refusals]
                if built.plugin_fault:
                    found.append(entry.fault(built.plugin_fault))
                if built.policy and built.policy.notifier:
                    found += self._notifier_faults(built.policy.notifier, entry.fault(""))
        for source in self.sources:
            found += [fault for name in source.notifiers for fault in self._notifier_faults(name, "")]
        return list(dict.fromkeys(map(without_urls, [*found, *self._circles()])))

    def waits_for(self, job: Job) -> list[str]:
        """The other jobs that its policies ask about."""
        built = (self._build(self.entries[key][0]) for key in sorted(self.selecting(job)))
        return [name for each in built if each.policy and each.policy.mode != "off" for name in each.others]

    def _circles(self) -> Iterator[str]:
        """Each circle once, under a policy that closes it."""
        in_a_circle: set[str] = set()
        for entry, _ in self.policies():
            for name in self._build(entry).others:
                circle = circle_from(name, lambda each: self.waits_for(by_name_alone(each)))
                if circle and not any(f"'{each}'" in circle for each in in_a_circle):
                    in_a_circle.add(name)
                    yield entry.fault(circle)

    def policies(self) -> Iterator[tuple[SourcedPolicy, Policy]]:
        """The valid policies that are in force."""
        for entry, *_ in self.entries.values():
            if (policy := self._build(entry).policy) and policy.mode != "off":
                yield entry, policy

    def has_notifier(self, name: str) -> bool:
        return any(fold(each) == fold(name) for source in self.sources for each in source.notifiers)

    def notifier(self, name: str) -> Notifier:
        known = {each: source for source in self.sources for each in source.notifiers}
        for each, source in known.items():
            if fold(each) == fold(name):
                try:
                    return build(Notifier, tidy(source.notifiers[each], secret=True), self.catalog)
                except (RefusedError, PluginError) as error:
                    raise JobguardError(without_urls(f"{source.name}: notifier '{each}': {error}")) from None
        raise JobguardError(f"there is no [notifier.{name}] in the policy files{suggestion(name, known)}")

    def _choose(self, entries: list[SourcedPolicy], copy: PolicyCopy | None, problems: list[str]) -> Selected | None:
        repeats = self._repeats(entries)
        problems += repeats
        if copy and repeats:
            return self._last_good(copy)
        if copy and is_row(copy.source) and self._is_out_of_reach(copy.source):
            return self._last_good(copy)
        for entry in entries:
            built = self._build(entry)
            problems += [entry.fault(built.summary)] if built.refusals else []
            if built.policy or (built.plugin_fault and not copy):
                same = copy is not None and copy.definition == built.definition
                since, forbids = (copy.since if copy and same else None), bool(copy and copy.forbids)
                protects = bool(built.policy and built.policy.protects and built.policy.mode == "enforce")
                fresh = PolicyCopy(
                    entry.name, entry.source.name, built.definition, since, forbids, protects, built.others
                )
                return Selected(fresh, built.policy, built.plugin_fault, stale=bool(repeats) or entry is not entries[0])
            if copy:
                return self._last_good(copy)
        return None

    def _last_good(self, copy: PolicyCopy) -> Selected:
        built = self._build(SourcedPolicy(copy.name, Source(copy.source), copy.definition), json.dumps(copy[:3]))
        return Selected(copy, built.policy, built.plugin_fault or built.summary or None, stale=True)

    def _is_out_of_reach(self, source: str) -> bool:
        """Whether a policy may be missing only because its source could not be read."""
        if any(_is_within(source, broken.name) for broken in self._broken):
            return True
        if is_row(source):
            return False
        if self.root is None:
            return not any(each.name == source for each in self.sources)
        return not _is_within(source, self.root) and any(not each.is_row for each in self._broken)

    def _emptied_folder(self, source: str) -> str | None:
        """The subfolder that held a file, if it is still there with no `*.toml` in it, as a lost mount leaves it."""
        if is_row(source) or self.root is None or not _is_within(source, self.root):
            return None
        folder = os.path.dirname(source)
        while not os.path.isdir(folder) and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
        return None if any(_is_within(each.name, folder) for each in self.sources) else folder

    def _repeats(self, entries: list[SourcedPolicy]) -> list[str]:
        rivals = [each for each in entries if each.source.is_row == entries[0].source.is_row]
        if len(rivals) == 1:
            return []
        return [f"{rivals[1].source.name}: policy '{rivals[1].name}' is also defined in {rivals[0].source.name}"]

    def _notifier_faults(self, name: str, context: str) -> list[str]:
        try:
            self.notifier(name)
        except JobguardError as error:
            return [f"{context}{error}"]
        return []

    def _build(self, entry: SourcedPolicy, key: object = None) -> Built:
        key = key or (entry.source.name, entry.name)
        if key not in self._built:
            self._built[key] = self._validated(entry)
        return self._built[key]

    def _validated(self, entry: SourcedPolicy) -> Built:
        if entry.raw is None:
            return Built({})
        definition: dict[str, Any] = {}
        try:
            definition = tidy(entry.raw)
            policy = build_policy(entry.name, definition, self.catalog)
            storable = without_secrets(definition, policy)
            if entry.source.is_row and storable != definition:
                raise RefusedError('has a secret, which others can read in a row. Write {"env": "NAME"}, or use a file')
            return Built(storable, policy, others=other_jobs_of(policy))
        except RefusedError as error:
            return Built(definition, refusals=error.faults)
        except PluginError as error:
            # With its plugin at fault, nobody knows which of a method's settings are secrets.
            return Built(definition | ({"method": {}} if "method" in definition else {}), plugin_fault=str(error))


def _is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(os.path.join(folder, ""))


def _first_few(faults: Iterable[str], rest: str) -> list[str]:
    different = list(dict.fromkeys(faults))
    if len(different) <= _MOST_TOLD + 1:
        return different
    return [*different[:_MOST_TOLD], f"{len(different) - _MOST_TOLD:,} {rest}, which `jobguard validate` lists"]
