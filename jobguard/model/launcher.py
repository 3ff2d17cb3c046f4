"""The commands of the steps that jobguard writes."""

import json
import re
import sys
from functools import lru_cache
from typing import NamedTuple

from jobguard.model.errors import JobguardError

_JOB_ID = "DECLARE @job_id uniqueidentifier = CONVERT(uniqueidentifier, $(ESCAPE_NONE(JOBID)));"
_THIS_RUN = "@job_id = @job_id, @run_date = $(ESCAPE_NONE(STRTDT)), @run_time = $(ESCAPE_NONE(STRTTM))"
SQL_CHECK_COMMAND = f"{_JOB_ID}\nEXEC jobguard.[check] {_THIS_RUN};"
VERDICT_COMMAND = f"{_JOB_ID}\nEXEC jobguard.verdict {_THIS_RUN};"
SWEEP_FAILED_COMMAND = f"{_JOB_ID}\nEXEC jobguard.sweep_failed @job_id = @job_id;"
_JOB = " --job-id $(ESCAPE_NONE(JOBID))"
_ARGUMENTS = {
    "check": f"{_JOB} --run-date $(ESCAPE_NONE(STRTDT)) --run-time $(ESCAPE_NONE(STRTTM))",
    "drain": _JOB,
    "sweep": "",
}
_AGENTS_SERVER = "$(ESCAPE_DQUOTE(SRVR))"
_TRUST = " --trust-server-certificate"
_COMMAND = rf'"([^"]+)" -I -X utf8 -m jobguard (\w+) --server "([^"]+)"(.*?)({_TRUST})?(?: --policies "([^"]+)")?'


class Launcher(NamedTuple):
    """How a CmdExec step starts jobguard. A step never holds a password: it logs in as its own account."""

    python: str | None = sys.executable
    """The interpreter on the server; None if that is another machine and nobody has said."""
    server: str | None = None
    """The name to connect to, where Agent's own would reach the wrong msdb."""
    trust_certificate: bool = False

    def text(self) -> str:
        return json.dumps(self._asdict())

    def keeping(self, earlier: "Launcher | None") -> "Launcher":
        """With the server and trust of an earlier launcher, unless a server is named now."""
        if self.server or earlier is None:
            return self
        return Launcher(self.python, earlier.server, self.trust_certificate or earlier.trust_certificate)

    def command(self, name: str) -> str:
        """For `check`, `drain` or `sweep`."""
        if self.python is None:
            raise JobguardError(
                "The server is another machine. Give --python, with the path of jobguard's Python there."
            )
        # `-m`, because a console script breaks when its folder moves.
        server = quoted(self.server) if self.server else f'"{_AGENTS_SERVER}"'
        arguments = _ARGUMENTS[name] + _TRUST * self.trust_certificate
        return f"{quoted(self.python)} -I -X utf8 -m jobguard {name} --server {server}{arguments}"


class Command(NamedTuple):
    """A step's command, in the form that jobguard writes."""

    name: str
    launcher: Launcher
    policies: str | None
    """Version 1 named the policy folder in each step."""


@lru_cache(maxsize=64)
def read_command(text: str | None) -> Command | None:
    """None if jobguard would write no such command."""
    found = re.fullmatch(_COMMAND, (text or "").strip())
    if not found or _ARGUMENTS.get(found[2]) != found[4]:
        return None
    server = None if found[3] == _AGENTS_SERVER else found[3]
    return Command(found[2], Launcher(found[1], server, bool(found[5])), found[6])


@lru_cache(maxsize=64)
def read_launcher(text: str | None) -> Launcher | None:
    return Launcher(**json.loads(text)) if text else None


def quoted(text: str) -> str:
    """One argument of a Windows command line, whether or not cmd.exe reads that line first."""
    if found := re.search(r'["%\x00-\x1f]|\$\(', text):
        raise JobguardError(f"{text!r} has {found[0]!r}, which a job step cannot carry safely. Use another path.")
    return '"' + re.sub(r"(\\+)$", r"\1\1", text) + '"'
