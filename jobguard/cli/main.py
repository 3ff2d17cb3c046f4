"""The entry point. Only the module of the command in hand is imported."""

import argparse
import errno
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from itertools import pairwise
from typing import NoReturn, Protocol, cast

from jobguard.cli.output import inert_lines, without_passwords
from jobguard.model.errors import JobguardError, describe

COMMANDS = {
    "demo": "play the built-in examples on the embedded Agent",
    "simulate": "play a scenario on the embedded Agent",
    "validate": "check policy files or folders",
    "plugins": "list the kinds that are installed, with their settings",
    "schema": "print a JSON Schema of policy files",
    "install": "create or upgrade the schema and the sweep job",
    "uninstall": "detach every job, and remove the schema",
    "grants": "give owners, proxies and applications the least rights they need",
    "attach": "put the header in front of jobs",
    "detach": "take jobguard out of jobs, and restore their settings",
    "check": "the header step: exit 0 to run, 10 to skip, 1 on an error",
    "sweep": "keep every job guarded, and apply policies between runs",
    "pause": "skip the starts of jobs for a while",
    "resume": "end a pause or a delay",
    "run-once": "let the next start within a day past windows, delays and pauses",
    "undelete": "restore a job that auto_delete archived",
    "submit": "record a request and wake its job",
    "drain": "run a job's due requests, then switch its schedule off",
    "requests": "list requests",
    "cancel": "end pending requests, or stop running ones",
    "wait": "wait for a request to end, and print its result",
    "retry": "give failed requests their attempts afresh",
    "explain": "why a job runs or does not, and when it will next really run",
    "status": "how every guarded job stands, with what needs attention first",
    "history": "runs, with skips shown as skips",
    "report": "write an HTML page: what needs attention, and a timeline of each job",
    "metrics": "print how every job stands, for Prometheus",
    "replay": "what policies would have done to past runs",
    "doctor": "look for faults in the set-up",
}
GC_THRESHOLD = 100_000
"""At Python's default, the collector walks a large snapshot over and over while it is being read."""
_STEPS = ("check", "drain", "sweep")
_TAKE_A_NAME = ("--job", "--exclude", "--category", "--as", "--reason", "--key", "--coalesce", "--method")
_MARK = "\0"


class _Command(Protocol):
    """A module of `jobguard.cli.commands`."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None: ...

    def run(self, args: argparse.Namespace) -> int:
        """Returns the exit code."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise JobguardError(f"{message}{'' if message.endswith('?') else '.'} See `{self.prog} --help`.")


def _formatter(prog: str) -> argparse.HelpFormatter:
    """A fixed width, because asking the terminal for its own imports three compression modules."""
    return argparse.RawDescriptionHelpFormatter(prog, width=100)


def main(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit code."""
    try:
        name = arguments[0] if arguments else "--help"
        if name not in COMMANDS:
            return _no_command(name)
        from jobguard.cli import connection

        command = cast(_Command, import_module(f"jobguard.cli.commands.{name.replace('-', '_')}"))
        parser = _Parser(f"jobguard {name}", description=COMMANDS[name], formatter_class=_formatter, allow_abbrev=False)
        command.add_arguments(parser)
        connection.add_arguments(parser, several=parser.get_default("deadline") is not None)
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
        code = command.run(_parse(parser, arguments[1:]))
        if name != "check":
            sys.stdout.flush()
        return code
    except BrokenPipeError:
        _discard_output()
        return 1
    except (Exception, KeyboardInterrupt) as error:
        if os.environ.get("JOBGUARD_TRACEBACK"):
            raise
        words = "\n".join(map(without_passwords, _words_for(error).splitlines()))
        print(f"jobguard: {inert_lines(words)}", file=sys.stderr)
        return 1


def _parse(parser: argparse.ArgumentParser, arguments: Sequence[str]) -> argparse.Namespace:
    """argparse takes `-old` for an option, even after `--` or as another option's value. A mark hides the dash."""
    marked, options_over = [], False
    for before, argument in pairwise(["", *arguments]):
        if argument == "--" and not options_over:
            options_over = True
            continue
        if options_over and argument.startswith("--") and f"[{argument.partition('=')[0]}" in parser.format_usage():
            parser.error(f"{argument} comes after --, where it would be a job's name; put the options first")
        is_value = options_over or (before in _TAKE_A_NAME and not argument.startswith("--"))
        marked.append(_MARK + argument if is_value and argument.startswith("-") else argument)
    args = parser.parse_intermixed_args(marked)

    def unmarked(value: object) -> object:
        if isinstance(value, list):
            return [unmarked(each) for each in value]
        return value.removeprefix(_MARK) if isinstance(value, str) else value

    return argparse.Namespace(**{name: unmarked(value) for name, value in vars(args).items()})


def _words_for(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Stopped before it had finished."
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        _discard_output()
        return "The output cannot be written: the disk is full."
    return str(error) if isinstance(error, JobguardError) else describe(error)


def _discard_output() -> None:
    """Python would try again to write what is left as it exits, and complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _no_command(word: str) -> int:
    if word == "--version":
        print("jobguard", import_module("importlib.metadata").version("jobguard"))
    elif word in ("-h", "--help", "help"):
        print("usage: jobguard COMMAND [options]\n\nA policy engine for SQL Server Agent jobs.\n")
        print("\n".join(f"  {name:<10} {summary}" for name, summary in COMMANDS.items()))
    else:
        from jobguard.model.text import suggestion

        hint = suggestion(word.lstrip("-"), COMMANDS) or f"; the commands are {', '.join(COMMANDS)}."
        raise JobguardError(f"'{word}' is not a command{hint} Options go after it.")
    return 0


def run() -> NoReturn:
    name = "".join(sys.argv[1:2])
    # Python sets a stream that was closed before it started to None.
    sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115
    # Being ended must go as Ctrl+C does, which for a drain ends its workloads too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Agent reads a step's output in a code page of its own, and ASCII is the same in all of them.
            is_a_step = name in _STEPS and "--every" not in sys.argv and not stream.isatty()
            encoding = "ascii" if is_a_step else None
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    if name != "check":
        gc.set_threshold(GC_THRESHOLD)
        sys.exit(main(sys.argv[1:]))
    # A check is over in a moment. Collecting its garbage, and tearing the interpreter down, would cost a
    # fifth of its time, and pydantic's search for plugins of its own a little more.
    gc.disable()
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    code = main(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(code)
