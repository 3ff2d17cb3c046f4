"""The least grants that let a job's header and drain do their part, and which of them are missing."""

from collections.abc import Iterable, Iterator, Sequence

from jobguard.engine.opinions import Selection, queue_policy
from jobguard.model.errors import JobguardError
from jobguard.model.header import CHECK, DRAIN
from jobguard.model.job import Job
from jobguard.model.timetable import IsPrimary
from jobguard.store.backend import Access

_MAIL, _RUNNER = "DatabaseMailUserRole", "jobguard_runner"


class Rights:
    """Who may do what on a server. `add` counts a grant as made, so that later plans respect it."""

    def __init__(self, facts: Iterable[Access]) -> None:
        self._targets: dict[tuple[str, str], dict[str, str]] = {}
        self._holders: dict[tuple[str, str], dict[str, str]] = {}
        self.add(facts)

    def add(self, facts: Iterable[Access]) -> None:
        for kind, holder, target in facts:
            self._targets.setdefault((kind, holder.lower()), {})[target.lower()] = target
            self._holders.setdefault((kind, target.lower()), {})[holder.lower()] = holder

    def of(self, kind: str, holder: str) -> list[str]:
        return list(self._targets.get((kind, holder.lower()), {}).values())

    def holders(self, kind: str, target: str) -> list[str]:
        return list(self._holders.get((kind, target.lower()), {}).values())

    def missing_for_job(
        self, job: Job, proxy: str | None, selection: Selection, *, sql_header: bool = False
    ) -> list[Access]:
        """Raises where no safe grant would do."""
        if job.owner is None:
            raise JobguardError("Its owner is no longer a login. Give the job another owner.")
        if job.owner_is_sysadmin is None:
            raise JobguardError(_unknown(f"its owner {job.owner}"))
        for_check = list(self._for_sql_check(job.owner, selection)) if sql_header and not job.owner_is_sysadmin else []
        if (job.owner_is_sysadmin and proxy is None) or not starts_python(selection, sql_header=sql_header):
            return self._missing(for_check)
        if proxy is None:
            raise JobguardError(
                f"Its owner {job.owner} is not a sysadmin, so Agent runs a CmdExec step only through a proxy. "
                "Create one, and name it with --proxy" + ("." if sql_header else ", or use --sql-header.")
            )
        missing = self._missing([*for_check, *self._for_job(job, job.owner, proxy, selection)])
        if missing and (danger := self.danger(job, proxy)):
            raise JobguardError(danger)
        return missing

    def danger(self, job: Job, proxy: str) -> str | None:
        """How a proxy for this job would give somebody more than the job. Its users can run anything as its account."""
        account, owner = next(iter(self.of("proxy", proxy)), ""), job.owner or ""
        if self.of("unknown", account):
            return _unknown(f"the proxy's account {account}")
        if account.lower() != owner.lower() and not job.owner_is_sysadmin:
            if self.of("sysadmin", account) or self.of("near_sysadmin", account):
                return (
                    f"The proxy's account {account} is or can become a sysadmin, and through it so could the owner "
                    f"{owner}. Use a proxy whose account has no such rights."
                )
            if self.of("near_sysadmin", owner):
                return f"The proxy would impersonate {owner}, who can become a sysadmin. Give the job another owner."
            if other_job := next(iter(self.of("owner", account)), None):
                return (
                    f"The proxy's account {account} owns the job '{other_job}', which {owner} could change through "
                    "it. Use a proxy whose account owns no job."
                )
        for name in (*self.holders("proxy", account), *self.holders("disabled_proxy", account)):
            if user := next(self._other_users(name, owner, account), None):
                return (
                    f"{user} may use the proxy '{name}', and would get whatever its account {account} is granted. "
                    f"Give {owner} a proxy of its own, with an account of its own."
                )
        return None

    def _other_users(self, proxy: str, *allowed: str) -> Iterator[str]:
        for login in self.holders("proxy_user", proxy):
            if login.lower() not in map(str.lower, allowed) and not self.of("sysadmin", login):
                yield f"The login {login or 'that has been dropped'}"
        yield from (f"The role {role}" for role in self.holders("proxy_role", proxy) if role != "sysadmin")

    def missing_for_submitter(self, login: str, methods: Sequence[str]) -> list[Access]:
        allowed = [Access("submitter", login, method) for method in methods]
        return self._missing([*self._member(login, "jobguard_submitter"), *allowed])

    def missing_for_reader(self, login: str) -> list[Access]:
        return self._missing(self._member(login, "jobguard_reader"))

    def as_users(self, grants: Iterable[Access]) -> list[Access]:
        """A role is granted to a login's user in msdb, which may have another name."""
        return [
            each._replace(holder=next(iter(self.of("user", each.holder)), each.holder)) if each.kind == "role" else each
            for each in grants
        ]

    def _for_sql_check(self, owner: str, selection: Selection) -> Iterator[Access]:
        """Both steps run as the owner. Agent's role lets them switch its schedule and end a mute."""
        yield from self._member(owner, "SQLAgentUserRole", _RUNNER, _MAIL)
        policies = (each.policy for each in selection.policies if each.policy)
        if any(isinstance(condition, IsPrimary) for policy in policies for condition in policy.conditions()):
            yield Access("server_state", owner, owner)

    def _for_job(self, job: Job, owner: str, proxy: str, selection: Selection) -> Iterator[Access]:
        login = next(iter(self.of("proxy", proxy)), None)
        if not login:
            raise JobguardError(
                f"There is no enabled proxy '{proxy}' with a Windows account. Create it in Agent first."
            )
        yield Access("cmdexec", proxy, "CmdExec")
        if not job.owner_is_sysadmin:
            yield Access("proxy_user", owner, proxy)
            yield from self._member(owner, "SQLAgentUserRole", _RUNNER, _MAIL)
        if self.of("sysadmin", login):
            return
        if login.lower() != owner.lower():
            if job.owner_is_sysadmin:
                raise JobguardError(
                    f"The proxy would have to impersonate {owner}, a sysadmin, and so become one. "
                    "Give the job an owner that is not a sysadmin, or leave out --proxy."
                )
            if others := [each for each in self.of("impersonate", login) if each.lower() != owner.lower()]:
                raise JobguardError(
                    f"The proxy's login {login} acts for {others[0]} already, and each owner could become the "
                    f"other through it. Give {owner} a proxy of its own."
                )
            yield from self._member(login, _RUNNER, _MAIL)
            yield Access("impersonate", login, owner)
        if any(each.policy and each.policy.needs_server_state for each in selection.policies):
            yield Access("server_state", login, login)
        if any(other.job.owner != owner for each in selection.policies for other in each.others.values()):
            yield from self._member(login, "jobguard_reader")

    def _member(self, login: str, *roles: str) -> Iterator[Access]:
        if self.of("sysadmin", login):
            return
        if not self.of("login", login) and "\\" not in login:
            raise JobguardError(f"There is no login '{login}'. Create it first.")
        yield Access("login", login, login)
        if not self.of("user", login):
            yield Access("user", login, login)
        yield from (Access("role", login, role) for role in roles)

    def _missing(self, wanted: Iterable[Access]) -> list[Access]:
        return [
            each
            for each in dict.fromkeys(wanted)
            if each.target.lower() not in self._targets.get((each.kind, each.holder.lower()), ())
        ]


def _unknown(who: str) -> str:
    return (
        f"The server cannot tell whether {who} is a sysadmin, so nothing is granted. If it has no login, create one "
        "with CREATE LOGIN ... FROM WINDOWS. Otherwise check that the server can reach a domain controller."
    )


def starts_python(selection: Selection, *, sql_header: bool) -> bool:
    """Whether any step of a job with a header is a CmdExec one."""
    queue = queue_policy(selection)
    return not sql_header or bool(queue and queue.drained)


def proxy_of(job: Job) -> str | None:
    """The proxy that the job's check or drain runs under."""
    return next((step.proxy for step in job.steps if step.name in (CHECK, DRAIN) and step.proxy), None)


def lack(grant: Access) -> str:
    """What is wrong while a grant is missing."""
    return {
        "login": "{0} has no login",
        "user": "{0} has no user in msdb",
        "role": "{0} is not in the role {1}",
        "impersonate": "{0} may not impersonate the owner {1}",
        "server_state": "{0} lacks VIEW SERVER STATE",
        "cmdexec": "the proxy {0} may not run CmdExec steps",
        "proxy_user": "the owner {0} may not use the proxy {1}",
        "submitter": "{0} may not submit to {1}",
    }[grant.kind].format(grant.holder, grant.target)
