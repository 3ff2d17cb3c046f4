"""`jobguard grants`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import connection, options
from jobguard.cli.output import print_json
from jobguard.model.errors import JobguardError
from jobguard.setup.grants import missing_grants
from jobguard.store.msdb import script


def add_arguments(parser: ArgumentParser) -> None:
    options.add_selection(parser)
    parser.add_argument("--proxy", metavar="NAME", help="the Agent proxy that runs the jobs' check and drain steps")
    options.add_header_kind(parser)
    parser.add_argument("--submitter", metavar="LOGIN", help="an application that may only submit, to each --method")
    parser.add_argument("--method", action="append", default=[], metavar="NAME")
    parser.add_argument("--reader", metavar="LOGIN", help="somebody who may look at every job and change none")
    connection.add_policies(parser)
    options.add_script(parser)


def run(args: Namespace) -> int:
    if args.method and not args.submitter:
        raise JobguardError("--method goes with --submitter.")
    guard = connection.open_guard(args)
    missing = missing_grants(
        guard,
        options.selector(args),
        args.proxy,
        submitter=args.submitter,
        methods=args.method,
        reader=args.reader,
        sql_header=args.sql_header,
    )
    batches = [script.granting(each) for each in missing]
    if args.script:
        print(script.as_script(batches, [f"{script.revoking(each)}\nGO" for each in reversed(missing)]), end="")
        return 0
    guard.store.backend.grant(missing)
    if args.json:
        print_json(missing)
    else:
        print("\n".join(["Granted:", *batches]) if missing else "No grant is missing.")
    return 0
