"""`jobguard uninstall`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import connection, options
from jobguard.cli.output import print_json
from jobguard.setup import install
from jobguard.store.msdb import schema, script
from jobguard.store.store import Store


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--discard-data", action="store_true", help="go on though open requests, archives or policy rows are lost"
    )
    options.add_script(parser)


def run(args: Namespace) -> int:
    release = install.releasing(discard=args.discard_data)
    if args.script:
        rollback = "Run `jobguard install` and `jobguard attach`. Only a backup of msdb brings the history back."
        print(script.as_script(schema.stopping_at_errors(schema.uninstalling(release)), [rollback]), end="")
        return 0
    install.uninstall(Store(connection.open_backend(args)), release)
    if args.json:
        print_json({"uninstalled": True})
    else:
        print("Uninstalled. Every job has its own steps and settings back.")
    return 0
