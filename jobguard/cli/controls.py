"""What `pause`, `resume`, `run-once` and `detach` share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from jobguard.cli import connection, options
from jobguard.cli.output import inert, print_json, warn
from jobguard.model.errors import JobguardError
from jobguard.model.snapshot import Server, Snapshot
from jobguard.runtime import control
from jobguard.store.store import Action, Store


def add_arguments(parser: ArgumentParser, *, needs_reason: bool = False) -> None:
    options.add_selection(parser)
    parser.add_argument("--reason", required=needs_reason, help="why; it is recorded with your login")


def selected_jobs(args: Namespace, action: Action) -> tuple[Store, Server, list[Snapshot]]:
    selector = options.selector(args)
    if selector is None:
        raise JobguardError("Name the jobs, with wildcards if you like ('*' is all of them), or give --category.")
    store = Store(connection.open_backend(args))
    return store, *control.subjects(store, selector, action)


def report(args: Namespace, results: Sequence[control.ControlResult], done: str) -> int:
    if args.json:
        print_json(results)
    for each in results:
        if each.done and not args.json:
            print(inert(f"{each.job}: {done}."))
        if each.note:
            warn(each.note)
    if not results and not args.json:
        print("None of those jobs is attached.")
    return 0 if all(each.done for each in results) else 1
