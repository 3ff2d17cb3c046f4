"""`jobguard install`."""

import os
from argparse import ArgumentParser, Namespace

from jobguard.cli import connection, interpreter, options
from jobguard.cli.output import print_json, warn
from jobguard.model.errors import JobguardError
from jobguard.model.text import count
from jobguard.setup import install, upgrade
from jobguard.store.backend import SCHEMA_VERSION
from jobguard.store.msdb import schema, script
from jobguard.store.store import Store


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--operator", metavar="NAME", help="who gets the notices that have no other recipient")
    parser.add_argument(
        "--mail-profile", metavar="NAME", help="the Database Mail profile (default: the public default, or the oldest)"
    )
    parser.add_argument("--timezone", metavar="NAME", help="the server's time zone (default: detected)")
    parser.add_argument(
        "--retention-days",
        type=options.positive,
        metavar="N",
        help="how long history is kept (at first 90, at most 36,600)",
    )
    parser.add_argument("--no-sweep-job", action="store_true", help="do not create the sweep job")
    interpreter.add_arguments(parser)
    options.add_script(parser)


def run(args: Namespace) -> int:
    # A script is written with no server, unless one is named.
    needs_server = not args.script or connection.named_targets(args)
    for path in args.embedded or ():
        if not os.path.exists(path) and not args.script:
            from jobguard.embedded.sqlite.backend import Sqlite

            Sqlite.new().save(path)
    store = Store(connection.open_backend(args)) if needs_server else None
    review = upgrade.review(store) if store else upgrade.Review()
    for note in review.notes:
        warn(f"{note}.")
    if review.refused:
        last = "Nothing was changed. Correct these policies, and install again."
        raise JobguardError("\n".join([*review.refused, last]))
    steps = interpreter.launcher(args).keeping(review.sweep_command)
    if review.upgrades and review.headers:
        steps.check(None)  # Raises unless the interpreter that the headers must now start is known.
    interpreter.require_safe_paths(args, steps.python, review.policy_paths)
    installation = install.Installation(
        timezone=args.timezone,
        operator=args.operator,
        mail_profile=args.mail_profile,
        retention_days=args.retention_days,
        # The embedded Agent sweeps when it is told to, so it has no sweep job.
        sweep_command=None if args.no_sweep_job or args.embedded else steps.sweep(),
        python=steps.python,
        guarded=review.guarded,
    )
    if store is None or args.script:
        batches = schema.stopping_at_errors(schema.installing(installation.operations()))
        rollback = "\nGO\n".join(schema.stopping_at_errors(schema.uninstalling(install.undoing())))
        if store and store.backend.installed_version():
            rollback = "jobguard was installed already. Only a backup of msdb brings back what it was before."
        print(script.as_script(batches, [rollback]), end="")
        return 0
    install.install(store, installation)
    server = store.snapshots()[0]
    if args.json:
        about = {"server": server.name, "schema_version": SCHEMA_VERSION, "timezone": server.timezone}
        print_json(about | {"notes": review.notes})
        return 0
    print(f"Installed schema version {SCHEMA_VERSION} on {server.name}, whose time zone is {server.zone}.")
    if review.headers and steps.python:
        print(f"The steps of {count(review.headers, 'attached job')} start {steps.python}.")
    if not server.has_cmdexec:
        print("This Agent has no CmdExec. Attach with --no-header, and run `jobguard sweep` from outside.")
    if not server.operator:
        print("Notices for a job with no operator reach nobody until you install again with --operator NAME.")
    return 0
