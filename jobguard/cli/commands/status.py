"""`jobguard status`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import connection, options
from jobguard.cli.output import print_json, print_table, warn
from jobguard.config.selector import chosen
from jobguard.model.errors import describe
from jobguard.reports import status
from jobguard.reports.page import remarks
from jobguard.store.store import Store


def add_arguments(parser: ArgumentParser) -> None:
    options.add_selection(parser)


def run(args: Namespace) -> int:
    server, snapshots = Store(connection.open_backend(args)).snapshots()
    selector = options.selector(args)
    snapshots = chosen(snapshots, selector, "attached job") if selector else snapshots
    statuses = []
    for each in snapshots:
        try:
            statuses.append(status.status_of(each))
        except Exception as error:  # One broken job must not hide the rest.
            warn(f"{each.job.name}: {describe(error)}")
    if args.json:
        print_json(statuses, server.zone)
    else:
        rows = (
            [s.job, s.streak, s.last_success, s.open_requests, "; ".join(remarks(s, server.zone))] for s in statuses
        )
        print_table(["Job", "Streak", "Last success", "Queue", "In force"], rows, server.zone)
    return 0 if len(statuses) == len(snapshots) else 1
