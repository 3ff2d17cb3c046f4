"""`jobguard status`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import connection, estate, options
from jobguard.cli.output import plain, warn
from jobguard.model.snapshot import Server
from jobguard.model.times import show
from jobguard.reports.status import Status, Survey, gravity, in_force, survey

_HEADINGS = ("Job", "Streak", "Last success", "Queue", "Notes")


def add_arguments(parser: ArgumentParser) -> None:
    options.add_selection(parser)
    connection.add_policies(parser)
    parser.add_argument("--attention", action="store_true", help="show only the jobs that need attention")
    estate.add_arguments(parser, patience="30s")


def run(args: Namespace) -> int:
    servers = estate.Estate(args)
    surveys = servers.ask(_survey)
    shown = [
        (target, found.server, each.status)
        for target, found in surveys.items()
        for each in found.jobs
        if each.status.attention or not args.attention
    ]
    shown.sort(key=lambda each: gravity(each[2]))
    if args.json:
        servers.print_json((target, plain(status, server.zone)) for target, server, status in shown)
    elif shown or (surveys and not args.attention):
        servers.print_table(_HEADINGS, ((target, _row(status, server)) for target, server, status in shown))
    elif servers.failures or any(each.troubles() for each in surveys.values()):
        print("No single job needs attention, but see the warnings above.")
    else:
        print("Nothing needs attention.")
    return servers.exit_code(not any(each.faults for each in surveys.values()))


def _survey(args: Namespace) -> Survey:
    found = survey(connection.open_guard(args), options.selector(args))
    for trouble in found.troubles():
        warn(trouble)
    return found


def _row(status: Status, server: Server) -> list[object]:
    last_success = status.last_success and show(status.last_success, server.zone)
    notes = "; ".join([*status.attention, *in_force(status, server.zone)])
    return [status.job, status.streak, last_success, status.open_requests, f"! {notes}" if status.attention else notes]
