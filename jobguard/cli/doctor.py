"""`doctor`."""

import time
from argparse import ArgumentParser, Namespace

from jobguard.cli import connection, values
from jobguard.cli.installing import launcher, require_safe_paths
from jobguard.cli.output import inert, print_json
from jobguard.guard.attach import Options
from jobguard.guard.doctor import Finding, examine
from jobguard.guard.guard import Guard
from jobguard.guard.selftest import self_test
from jobguard.model.errors import JobguardError
from jobguard.store.sqlite.backend import Sqlite
from jobguard.store.store import Store


def doctor_arguments(parser: ArgumentParser) -> None:
    connection.add_policies(parser)
    parser.add_argument(
        "--self-test", action="store_true", help="put a throwaway job through Agent; it sends real mail"
    )
    parser.add_argument("--owner", metavar="LOGIN", help="the throwaway job's owner (default: you)")
    parser.add_argument("--proxy", metavar="NAME", help="the proxy for its header")
    values.add_launcher(parser)


def doctor(args: Namespace) -> int:
    findings = examine(lambda: connection.open_guard(args))
    if args.self_test and findings[0].level == "ok":
        try:
            findings += _self_test(args)
        except JobguardError as error:
            findings.append(Finding("problem", "self-test", str(error)))
    if args.json:
        print_json(findings)
    else:
        for each in findings:
            print(inert(f"{each.level:<8} {each.topic}: {each.text}"))
            if each.cure:
                print(inert(f"{'':<8} Cure: {each.cure}"))
    return 1 if any(each.level == "problem" for each in findings) else 0


def _self_test(args: Namespace) -> list[Finding]:
    require_safe_paths(args, launcher(args).python)
    backend = connection.open_backend(args)
    guard, options = Guard(Store(backend)), Options(launcher(args), proxy=args.proxy)
    if not isinstance(backend, Sqlite):
        return self_test(guard, options, args.owner, lambda _: time.sleep(1.5))
    from jobguard.embedded.stand_by import stand_by

    return self_test(guard, options, args.owner, stand_by(guard, backend.set_clock))
