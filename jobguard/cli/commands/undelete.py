"""`jobguard undelete`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import connection, options
from jobguard.cli.output import inert, print_json
from jobguard.setup.undelete import plan_undelete, undoing
from jobguard.store.msdb import script
from jobguard.store.store import Store


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB")
    parser.add_argument("--as", dest="new_name", metavar="NAME", help="restore it under another name")
    parser.add_argument("--reason", help="why; it is recorded with your login")
    options.add_script(parser)


def run(args: Namespace) -> int:
    store = Store(connection.open_backend(args))
    name, operations, notes = plan_undelete(store, args.job, args.new_name, args.reason)
    if args.script:
        rollback = script.transaction(undoing(name))
        print(script.as_script([script.transaction(operations)], [rollback]), end="")
        return 0
    store.run(operations)
    if args.json:
        print_json({"job": name, "notes": notes})
    else:
        print(inert(f"Restored '{name}', disabled and not attached."), *map(inert, notes), sep="\n")
    return 0
