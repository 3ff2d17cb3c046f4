"""`jobguard install`."""

import os
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterator, Sequence

from jobguard.cli import connection, interpreter, options
from jobguard.cli.output import inert, print_json, warn
from jobguard.model.errors import JobguardError
from jobguard.model.snapshot import Server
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
    connection.add_policies(parser, "the one that the server has")
    parser.add_argument(
        "--auto-attach",
        action=BooleanOptionalAction,
        help="let the sweep attach each job that an enforced policy selects",
    )
    parser.add_argument("--no-sweep-job", action="store_true", help="do not create the sweep job")
    interpreter.add_arguments(parser)
    options.add_script(parser)


def run(args: Namespace) -> int:
    folder = _existing(args.policies) if args.policies else None
    store = _store(args)
    review = upgrade.review(store, folder)
    for note in review.notes:
        warn(f"{note}.")
    _refuse(review.refused)
    steps = interpreter.launcher(args).keeping(review.launcher)
    if review.upgrades and review.headers:
        steps.command("check")  # Raises unless the interpreter that the headers must now start is known.
    interpreter.require_safe_paths(args, steps.python, [*review.policy_paths, *filter(None, [folder])])
    installation = install.Installation(
        timezone=args.timezone,
        operator=args.operator,
        mail_profile=args.mail_profile,
        retention_days=args.retention_days,
        policy_path=folder,
        auto_attach=args.auto_attach,
        launcher=steps,
        # The embedded Agent sweeps when it is told to, so it has no sweep job.
        creates_sweep_job=not (args.no_sweep_job or args.embedded),
        guarded=review.guarded,
        unguarded=review.unguarded,
    )
    if store is None or args.script:
        _print_script(store, installation)
        return 0
    unguarded = install.install(store, installation)
    server = store.snapshots()[0]
    if args.json:
        about = {"server": server.name, "schema_version": SCHEMA_VERSION, "timezone": server.timezone}
        settings = {"policies": server.policy_path, "auto_attach": server.auto_attach}
        print_json(about | settings | {"notes": review.notes, "unguarded": unguarded})
        return 0
    print(f"Installed schema version {SCHEMA_VERSION} on {server.name}, whose time zone is {server.zone}.")
    if review.headers and steps.python:
        print(f"The steps of {count(review.headers, 'attached job')} start {steps.python}.")
    print(*map(inert, _advice(server, unguarded)), sep="\n")
    return 0


def _existing(path: str) -> str:
    if not os.path.exists(path):
        raise JobguardError(f"There is no file or folder {path}.")
    return os.path.abspath(path)


def _refuse(problems: Sequence[str]) -> None:
    if problems:
        raise JobguardError("\n".join([*problems, "Nothing was changed. Correct these policies, and install again."]))


def _store(args: Namespace) -> Store | None:
    """A script is written with no server, unless one is named."""
    if args.script and not connection.named_targets(args):
        return None
    for path in args.embedded or ():
        if not os.path.exists(path) and not args.script:
            from jobguard.embedded.sqlite.backend import Sqlite

            Sqlite.new().save(path)
    return Store(connection.open_backend(args))


def _print_script(store: Store | None, installation: install.Installation) -> None:
    batches = schema.stopping_at_errors(schema.installing(installation.operations()))
    rollback = "\nGO\n".join(schema.stopping_at_errors(schema.uninstalling(install.undoing())))
    if store and store.backend.installed_version():
        rollback = "jobguard was installed already. Only a backup of msdb brings back what it was before."
    print(script.as_script(batches, [rollback]), end="")


def _advice(server: Server, unguarded: Sequence[str]) -> Iterator[str]:
    if server.policy_path:
        yield f"Its policies are in {server.policy_path}."
    else:
        yield "It has no policy folder yet. Give one with --policies, here or at the first `jobguard attach`."
    if not server.has_cmdexec:
        yield "This Agent has no CmdExec, so headers will be in T-SQL. Keep `jobguard sweep --every 1m` running for it."
    if not server.operator:
        yield "Notices for a job with no operator reach nobody until you install again with --operator NAME."
    if unguarded:
        what_next = (
            "The sweep will attach them, unless they were detached"
            if server.auto_attach
            else "`jobguard attach` guards them"
        )
        yield f"A policy selects these jobs, and nothing guards them. {what_next}."
        yield from (f"  {name}" for name in unguarded)
