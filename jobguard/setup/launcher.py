"""The commands of the steps that jobguard writes."""

import re
import sys
from typing import NamedTuple

from jobguard.model.errors import JobguardError

_JOB = "--job-id $(ESCAPE_NONE(JOBID))"
VERDICT_COMMAND = """DECLARE @job_id uniqueidentifier = CONVERT(uniqueidentifier, $(ESCAPE_NONE(JOBID)));
EXEC jobguard.verdict @job_id = @job_id, @run_date = $(ESCAPE_NONE(STRTDT)), @run_time = $(ESCAPE_NONE(STRTTM));"""


class Launcher(NamedTuple):
    """How a CmdExec step starts jobguard. A step never holds a password: it logs in as its own account."""

    python: str | None = sys.executable
    """The interpreter on the server; None if that is another machine and nobody has said."""
    server: str | None = None
    """The name to connect to, where Agent's own would reach the wrong msdb."""
    trust_certificate: bool = False

    def keeping(self, command: str | None) -> "Launcher":
        """With the server and trust of a command written earlier, unless a server is named now."""
        found = re.search(r' --server "(?!\$\()([^"]*)"', command or "")
        if self.server or not command:
            return self
        trusts = self.trust_certificate or " --trust-server-certificate" in command
        return self._replace(server=found and found[1], trust_certificate=trusts)

    def check(self, policies: str | None) -> str:
        run = "--run-date $(ESCAPE_NONE(STRTDT)) --run-time $(ESCAPE_NONE(STRTTM))"
        return self._command("check", f" {_JOB} {run}", policies)

    def drain(self, policies: str | None) -> str:
        return self._command("drain", f" {_JOB}", policies)

    def sweep(self) -> str:
        return self._command("sweep", "", None)

    def _command(self, name: str, arguments: str, policies: str | None) -> str:
        if self.python is None:
            raise JobguardError(
                "The server is another machine. Give --python, with the path of jobguard's Python there."
            )
        # `-m`, because a console script breaks when its folder moves.
        server = quoted(self.server) if self.server else '"$(ESCAPE_DQUOTE(SRVR))"'
        arguments += " --trust-server-certificate" * self.trust_certificate
        arguments += f" --policies {quoted(policies)}" if policies else ""
        return f"{quoted(self.python)} -I -X utf8 -m jobguard {name} --server {server}{arguments}"


def quoted(text: str) -> str:
    """One argument of a Windows command line, whether or not cmd.exe reads that line first."""
    if found := re.search(r'["%\x00-\x1f]|\$\(', text):
        raise JobguardError(f"{text!r} has {found[0]!r}, which a job step cannot carry safely. Use another path.")
    return '"' + re.sub(r"(\\+)$", r"\1\1", text) + '"'


def python_of(command: str) -> str | None:
    """The interpreter that a step of jobguard's starts."""
    found = re.match(r'"([^"]+)" -I -X utf8 -m jobguard ', command)
    return found[1] if found else None
