"""The `command` workload, and the rule that a request's parameters never become code."""

import ntpath
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from pydantic import field_validator

from jobguard.api import Many, ProgramWorkload, Work, Workload, fill, has_placeholder, hookimpl

T = TypeVar("T")


class _Interpreter(NamedTuple):
    """A program that reads its options, then code or a script's name, and passes the rest on as data.

    Each field but `safe_form` is a regular expression for a whole word.
    """

    safe_form: str
    option: str = "-.*"
    """Words that come before the code or script. The first word that does not match is that code or script."""
    takes_value: str | None = None
    """Options whose value is the next word."""
    takes_data: str | None = None
    """The same, where the value is not run and so may hold a parameter."""
    takes_script: str | None = None
    """The same, where the value is the script and data follows it."""
    takes_code: str | None = None
    """The same, where the value stands in for the script. More options may follow it, until `--`."""
    rest_is_code: str | None = None
    """Words after which nothing is data."""


class _Wrapper(NamedTuple):
    """A program that reads its options and a number of operands, and runs the command that follows."""

    takes_value: str | None = None
    operands: int = 0
    rest_is_code: str | None = None


_ANY = ".*"
_SHELL_FORM = """write ["bash", "-c", 'load "$1"', "_", "{path}"], and ${{NAME}} for the shell's own ${NAME}"""
_POWERSHELL_FORM = 'use run = "powershell", or write ["pwsh", "-File", "load.ps1", "{path}"]'
_SCRIPT_FORM = 'name a fixed script and put "{path}" after it'
_DASHES_FORM = _SCRIPT_FORM + ', or follow fixed code with "--", "{path}"'
_SQL_FORM = 'use run = "procedure", which binds parameters'
_POWERSHELL_FILE = "(?i)[-–—/]+(f|fi|fil|file)"
_POWERSHELL_COMMAND = r"(?i)[-–—/]+(c|co|com\w*|cwa|e|ec|ea|en\w*)"
_POWERSHELL_VALUES = r"(?i)[-–—/]+(ex\w*|ep|w\w*|inp\w*|if|o\w*|v\w*|con\w*|cus\w*|se\w*|psc\w*)"

