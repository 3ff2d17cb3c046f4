"""`jobguard pause`."""

from argparse import ArgumentParser, Namespace
from datetime import tzinfo

from jobguard.cli import controls, options
from jobguard.config.library import Library
from jobguard.engine.catalog import Catalog
from jobguard.engine.outlook import MOST_LOST_SHOWN, lost_work
from jobguard.model.durations import parse_duration
from jobguard.model.snapshot import Snapshot
from jobguard.model.times import instant, parse_moment, show
from jobguard.runtime.control import ControlResult


def add_arguments(parser: ArgumentParser) -> None:
    controls.add_arguments(parser, needs_reason=True)
    end = parser.add_mutually_exclusive_group(required=True)
    end.add_argument("--for", dest="length", type=options.read_with(parse_duration), metavar="DURATION")
    end.add_argument(
        "--until", type=options.read_with(parse_moment), metavar="TIME", help="a date and time on the server's clock"
    )


def run(args: Namespace) -> int:
    return controls.on_each_server(args, _pause, _in_words)


def _pause(args: Namespace) -> controls.Done:
    control = controls.Control(args, "pause")
    zone = control.server.zone
    results, _ = control.carry_out(instant(args.until, zone) if args.until else control.server.now + args.length)
    # With no sources, a library gives each job its last good copy, so a share that hangs cannot hold a pause up.
    library = Library([], Catalog())
    results = [
        _with_cost(result, each.snapshot, library) for result, each in zip(results, control.subjects, strict=True)
    ]
    return controls.Done(results, zone)


def _with_cost(result: ControlResult, snapshot: Snapshot, library: Library) -> ControlResult:
    if result.paused_until is None or snapshot.enrolment is None:
        return result
    policies = library.select(snapshot.job, snapshot.enrolment.policies).policies
    lost, coming = lost_work(snapshot, policies, result.paused_until)
    return result._replace(lost_work=tuple(lost), next_work=coming.at)


def _in_words(result: ControlResult, zone: tzinfo) -> str:
    words = f"paused until {show(result.paused_until, zone)}" if result.paused_until else "not paused"
    if not result.lost_work:
        return words
    starts = ", ".join(show(each, zone) for each in result.lost_work[:MOST_LOST_SHOWN])
    more = " and later" if result.lost_work[MOST_LOST_SHOWN:] else ""
    coming = f"the next is at {show(result.next_work, zone)}" if result.next_work else "no more is scheduled"
    return f"{words}. Its work at {starts}{more} will be lost; {coming}"
