"""The options that say how steps start jobguard."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable

from jobguard.cli import connection
from jobguard.model.launcher import Launcher
from jobguard.setup import paths


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--python", metavar="PATH", help="the interpreter that steps start (default: this one)")
    parser.add_argument("--step-server", metavar="NAME", help="the server that steps connect to (default: Agent's own)")
    parser.add_argument("--step-trust-certificate", action="store_true", help="steps do not verify that server")
    parser.add_argument(
        "--allow-unsafe-paths",
        action="store_true",
        help="accept an interpreter in a user's profile, or an interpreter or policies that ordinary users can write",
    )


def launcher(args: Namespace) -> Launcher:
    own = sys.executable if connection.is_this_machine(args) else None
    return Launcher(args.python or own, args.step_server, args.step_trust_certificate)


def require_safe_paths(args: Namespace, python: str | None, policy_paths: Iterable[str] = ()) -> None:
    if not args.allow_unsafe_paths:
        # An embedded Agent starts no interpreter, so only one that was named is looked at.
        paths.require_safe(args.python if args.embedded else python, policy_paths)
