"""`jobguard metrics`."""

import sys
from argparse import ArgumentParser, Namespace
from functools import partial

from prometheus_client import generate_latest, write_to_textfile

from jobguard.cli import connection, estate
from jobguard.cli.output import print_plain_json, warn
from jobguard.cli.targets import narrowed
from jobguard.model.errors import JobguardError
from jobguard.reports.metrics import registry_of
from jobguard.reports.status import Survey, survey


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--output", "-o", metavar="FILE", help="replace this file in one step, for a textfile collector"
    )
    connection.add_policies(parser)
    estate.add_arguments(parser, patience="30s")


def run(args: Namespace) -> int:
    servers = estate.Estate(args)
    # Even a single server that is down must show as `jobguard_up 0`.
    read = dict(servers.in_parallel({each: partial(_survey, narrowed(args, each)) for each in servers.targets}))
    registry = registry_of(lambda: {each.name: read.get(each) for each in servers.targets})
    if args.output:
        try:
            write_to_textfile(args.output, registry)
        except OSError as error:
            raise JobguardError(f"{args.output} cannot be written ({error.strerror}).") from None
    elif args.json:
        samples = (each for family in registry.collect() for each in family.samples)
        print_plain_json([{**each.labels, "metric": each.name, "value": each.value} for each in samples])
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(generate_latest(registry))  # Prometheus wants UTF-8 and line feeds, on Windows too.
    return servers.exit_code(not any(each.faults for each in read.values()))


def _survey(args: Namespace) -> Survey:
    found = survey(connection.open_guard(args))
    for fault in found.faults:
        warn(fault)
    return found
