"""`jobguard report`."""

from argparse import ArgumentParser, Namespace
from datetime import timedelta
from pathlib import Path

from jobguard.cli import connection, options
from jobguard.cli.output import print_json
from jobguard.model.durations import parse_duration
from jobguard.model.errors import JobguardError
from jobguard.model.text import count
from jobguard.reports.page import page
from jobguard.reports.timeline import timeline


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--output", "-o", default="jobguard-report.html", metavar="FILE", help="default: %(default)s")
    last = options.read_with(parse_duration)
    parser.add_argument("--last", type=last, default=timedelta(7), metavar="DURATION", help="the period (default: 7d)")
    connection.add_policies(parser)


def run(args: Namespace) -> int:
    figures = timeline(connection.open_guard(args), args.last)
    try:
        Path(args.output).write_text(page(figures), encoding="utf-8")
    except OSError as error:
        raise JobguardError(f"{args.output} cannot be written ({error.strerror}).") from None
    if args.json:
        runs = [
            {"job": lane.status.job} | {name: each.total() for name, each in lane.runs.items()}
            for lane in figures.lanes
        ]
        print_json({"file": args.output, "jobs": runs})
    else:
        print(f"Wrote {args.output}, with {count(len(figures.lanes), 'job')}.")
    return 0
