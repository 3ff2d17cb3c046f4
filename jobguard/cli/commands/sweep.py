"""`jobguard sweep`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import connection
from jobguard.cli.output import inert, print_json, warn
from jobguard.model.errors import JobguardError
from jobguard.model.text import count
from jobguard.runtime import sweep


def add_arguments(parser: ArgumentParser) -> None:
    connection.add_policies(parser, "for each job, where they were at attach")


def run(args: Namespace) -> int:
    results = []
    for number, (way, value) in enumerate(connection.targets(args), 1):
        try:
            guard = connection.open_guard(args, (way, value), query_seconds=60)
            result = sweep.sweep(guard)
            guard.store.backend.close()
        except JobguardError as error:
            # A connection string may hold a password.
            result = sweep.Swept(f"connection {number}" if way == "connection" else value, 0, [], [str(error)])
        results.append(result)
        if not args.json:
            totals = f"{count(len(result.done), 'action')}, {count(len(result.faults), 'fault')}"
            print(f"Swept {count(result.jobs, 'job')} on {result.server}: {totals}.", flush=True)
            for fault in result.faults:
                warn(f"{result.server}: {fault}")
            for job, what in result.done:
                print(inert(f"  {job}: {what}"))
    if args.json:
        print_json(results)
    return 1 if any(each.faults for each in results) else 0
