"""`jobguard status`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import connection, options
from jobguard.cli.output import print_json, print_table, warn
from jobguard.model.errors import JobguardError, describe
from jobguard.reports import status
from jobguard.reports.page import remarks
from jobguard.runtime.coverage import missing_guard
from jobguard.runtime.lookup import find_jobs


def add_arguments(parser: ArgumentParser) -> None:
    options.add_selection(parser)
    connection.add_policies(parser)


def run(args: Namespace) -> int:
    guard, selector = connection.open_guard(args), options.selector(args)
    server, snapshots = find_jobs(guard.store, selector)
    snapshots = [
        each
        for each in snapshots
        if each.enrolment or (selector and selector.names(each.job)) or missing_guard(guard, each)
    ]
    if selector and not snapshots:
        raise JobguardError("No attached job matches that selection.")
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
