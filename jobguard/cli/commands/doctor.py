"""`jobguard doctor`."""

import time
from argparse import ArgumentParser, Namespace

from jobguard.cli import connection, estate, interpreter, options
from jobguard.cli.output import inert, plain, warn, without_passwords
from jobguard.embedded.sqlite.backend import Sqlite
from jobguard.model.errors import JobguardError
from jobguard.runtime.guard import Guard
from jobguard.setup.attach import Options
from jobguard.setup.doctor import Finding, examine
from jobguard.setup.selftest import headers_to_try, self_test
from jobguard.store.store import Store


def add_arguments(parser: ArgumentParser) -> None:
    connection.add_policies(parser)
    parser.add_argument(
        "--self-test", action="store_true", help="put a throwaway job through Agent; it sends real mail"
    )
    parser.add_argument("--owner", metavar="LOGIN", help="the throwaway job's owner (default: you)")
    parser.add_argument("--proxy", metavar="NAME", help="the proxy for its header")
    options.add_header_kind(parser)
    interpreter.add_arguments(parser)
    estate.add_arguments(parser, patience="15m")


def run(args: Namespace) -> int:
    servers = estate.Estate(args)
    answers = servers.ask(_examine) if args.json else servers.ask(_examine, _show)
    found = [(target, each) for target, findings in answers.items() for each in findings]
    if servers.is_several and answers and not servers.failures:
        _warn_of_policies_for_no_server(list(answers.values()))
    if args.json:
        servers.print_json((target, plain(each)) for target, each in found)
    return servers.exit_code(all(each.level != "problem" for _, each in found))


def _show(findings: list[Finding], where: str) -> None:
    for each in findings:
        print(inert(f"{each.level:<8} {where}{each.topic}: {each.text}"))
        if each.cure:
            print(inert(f"{'':<8} Cure: {each.cure}"))


def _warn_of_policies_for_no_server(findings: list[list[Finding]]) -> None:
    for finding in findings[0]:
        if finding.topic == "servers" and all(finding in others for others in findings):
            warn(f"{finding.text} It applies to none of these, so check its servers for a mistake.")


def _examine(args: Namespace) -> list[Finding]:
    findings = examine(lambda: connection.open_guard(args))
    if args.self_test and findings[0].level == "ok":
        try:
            findings += _self_test(args)
        except JobguardError as error:
            findings.append(Finding("problem", "self-test", str(error)))
    return [each._replace(text=without_passwords(each.text)) for each in findings]


def _self_test(args: Namespace) -> list[Finding]:
    backend = connection.open_backend(args)
    guard, chosen = (
        Guard(Store(backend)),
        Options(interpreter.launcher(args), proxy=args.proxy, sql_header=args.sql_header),
    )
    if any(not each.sql_header for each in headers_to_try(guard, chosen)):
        interpreter.require_safe_paths(args, chosen.launcher.python)
    if not isinstance(backend, Sqlite):
        return self_test(guard, chosen, args.owner, lambda _: time.sleep(1.5))
    from jobguard.embedded.stand_by import stand_by

    return self_test(guard, chosen, args.owner, stand_by(guard, backend.set_clock))
