"""`sweep`, `pause`, `resume`, `run-once`, `detach` and `undelete`."""

from argparse import ArgumentParser, Namespace
from functools import partial

from jobguard.cli import connection, values
from jobguard.cli.installing import add_script
from jobguard.cli.output import inert, print_json, warn
from jobguard.guard import control
from jobguard.guard import sweep as sweeping
from jobguard.guard.undelete import plan_undelete
from jobguard.model.durations import parse_duration
from jobguard.model.errors import JobguardError
from jobguard.model.text import count
from jobguard.model.times import instant, parse_moment, show
from jobguard.store.backend import Call
from jobguard.store.msdb import script
from jobguard.store.store import Action, Store


def sweep_arguments(parser: ArgumentParser) -> None:
    connection.add_policies(parser, "for each job, where they were at attach")


def sweep(args: Namespace) -> int:
    results = []
    for number, (way, value) in enumerate(connection.targets(args), 1):
        try:
            guard = connection.open_guard(args, (way, value), query_seconds=60)
            result = sweeping.sweep(guard)
            guard.store.backend.close()
        except JobguardError as error:
            # A connection string may hold a password.
            result = sweeping.Swept(f"connection {number}" if way == "connection" else value, 0, [], [str(error)])
        results.append(result)
        if not args.json:
            totals = f"{count(len(result.done), 'action')}, {count(len(result.faults), 'fault')}"
            print(f"Swept {count(result.jobs, 'job')} on {result.server}: {totals}.", flush=True)
            for fault in result.faults:
                warn(f"{result.server}: {fault}")
            for job, what in result.done:
                print(inert(f"  {job}: {what}"))
    if args.json:
        print_json(results)
    return 1 if any(each.faults for each in results) else 0


def resume_arguments(parser: ArgumentParser, reason_required: bool = False) -> None:
    values.add_selection(parser)
    parser.add_argument("--reason", required=reason_required, help="why; it is recorded with your login")


run_once_arguments = resume_arguments


def pause_arguments(parser: ArgumentParser) -> None:
    resume_arguments(parser, reason_required=True)
    end = parser.add_mutually_exclusive_group(required=True)
    end.add_argument("--for", dest="length", type=values.read_with(parse_duration), metavar="DURATION")
    end.add_argument(
        "--until", type=values.read_with(parse_moment), metavar="TIME", help="a date and time on the server's clock"
    )


def detach_arguments(parser: ArgumentParser) -> None:
    resume_arguments(parser)
    add_script(parser)


def _act(action: Action, done: str, args: Namespace) -> int:
    selector = values.selector(args)
    if selector is None:
        raise JobguardError("Name the jobs, with wildcards if you like ('*' is all of them), or give --category.")
    store = Store(connection.open_backend(args))
    server, snapshots = control.subjects(store, selector, action)
    until = None
    if action == "pause":
        until = instant(args.until, server.zone) if args.until else server.now + args.length
        done = f"{done} until {show(until, server.zone)}"
    if getattr(args, "script", False):
        calls = [Call("jobguard.detach", {"job_name": each.job.name, "reason": args.reason}) for each in snapshots]
        print(
            script.as_script([script.statements([call]) for call in calls], ["Run `jobguard attach` on these jobs."]),
            end="",
        )
        return 0
    outcomes = [control.act(store, each, action, args.reason, until) for each in snapshots]
    if args.json:
        print_json(outcomes)
    for each in outcomes:
        if each.done and not args.json:
            print(inert(f"{each.job}: {done}."))
        if each.note:
            warn(each.note)
    if not outcomes and not args.json:
        print("None of those jobs is attached.")
    return 0 if all(each.done for each in outcomes) else 1


pause = partial(_act, "pause", "paused")
resume = partial(_act, "resume", "resumed")
run_once = partial(_act, "run_once", "the next start will run")
detach = partial(_act, "detach", "detached")


def undelete_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB")
    parser.add_argument("--as", dest="new_name", metavar="NAME", help="restore it under another name")
    parser.add_argument("--reason", help="why; it is recorded with your login")
    add_script(parser)


def undelete(args: Namespace) -> None:
    store = Store(connection.open_backend(args))
    name, calls, notes = plan_undelete(store, args.job, args.new_name, args.reason)
    if args.script:
        rollback = script.statements([Call("dbo.sp_delete_job", {"job_name": name})])
        print(script.as_script([script.transaction(calls)], [rollback]), end="")
        return
    store.backend.run(calls)
    if args.json:
        print_json({"job": name, "notes": notes})
    else:
        print(inert(f"Restored '{name}', disabled and not attached."), *map(inert, notes), sep="\n")