# A program's name is matched in lower case, without its folder, its version or `.exe`.
_INTERPRETERS = {
    "(a|ba|rba|da|k|mk|z|c|tc)?sh": _Interpreter(
        _SHELL_FORM, option="[-+].*", takes_value=r"[-+]\w*[oO]\w*|--rcfile|--init-file"
    ),
    "pwsh(-preview)?": _Interpreter(
        _POWERSHELL_FORM,
        option=r"[-–—].*|/\w+",
        takes_value=_POWERSHELL_VALUES,
        takes_script=_POWERSHELL_FILE,
        rest_is_code=_POWERSHELL_COMMAND,
    ),
    # Windows PowerShell reads an operand as the start of a command, so only -File leads to data.
    "powershell": _Interpreter(
        _POWERSHELL_FORM,
        option=_ANY,
        takes_value=_POWERSHELL_VALUES,
        takes_script=_POWERSHELL_FILE,
        rest_is_code=_POWERSHELL_COMMAND + "|[^-/].*",
    ),
    "pythonw?|pyw?|pypy": _Interpreter(
        'write ["python", "-c", CODE, "{path}"] and read sys.argv, or use run = "python"',
        option="(?!-[bBdEiIOPqsSuvx]*[cm].)-.*",
        takes_value="-[bBdEiIOPqsSuvx]*[WX]|--check-hash-based-pycs",
    ),
    "perl": _Interpreter(_DASHES_FORM, takes_value="-I", takes_code=r"-[0-9acnlpstTuUwWX]*[eE]"),
    "ruby": _Interpreter(_DASHES_FORM, takes_value="-[CEIr]|--encoding", takes_code="-[0-9acdlnpsvwW]*e"),
    "node(js)?": _Interpreter(
        _DASHES_FORM,
        takes_value="-[rC]|--(require|import|(experimental-)?loader|conditions|input-type|env-file|title)",
        takes_code="-[ep]|-pe|--eval|--print",
    ),
    "php": _Interpreter(_DASHES_FORM, takes_value="-[cdz]", takes_code="-[rfBRFE]"),
    "lua(jit)?|rscript": _Interpreter(_SCRIPT_FORM, takes_value="-[el]"),
    "[gmn]?awk": _Interpreter(_DASHES_FORM, takes_value="-[il]", takes_data="-[vF]", takes_code="-[ef]"),
    "[cw]script": _Interpreter(_SCRIPT_FORM, option="//.*"),
    "sqlcmd|osql": _Interpreter(_SQL_FORM, option=_ANY, takes_data="[-/][SdUPHo]"),
    "bcp": _Interpreter('name a fixed table or query, and give "{path}" as the data file'),
    "java": _Interpreter(_SCRIPT_FORM, takes_value="-cp|-classpath|--class-path", takes_script="-jar"),
    "sed": _Interpreter(_DASHES_FORM, takes_code="-[ef]|--expression|--file"),
    "dtexec": _Interpreter('use run = "ssis", which binds parameters', rest_is_code=_ANY),
    "psql": _Interpreter(
        """write ["psql", "-v", "path={path}", "-f", "load.sql"] and read it as :'path'""",
        option=_ANY,
        takes_data="-[dhpUv]|--(dbname|host|port|username|set|variable)",
    ),
    "mysql|mariadb|sqlite|sqlplus": _Interpreter("run a script of your own that binds the value", rest_is_code=_ANY),
    "ssh|plink|winrs|su|runuser|runas|watch|fish": _Interpreter(
        "run a script of your own that quotes the value for the second command line", rest_is_code=_ANY
    ),
}
_WRAPPERS = {
    "env": _Wrapper("-[i0v]*[uCa]|--(unset|chdir|argv0)", rest_is_code="-[i0v]*S.*|--split-string.*"),
    "sudo|doas": _Wrapper(
        "-[AbEHnPS]*[CDghpRrTtUu]|--(user|group|chdir|chroot|host|prompt|role|type|close-from|command-timeout)",
        rest_is_code="-[AbEHnPS]*[is].*|--login|--shell",
    ),
    "timeout": _Wrapper("-v?[ks]|--kill-after|--signal", operands=1),
    "nohup|setsid|busybox": _Wrapper(),
    "nice|ionice": _Wrapper("-[cn]|--(adjustment|class|classdata)"),
    "stdbuf|time": _Wrapper("-[efio]|--(input|output|error|format)"),
    "xargs": _Wrapper("-[adEILnPs]|--(arg-file|delimiter|max-args|max-procs)"),
    "flock": _Wrapper("-[wE]|--(timeout|wait|conflict-exit-code)", operands=1, rest_is_code="-c|--command"),
    "chroot|taskset": _Wrapper("--userspec|--groups", operands=1),
}
# These have too many options to follow, so any of their words may name an interpreter.
_LAUNCHERS = "docker|podman|kubectl|uv|poetry|pipenv|conda|mamba|micromamba|npx|systemd-run|find|psexec"
_VARIABLES_THAT_CHOOSE_CODE = r"(PATH|ENV|BASH_ENV|LD_\w+|PYTHONPATH|PERL5OPT|RUBYOPT|NODE_OPTIONS)=.*"


class Command(ProgramWorkload):
    """Runs a program, with no shell. An exit code that is not in `success_codes` fails the attempt."""

    kind = "command"

    command: Many[str]
    """The program and its arguments. `{name}` in an argument is replaced by that parameter."""

    @field_validator("command")
    @classmethod
    def _parameters_stay_data(cls, command: tuple[str, ...]) -> tuple[str, ...]:
        if not command or not command[0].strip():
            raise ValueError("names no program")
        _check(command)
        return command

    def templates(self) -> tuple[str, ...]:
        return self.command

    def run(self, work: Work) -> str:
        return work.run_process([fill(argument, work.parameters) for argument in self.command])


