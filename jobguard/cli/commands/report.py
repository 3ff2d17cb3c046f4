"""`jobguard report`."""

from argparse import ArgumentParser, Namespace
from datetime import timedelta
from pathlib import Path

from jobguard.cli import connection, estate, options
from jobguard.cli.output import print_plain_json
from jobguard.model.durations import parse_duration
from jobguard.model.errors import JobguardError
from jobguard.model.text import count
from jobguard.reports.page import page
from jobguard.reports.timeline import timeline

_SHORTEST, _LONGEST = timedelta(minutes=1), timedelta(days=3660)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--output", "-o", default="jobguard-report.html", metavar="FILE", help="default: %(default)s")
    last = options.read_with(_period)
    parser.add_argument("--last", type=last, default="7d", metavar="DURATION", help="the period (default: 7d)")
    connection.add_policies(parser)
    estate.add_arguments(parser, patience="5m")


def _period(text: str) -> timedelta:
    if not _SHORTEST <= (period := parse_duration(text)) <= _LONGEST:
        raise ValueError("must be at least a minute, and at most ten years")
    return period


def run(args: Namespace) -> int:
    servers = estate.Estate(args)
    read = servers.ask(lambda server: timeline(connection.open_guard(server), args.last))
    by_name = {target.name if servers.is_several else each.server.name: each for target, each in read.items()}
    try:
        html = page(by_name, {each["server"]: each["error"] for each in servers.errors()})
        Path(args.output).write_text(html, encoding="utf-8")
    except OSError as error:
        raise JobguardError(f"{args.output} cannot be written ({error.strerror}).") from None
    lanes = [(target, lane) for target, each in read.items() for lane in each.lanes]
    if args.json:
        jobs = [{"server": target.name, "job": lane.status.job} | lane.totals() for target, lane in lanes]
        print_plain_json({"file": args.output, "jobs": jobs, "errors": servers.errors()})
    else:
        needing = sum(bool(lane.status.attention) for _, lane in lanes)
        needing += len(servers.failures) + sum(len(each.troubles) for each in read.values())
        print(f"Wrote {args.output}, with {count(len(lanes), 'job')} and {count(needing, 'item')} needing attention.")
    return servers.exit_code()
