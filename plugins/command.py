"""The `command` workload."""

import ntpath

from pydantic import field_validator

from jobguard.api import Many, Work, Workload, fill, has_placeholder, hookimpl


class Command(Workload):
    """Runs a program, with no shell. Any exit code but 0 fails the attempt."""

    kind = "command"

    command: Many[str]
    """The program and its arguments. `{name}` in an argument is replaced by that parameter."""

    @field_validator("command")
    @classmethod
    def _parameters_stay_data(cls, command: tuple[str, ...]) -> tuple[str, ...]:
        if not command or not command[0].strip():
            raise ValueError("names no program")
        if has_placeholder(command[0]):
            raise ValueError("lets a parameter choose the program; parameters belong in its arguments")
        program = ntpath.basename(command[0]).lower().rstrip(". ")
        through_cmd = program.endswith((".bat", ".cmd")) or program in ("cmd", "cmd.exe")
        if through_cmd and any(map(has_placeholder, command)):
            raise ValueError("passes parameters to cmd.exe or a .bat or .cmd file, which would run them as commands")
        return command

    def run(self, work: Work) -> str:
        return work.run_process([fill(argument, work.parameters) for argument in self.command])


@hookimpl
def jobguard_workloads() -> list[type[Workload]]:
    return [Command]