def _check(command: Sequence[str]) -> None:
    """Raise ValueError if a parameter could choose what the command runs."""
    if not _has_parameter(command):
        return
    if has_placeholder(command[0]):
        raise ValueError("lets a parameter choose the program; parameters belong in its arguments")
    program, arguments = _program(command[0]), command[1:]
    if program == "cmd" or program.endswith((".bat", ".cmd")):
        raise ValueError("passes parameters to cmd.exe or a .bat or .cmd file, which would run them as commands")
    if interpreter := _look_up(_INTERPRETERS, program):
        if _has_parameter(_obeyed(interpreter, arguments)):
            raise ValueError(
                f"lets {program} take a parameter as code, as an option or as the script to run; "
                f"instead, {interpreter.safe_form}"
            )
    elif wrapper := _look_up(_WRAPPERS, program):
        _check(_wrapped(wrapper, program, arguments))
    elif program == "wsl":
        _check(_run_by_wsl(arguments))
    elif _matches(_LAUNCHERS, program):
        for place, word in enumerate(arguments):
            if _look_up(_INTERPRETERS, _program(word)) or _program(word) == "cmd":
                _check(arguments[place:])


def _obeyed(interpreter: _Interpreter, arguments: Sequence[str]) -> list[str]:
    """The arguments that an interpreter takes as its own options, as code or as the script's name."""
    obeyed: list[str] = []
    has_code = False
    words = iter(arguments)
    for word in words:
        may_be_option = word.startswith(("-", "{"))
        if has_code and (word == "--" or not may_be_option):
            break
        obeyed.append(word)
        if _matches(interpreter.rest_is_code, word):
            obeyed.extend(words)
        elif _matches(interpreter.takes_data, word):
            next(words, "")
        elif _matches(interpreter.takes_value, word):
            obeyed.append(next(words, ""))
        elif _matches(interpreter.takes_script, word):
            return [*obeyed, next(words, "")]
        elif _matches(interpreter.takes_code, word):
            obeyed.append(next(words, ""))
            has_code = True
        elif not _matches(interpreter.option, word):
            break
    return obeyed


def _wrapped(wrapper: _Wrapper, program: str, arguments: Sequence[str]) -> list[str]:
    """The command that a wrapper runs. Its own arguments may hold a parameter only as a variable's value."""
    own: list[str] = []
    operands = wrapper.operands
    command: list[str] = []
    words = iter(arguments)
    for word in words:
        if _matches(wrapper.rest_is_code, word):
            own += [word, *words]
        elif _matches(wrapper.takes_value, word):
            own += [word, next(words, "")]
        elif word.startswith("-") or _matches(_VARIABLES_THAT_CHOOSE_CODE, word):
            own.append(word)
        elif operands:
            own.append(word)
            operands -= 1
        elif not _matches(r"\w+=.*", word):
            command = [word, *words]
    if _has_parameter(own):
        raise ValueError(
            f"lets a parameter change what {program} runs; "
            "instead, name the program in a word of its own, with no shell, and put parameters after it"
        )
    return command


def _run_by_wsl(arguments: Sequence[str]) -> Sequence[str]:
    """The command after `--exec`. Without that option, wsl hands its arguments to a shell."""
    place = 0
    while place < len(arguments) and _matches("-[du]|--(distribution|user|cd)", arguments[place]):
        place += 2
    own, command = arguments[: place + 1], arguments[place + 1 :]
    if _has_parameter(own) or own[-1] not in ("-e", "--exec"):
        raise ValueError('lets wsl pass a parameter to a shell; instead, write ["wsl", "--exec", "load", "{path}"]')
    return command


def _program(path: str) -> str:
    name = ntpath.basename(path).lower().rstrip(". ")
    return re.sub(r"[\d.]*(\.exe|\.com)?$", "", name, count=1)


def _look_up(table: dict[str, T], program: str) -> T | None:
    return next((entry for names, entry in table.items() if _matches(names, program)), None)


def _matches(pattern: str | None, word: str) -> bool:
    return pattern is not None and re.fullmatch(pattern, word, re.DOTALL) is not None


def _has_parameter(words: Iterable[str]) -> bool:
    return any(map(has_placeholder, words))


@hookimpl
def jobguard_workloads() -> list[type[Workload]]:
    return [Command]
