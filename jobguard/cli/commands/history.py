"""`jobguard history`."""

from argparse import ArgumentParser, Namespace
from datetime import datetime, timedelta, tzinfo
from typing import NamedTuple, get_args

from jobguard.cli import connection, estate, options
from jobguard.cli.output import plain, warn
from jobguard.model.decision import NO_OBJECTION
from jobguard.model.durations import parse_duration
from jobguard.model.errors import JobguardError
from jobguard.model.run import Result
from jobguard.model.text import fold_name, suggestion
from jobguard.model.times import instant, parse_moment, show
from jobguard.reports import history
from jobguard.reports.history import HistoryLine
from jobguard.runtime.lookup import find_jobs
from jobguard.store.rows import RunFilter
from jobguard.store.store import Store

_RESULTS = (*get_args(Result), "started")
_USUAL_LIMIT, _LIMIT_WITH_SINCE = 50, 100_000


class _Found(NamedTuple):
    lines: list[HistoryLine]
    zone: tzinfo


def add_arguments(parser: ArgumentParser) -> None:
    options.add_selection(parser)
    parser.add_argument(
        "--since",
        type=options.read_with(_since),
        metavar="WHEN",
        help="a duration such as 7d, or a date and time on the server's clock",
    )
    parser.add_argument(
        "--result",
        type=options.read_with(_results),
        action="extend",
        default=[],
        help=f"only these, with commas between: {', '.join(_RESULTS)}",
    )
    parser.add_argument("--observed", action="store_true", help="only runs that an observing policy would have changed")
    parser.add_argument(
        "--limit",
        type=options.positive,
        metavar="N",
        help=f"the newest N on each server (default: {_USUAL_LIMIT}, or {_LIMIT_WITH_SINCE:,} with --since)",
    )
    parser.add_argument("--actions", action="store_true", help="list what people did instead: who, what and why")
    estate.add_arguments(parser, patience="5m")


def _since(text: str) -> timedelta | datetime:
    for parse in (parse_duration, lambda moment: parse_moment(moment, day_ends=False)):
        try:
            return parse(text)
        except ValueError:
            continue
    raise ValueError("is neither a duration such as 7d nor a date and time such as 2027-03-01 08:00")


def _results(text: str) -> list[str]:
    results = [fold_name(each) for each in text.split(",")]
    for each in results:
        if each not in _RESULTS:
            raise ValueError(f"is not a result{suggestion(each, _RESULTS) or '; use ' + ', '.join(_RESULTS)}")
    return results


def run(args: Namespace) -> int:
    if args.actions and (args.result or args.observed):
        raise JobguardError("--result and --observed select runs, and cannot be used with --actions.")
    servers = estate.Estate(args)
    found = servers.ask(_read)
    lines = [(target, line, each.zone) for target, each in found.items() for line in each.lines]
    lines.sort(key=lambda each: each[1].start)
    if args.json:
        servers.print_json((target, plain(line, zone)) for target, line, zone in lines)
    elif args.actions:
        rows = ((target, [*_cells(line, zone), line.by, line.reason]) for target, line, zone in lines)
        servers.print_table(["When", "Job", "Action", "Until", "By", "Why"], rows)
    else:
        rows = ((target, [*_cells(line, zone), line.policy, _why(line)]) for target, line, zone in lines)
        servers.print_table(["Start", "Job", "Result", "End", "Policy", "Why"], rows)
    return servers.exit_code()


def _read(args: Namespace) -> _Found:
    store, selector = Store(connection.open_backend(args)), options.selector(args)
    server, snapshots = find_jobs(store, selector) if selector else store.snapshots()
    since = args.since
    if since is not None:
        since = server.now - since if isinstance(since, timedelta) else instant(since, server.zone)
    job_ids = [each.job.job_id for each in snapshots] if selector else None
    wanted = RunFilter(job_ids, since, args.result, args.observed)
    most = args.limit or (_LIMIT_WITH_SINCE if since else _USUAL_LIMIT)
    lines = (
        history.actions(store, most + 1, wanted) if args.actions else history.runs(store, snapshots, most + 1, wanted)
    )
    if len(lines) > most and not args.limit:
        warn(f"These are the newest {most:,}. For more, give {'--limit' if since else '--since or --limit'}.")
    return _Found(lines[-most:], server.zone)


def _cells(line: HistoryLine, zone: tzinfo) -> list[object]:
    return [show(line.start, zone), line.job, line.result, line.end and show(line.end, zone)]


def _why(run: HistoryLine) -> str:
    return "; ".join(filter(None, [None if run.reason == NO_OBJECTION else run.reason, run.observed]))
