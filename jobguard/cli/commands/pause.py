"""`jobguard pause`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import controls, options
from jobguard.model.durations import parse_duration
from jobguard.model.times import instant, parse_moment, show
from jobguard.runtime.control import act


def add_arguments(parser: ArgumentParser) -> None:
    controls.add_arguments(parser, needs_reason=True)
    end = parser.add_mutually_exclusive_group(required=True)
    end.add_argument("--for", dest="length", type=options.read_with(parse_duration), metavar="DURATION")
    end.add_argument(
        "--until", type=options.read_with(parse_moment), metavar="TIME", help="a date and time on the server's clock"
    )


def run(args: Namespace) -> int:
    store, server, jobs = controls.selected_jobs(args, "pause")
    until = instant(args.until, server.zone) if args.until else server.now + args.length
    results = [act(store, job, "pause", args.reason, until) for job in jobs]
    return controls.report(args, results, f"paused until {show(until, server.zone)}")
