"""`install`, `uninstall` and `grants`."""

import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable

from jobguard.cli import connection, values
from jobguard.cli.output import print_json, warn
from jobguard.guard import folders, upgrade
from jobguard.guard import install as installer
from jobguard.guard.commands import Launcher
from jobguard.guard.grants import missing_grants
from jobguard.model.errors import JobguardError
from jobguard.model.text import count
from jobguard.store.backend import SCHEMA_VERSION
from jobguard.store.msdb import schema, script
from jobguard.store.store import Store


def add_script(parser: ArgumentParser) -> None:
    parser.add_argument("--script", action="store_true", help="print the T-SQL, with its rollback, and change nothing")


def launcher(args: Namespace) -> Launcher:
    own = sys.executable if connection.is_this_machine(args) else None
    return Launcher(args.python or own, args.step_server, args.step_trust_certificate)


def require_safe_paths(args: Namespace, python: str | None, policy_paths: Iterable[str] = ()) -> None:
    if not args.allow_unsafe_paths:
        # An embedded Agent starts no interpreter, so only one that was named is looked at.
        folders.require_safe(args.python if args.embedded else python, policy_paths)


def install_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--operator", metavar="NAME", help="who gets the notices that have no other recipient")
    parser.add_argument(
        "--mail-profile", metavar="NAME", help="the Database Mail profile (default: the public default, or the oldest)"
    )
    parser.add_argument("--timezone", metavar="NAME", help="the server's time zone (default: detected)")
    parser.add_argument(
        "--retention-days", type=values.positive, metavar="N", help="how long history is kept (at first 90)"
    )
    parser.add_argument("--no-sweep-job", action="store_true", help="do not create the sweep job")
    values.add_launcher(parser)
    add_script(parser)


def install(args: Namespace) -> None:
    # A script is written with no server, unless one is named.
    needs_server = not args.script or connection.named_targets(args)
    for path in args.embedded or ():
        if not os.path.exists(path) and not args.script:
            from jobguard.store.sqlite.backend import Sqlite

            Sqlite.new().save(path)
    store = Store(connection.open_backend(args)) if needs_server else None
    review = upgrade.review(store) if store else upgrade.Review()
    for note in review.notes:
        warn(f"{note}.")
    if review.refused:
        last = "Nothing was changed. Correct these policies, and install again."
        raise JobguardError("\n".join([*review.refused, last]))
    steps = launcher(args).keeping(review.sweep_command)
    if review.upgrades and review.headers:
        steps.check(None)  # Raises unless the interpreter that the headers must now start is known.
    require_safe_paths(args, steps.python, review.policy_paths)
    command = None if args.no_sweep_job else steps.sweep()
    configure = installer.configuration(
        command, args.timezone, args.operator, args.mail_profile, args.retention_days, steps.python
    )
    if store is None or args.script:
        batches = schema.stopping_at_errors(schema.installing(configure))
        rollback = "\nGO\n".join(schema.uninstalling(installer.releasing(discard=False)))
        print(script.as_script(batches, [rollback]), end="")
        return
    installer.install(store, configure)
    server = store.snapshots()[0]
    if args.json:
        about = {"server": server.name, "schema_version": SCHEMA_VERSION, "timezone": server.timezone}
        print_json(about | {"notes": review.notes})
        return
    print(f"Installed schema version {SCHEMA_VERSION} on {server.name}, whose time zone is {server.zone}.")
    if review.headers and steps.python:
        print(f"The steps of {count(review.headers, 'attached job')} start {steps.python}.")
    if not server.has_cmdexec:
        print("This Agent has no CmdExec. Attach with --no-header, and run `jobguard sweep` from outside.")
    if not server.operator:
        print("Notices for a job with no operator reach nobody until you install again with --operator NAME.")


def uninstall_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--discard-data", action="store_true", help="go on though open requests, archives or policy rows are lost"
    )
    add_script(parser)


def uninstall(args: Namespace) -> None:
    release = installer.releasing(args.discard_data)
    if args.script:
        rollback = "Run `jobguard install` and `jobguard attach`. Only a backup of msdb brings the history back."
        print(script.as_script(schema.stopping_at_errors(schema.uninstalling(release)), [rollback]), end="")
        return
    connection.open_backend(args).uninstall(release)
    print_json({"uninstalled": True}) if args.json else print(
        "Uninstalled. Every job has its own steps and settings back."
    )


def grants_arguments(parser: ArgumentParser) -> None:
    values.add_selection(parser)
    parser.add_argument("--proxy", metavar="NAME", help="the Agent proxy that runs the jobs' check and drain steps")
    parser.add_argument("--submitter", metavar="LOGIN", help="an application that may only submit, to each --method")
    parser.add_argument("--method", action="append", default=[], metavar="NAME")
    parser.add_argument("--reader", metavar="LOGIN", help="somebody who may look at every job and change none")
    connection.add_policies(parser)
    add_script(parser)


def grants(args: Namespace) -> None:
    if args.method and not args.submitter:
        raise JobguardError("--method goes with --submitter.")
    guard = connection.open_guard(args)
    missing = missing_grants(
        guard, values.selector(args), args.proxy, submitter=args.submitter, methods=args.method, reader=args.reader
    )
    batches = [script.granting(each) for each in missing]
    if args.script:
        print(script.as_script(batches, [f"{script.revoking(each)}\nGO" for each in reversed(missing)]), end="")
        return
    guard.store.backend.grant(missing)
    if args.json:
        print_json(missing)
    else:
        print("\n".join(["Granted:", *batches]) if missing else "No grant is missing.")
