"""`jobguard history`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import connection, options
from jobguard.cli.output import print_json, print_table
from jobguard.model.decision import NO_OBJECTION
from jobguard.reports import status
from jobguard.store.store import Store


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("job", nargs="?", metavar="JOB", help="default: every attached job")
    parser.add_argument(
        "--limit", type=options.positive, default=50, metavar="N", help="the newest N runs (default: 50)"
    )
    parser.add_argument("--actions", action="store_true", help="list what people did instead: who, what and why")


def run(args: Namespace) -> int:
    store = Store(connection.open_backend(args))
    one = store.snapshot(args.job) if args.job else None
    server, snapshots = (one.server, [one]) if one else store.snapshots()
    runs, actions = status.history(store, snapshots, args.limit)
    if args.json:
        print_json(actions if args.actions else runs, server.zone)
    elif args.actions:
        rows = ([each.start, each.job, each.result, each.end, each.by, each.reason] for each in actions)
        print_table(["When", "Job", "Action", "Until", "By", "Why"], rows, server.zone)
    else:
        rows = ([each.start, each.job, each.result, each.end, each.policy, _why(each)] for each in runs)
        print_table(["Start", "Job", "Result", "End", "Policy", "Why"], rows, server.zone)
    return 0


def _why(run: status.HistoryLine) -> str:
    return "; ".join(filter(None, [None if run.reason == NO_OBJECTION else run.reason, run.observed]))
