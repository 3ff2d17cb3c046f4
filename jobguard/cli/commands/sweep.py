"""`jobguard sweep`."""

from argparse import ArgumentParser, Namespace
from datetime import timedelta
from functools import partial

from jobguard.cli import connection, options
from jobguard.cli.deadline import deadline
from jobguard.cli.output import inert, print_json, warn
from jobguard.engine.isolation import TooSlowError, within
from jobguard.model.durations import format_duration, parse_duration
from jobguard.model.errors import JobguardError
from jobguard.model.text import count
from jobguard.sweep.run import Swept, sweep

_LONGEST_DEADLINE, _GRACE_SECONDS = timedelta(days=1), 5


def add_arguments(parser: ArgumentParser) -> None:
    connection.add_policies(parser)
    parser.add_argument(
        "--deadline",
        type=options.read_with(parse_duration),
        default=timedelta(minutes=5),
        metavar="DURATION",
        help="give up on a server after so long (default: 5m)",
    )


def run(args: Namespace) -> int:
    if args.deadline > _LONGEST_DEADLINE:
        raise JobguardError("--deadline is at most a day.")
    results = []
    for number, (way, value) in enumerate(connection.targets(args), 1):
        # A connection string may hold a password.
        result = _in_time(args, (way, value), f"connection {number}" if way == "connection" else value)
        results.append(result)
        if not args.json:
            totals = f"{count(len(result.done), 'action')}, {count(len(result.faults), 'fault')}"
            print(f"Swept {count(result.jobs, 'job')} on {result.server}: {totals}.", flush=True)
            for fault in result.faults:
                warn(f"{result.server}: {fault}")
            for job, what in result.done:
                print(inert(f"  {job}: {what}"))
    if args.json:
        print_json(results)
    return 1 if any(each.faults for each in results) else 0


def _in_time(args: Namespace, target: tuple[str, str], name: str) -> Swept:
    seconds, gave_up = args.deadline.total_seconds(), f"The sweep gave up after {format_duration(args.deadline)}."
    try:
        with deadline(seconds + _GRACE_SECONDS, gave_up):
            return within(seconds, partial(_sweep, args, target))
    except JobguardError as error:
        return Swept(name, 0, [], [gave_up if isinstance(error, TooSlowError) else str(error)])


def _sweep(args: Namespace, target: tuple[str, str]) -> Swept:
    guard = connection.open_guard(args, target, query_seconds=60)
    try:
        return sweep(guard)
    finally:
        guard.store.backend.close()
