"""`jobguard install`."""

import os
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jobguard.cli import connection, estate, interpreter, options
from jobguard.cli.output import inert, print_json, warn
from jobguard.cli.targets import named_targets
from jobguard.model.errors import JobguardError
from jobguard.model.snapshot import Server
from jobguard.model.text import count
from jobguard.setup import install, upgrade
from jobguard.store.backend import SCHEMA_VERSION
from jobguard.store.msdb import schema, script
from jobguard.store.store import Store


class _Installed(NamedTuple):
    server: Server
    review: upgrade.Review
    python: str | None
    unguarded: Sequence[str]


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
    estate.add_arguments(parser, patience="15m")


def run(args: Namespace) -> int:
    servers = estate.Estate(args)
    servers.refuse_a_script()
    args.policies = _existing(args.policies) if args.policies else None
    if args.script:
        # A script is written with no server, unless one is named.
        store = Store(connection.open_backend(args)) if named_targets(args) else None
        _print_script(store, _planned(args, store)[1])
        return 0
    if not servers.is_several and args.embedded and not os.path.exists(args.embedded[0]):
        from jobguard.embedded.sqlite.backend import Sqlite

        Sqlite.new().save(args.embedded[0])
    answers = servers.ask(_install) if args.json else servers.ask(_install, _show)
    if args.json and servers.is_several:
        servers.print_json((target, _as_json(each)) for target, each in answers.items())
    elif args.json:
        (installed,) = answers.values()
        print_json({"server": installed.server.name} | _as_json(installed))
    return servers.exit_code()


def _install(args: Namespace) -> _Installed:
    store = Store(connection.open_backend(args))
    review, installation = _planned(args, store)
    unguarded = install.install(store, installation)
    return _Installed(store.snapshots()[0], review, installation.launcher.python, unguarded)


def _planned(args: Namespace, store: Store | None) -> tuple[upgrade.Review, install.Installation]:
    folder = args.policies
    review = upgrade.review(store, folder)
    for note in review.notes:
        warn(f"{note}.")
    _refuse(review.refused)
    steps = interpreter.launcher(args).keeping(review.launcher)
    if review.upgrades and review.headers:
        steps.command("check")  # Raises unless the interpreter that the headers must now start is known.
    interpreter.require_safe_paths(args, steps.python, [*review.policy_paths, *filter(None, [folder])])
    return review, install.Installation(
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


def _as_json(installed: _Installed) -> dict[str, object]:
    return {
        "schema_version": SCHEMA_VERSION,
        "timezone": installed.server.timezone,
        "policies": installed.server.policy_path,
        "auto_attach": installed.server.auto_attach,
        "notes": installed.review.notes,
        "unguarded": installed.unguarded,
    }


def _show(installed: _Installed, where: str) -> None:
    for line in _in_words(installed):
        print(inert(where + line), flush=True)


def _in_words(installed: _Installed) -> Iterator[str]:
    server, headers = installed.server, installed.review.headers
    yield f"Installed schema version {SCHEMA_VERSION} on {server.name}, whose time zone is {server.zone}."
    if headers and installed.python:
        yield f"The steps of {count(headers, 'attached job')} start {installed.python}."
    yield from _advice(server, installed.unguarded)


def _existing(path: str) -> str:
    if not os.path.exists(path):
        raise JobguardError(f"There is no file or folder {path}.")
    return os.path.abspath(path)


def _refuse(problems: Sequence[str]) -> None:
    if problems:
        raise JobguardError("\n".join([*problems, "Nothing was changed. Correct these policies, and install again."]))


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
