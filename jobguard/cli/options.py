"""Options that several commands share, and readers for their values."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from typing import TypeVar

from jobguard.config.selector import Selector

T = TypeVar("T")


def read_with(parse: Callable[[str], T]) -> Callable[[str], T]:
    """argparse would replace a parser's own words with "invalid value"."""

    def read(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise ArgumentTypeError(f"{text!r:.200} {error}") from None

    return read


def positive(text: str) -> int:
    if not re.fullmatch(r"0*[1-9]\d{0,8}", text, re.ASCII):
        raise ArgumentTypeError(f"{text!r:.200} is not a whole number above zero and below a billion")
    return int(text)


def job_id(text: str) -> str:
    """A GUID, or Agent's JOBID token, in which the first three groups are byte-reversed."""
    digits = text.upper().removeprefix("0X").strip("{}").replace("-", "")
    if not re.fullmatch("[0-9A-F]{32}", digits):
        raise ArgumentTypeError(f"{text!r:.200} is neither a GUID nor Agent's JOBID token")
    groups = [bytes.fromhex(digits[start:end]) for start, end in ((0, 8), (8, 12), (12, 16), (16, 20), (20, 32))]
    if text.upper().startswith("0X"):
        groups[:3] = [group[::-1] for group in groups[:3]]
    return "-".join(group.hex() for group in groups).upper()


def add_one_job(parser: ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group(required=True)
    group.add_argument("--job", metavar="NAME")
    group.add_argument("--job-id", type=job_id, metavar="ID", help="a GUID, or Agent's JOBID token")


def add_selection(parser: ArgumentParser) -> None:
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="job names; * and ? are wildcards")
    parser.add_argument("--job", action="append", default=[], metavar="NAME", help="the same as JOB")
    parser.add_argument("--category", action="append", default=[], metavar="NAME", help="only jobs in this category")
    parser.add_argument("--exclude", action="append", default=[], metavar="NAME", help="leave these jobs out")


def selector(args: Namespace) -> Selector | None:
    jobs = [*args.jobs, *args.job]
    return Selector.of(jobs, args.category, args.exclude) if jobs or args.category or args.exclude else None


def add_script(parser: ArgumentParser) -> None:
    parser.add_argument("--script", action="store_true", help="print the T-SQL, with its rollback, and change nothing")


def add_header_kind(parser: ArgumentParser) -> None:
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument(
        "--sql-header",
        action="store_true",
        default=None,
        help="a header in T-SQL, which needs no Python on the server (the default where Agent has no CmdExec)",
    )
    kind.add_argument("--python-header", dest="sql_header", action="store_false", help="a header that starts Python")
