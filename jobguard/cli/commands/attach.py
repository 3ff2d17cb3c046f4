"""`jobguard attach`."""

import os
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from jobguard.cli import connection, estate, interpreter, options
from jobguard.cli.output import warn, with_progress
from jobguard.cli.targets import Target
from jobguard.model.errors import JobguardError, UnreachableError
from jobguard.model.job import SWEEP_JOB
from jobguard.model.text import count
from jobguard.setup.attach import Options, Plan, plan, timetables_of
from jobguard.store import admin
from jobguard.store.msdb import script
from jobguard.store.store import Store

_PRINTED = ("job", "action", "policies", "on_error", "notes")


class _Planned(NamedTuple):
    store: Store
    plans: list[Plan]


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "With no job named, it attaches every job that a policy selects, and updates those attached already."
    )
    options.add_selection(parser)
    connection.add_policies(parser)
    parser.add_argument("--header", action=BooleanOptionalAction, help="--no-header enrols a job for the sweep alone")
    options.add_header_kind(parser)
    parser.add_argument(
        "--on-error", type=str.lower, choices=("run", "fail", "auto"), help="what a broken guard does to the job"
    )
    parser.add_argument("--proxy", metavar="NAME", help="the Agent proxy for a job whose owner is not a sysadmin")
    parser.add_argument("--plan", action="store_true", help="show the plan and change nothing")
    parser.add_argument(
        "--yes", action="store_true", help="attach several jobs without asking; needed with no terminal"
    )
    interpreter.add_arguments(parser)
    options.add_script(parser)
    estate.add_arguments(parser, patience="15m")


def run(args: Namespace) -> int:
    if args.header is False and args.sql_header is not None:
        raise JobguardError("Give --no-header or a kind of header, not both.")
    if args.policies and not os.path.exists(args.policies):
        raise JobguardError(f"There is no file or folder {args.policies}.")
    servers = estate.Estate(args)
    servers.refuse_a_script()
    is_for_real = not (args.script or args.plan)
    # With nobody to ask in between, no server has to wait for another's plan.
    in_one_go = is_for_real and args.yes and servers.is_several
    planned = servers.ask((lambda server: _carried_out(_plan(server))) if in_one_go else _plan)
    if args.script:
        _print_script([each for _, each in _plans_of(planned)])
    elif not args.json:
        rows = ((target, _row(each)) for target, each in _plans_of(planned))
        servers.print_table(["Job", "Plan", "Policies", "On error", "Notes"], rows)
    wanted = [each for _, each in _plans_of(planned) if each.operations]
    if wanted and is_for_real:
        if not in_one_go:
            _confirm(args, sum(each.job != SWEEP_JOB for each in wanted))
            planned = servers.run({target: partial(_carried_out, each) for target, each in planned.items()})
        if not args.json:
            print(f"Attached {count(sum(bool(each.operations) for _, each in _plans_of(planned)), 'job')}.")
    if args.json and not args.script:
        servers.print_json(
            (target, {key: getattr(each, key) for key in _PRINTED}) for target, each in _plans_of(planned)
        )
    refused = [(target, each) for target, each in _plans_of(planned) if each.action == "refuse"]
    for target, each in refused:
        warn(f"{servers.prefix(target)}'{each.job}' cannot be attached. {each.notes[0]}")
    return servers.exit_code(not refused)


def _plan(args: Namespace) -> _Planned:
    guard, launcher = connection.open_guard(args), interpreter.launcher(args)
    chosen = Options(launcher, args.header, args.on_error, args.proxy, args.script, args.sql_header)
    plans = plan(guard, options.selector(args), chosen)
    wanted = [each for each in plans if each.operations]
    starts_python = any(each.starts_python for each in wanted)
    policy_paths = [each.policy_path for each in wanted if each.policy_path]
    interpreter.require_safe_paths(args, launcher.python if starts_python else None, policy_paths)
    return _Planned(guard.store, plans)


def _plans_of(planned: Mapping[Target, _Planned]) -> list[tuple[Target, Plan]]:
    return [(target, each) for target, (_, plans) in planned.items() for each in plans]


def _row(plan: Plan) -> list[object]:
    return [plan.job, plan.action, ", ".join(plan.policies), plan.on_error, " ".join(plan.notes)]


def _confirm(args: Namespace, jobs: int) -> None:
    if jobs <= 1 or args.yes:
        return
    # On Windows NUL is a terminal too, so both ends must be one.
    if args.json or not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise JobguardError(f"Nothing was attached. With nobody to ask, attaching {jobs:,} jobs needs --yes.")
    if input(f"Attach {jobs:,} jobs? [y/N] ").strip().lower() not in ("y", "yes"):
        raise JobguardError("Nothing was attached.")


def _carried_out(planned: _Planned) -> _Planned:
    store, plans = planned
    for timetable in timetables_of(plans):
        store.run([timetable])
    return _Planned(store, [_attached(store, each) for each in with_progress(plans, "Attaching")])


def _attached(store: Store, plan: Plan) -> Plan:
    try:
        if plan.operations:
            store.run(plan.operations)
    except UnreachableError:
        raise
    except JobguardError as error:
        return Plan(plan.job, "refuse", notes=(str(error),))
    return plan


def _print_script(plans: list[Plan]) -> None:
    detaching = [admin.detach(each.job, "rollback") for each in plans if each.action == "attach"]
    batches = [script.transaction([each]) for each in timetables_of(plans)]
    batches += [script.transaction(each.operations) for each in plans if each.operations]
    rollback = [script.statements(detaching)] if detaching else []
    if any(each.action == "update" and each.operations for each in plans):
        rollback.append("/* For a job that was attached already, run `jobguard attach` with its earlier options. */")
    print(script.as_script(batches, rollback), end="")
    for each in plans:
        if each.notes and each.action != "refuse":
            warn(f"'{each.job}': {' '.join(each.notes)}")
