"""`explain`, `status`, `history`, `report` and `replay`."""

from argparse import ArgumentParser, Namespace
from datetime import timedelta, tzinfo
from functools import partial
from pathlib import Path

from jobguard.cli import connection, values
from jobguard.cli.output import inert, print_json, print_table, warn
from jobguard.cli.page import page, remarks
from jobguard.config.selector import chosen
from jobguard.guard import explain as explaining
from jobguard.guard import replay as replaying
from jobguard.guard import status as standing
from jobguard.guard.timeline import timeline
from jobguard.model.decision import NO_OBJECTION
from jobguard.model.durations import parse_duration
from jobguard.model.errors import JobguardError, describe
from jobguard.model.text import count
from jobguard.model.times import parse_moment, show
from jobguard.store.store import Store

_SKIPS_SHOWN = 20


def explain_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB")
    read = values.read_with(partial(parse_moment, day_ends=False))
    parser.add_argument("--at", type=read, metavar="TIME", help="a date and time on the server's clock (default: now)")
    connection.add_policies(parser)


def explain(args: Namespace) -> None:
    guard = connection.open_guard(args)
    snapshot = guard.store.snapshot(args.job)
    zone, it = snapshot.server.zone, explaining.explain(guard, snapshot, args.at)
    if args.json:
        print_json(it, zone)
        return
    lines = [f"{it.job}, starting at {show(it.at, zone)}", it.headline, ""]
    for each in it.policies:
        does = "; ".join(each.effects) or each.verdict
        lines += [f"{each.name} ({each.kind}): {'would ' * (each.mode == 'observe')}{does}", f"  from {each.source}"]
        lines += [f"  {each.evidence}"] if each.evidence else []
    success = show(it.status.last_success, zone) if it.status.last_success else "none known"
    lines += [
        "" if it.policies else "No policy selects the job.",
        f"Streak: {it.status.streak}. Last success: {success}.",
        *(each[0].upper() + each[1:] + "." for each in remarks(it.status, zone)),
        f"Next work: {show(it.next_work, zone) if it.next_work else f'none planned; {it.no_next_work}'}.",
        *(f"Warning: {each}" for each in it.warnings),
    ]
    print(*map(inert, lines), sep="\n")


def status_arguments(parser: ArgumentParser) -> None:
    values.add_selection(parser)


def status(args: Namespace) -> int:
    server, snapshots = Store(connection.open_backend(args)).snapshots()
    selector = values.selector(args)
    snapshots = chosen(snapshots, selector, "attached job") if selector else snapshots
    statuses = []
    for each in snapshots:
        try:
            statuses.append(standing.status_of(each))
        except Exception as error:  # One broken job must not hide the rest.
            warn(f"{each.job.name}: {describe(error)}")
    if args.json:
        print_json(statuses, server.zone)
    else:
        rows = (
            [s.job, s.streak, s.last_success, s.open_requests, "; ".join(remarks(s, server.zone))] for s in statuses
        )
        print_table(["Job", "Streak", "Last success", "Queue", "In force"], rows, server.zone)
    return 0 if len(statuses) == len(snapshots) else 1


def history_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("job", nargs="?", metavar="JOB", help="default: every attached job")
    parser.add_argument(
        "--limit", type=values.positive, default=50, metavar="N", help="the newest N runs (default: 50)"
    )
    parser.add_argument("--actions", action="store_true", help="list what people did instead: who, what and why")


def history(args: Namespace) -> None:
    store = Store(connection.open_backend(args))
    one = store.snapshot(args.job) if args.job else None
    server, snapshots = (one.server, [one]) if one else store.snapshots()
    runs, actions = standing.history(store, snapshots, args.limit)
    if args.json:
        print_json(actions if args.actions else runs, server.zone)
    elif args.actions:
        rows = ([each.start, each.job, each.result, each.end, each.by, each.reason] for each in actions)
        print_table(["When", "Job", "Action", "Until", "By", "Why"], rows, server.zone)
    else:
        rows = ([each.start, each.job, each.result, each.end, each.policy, _why(each)] for each in runs)
        print_table(["Start", "Job", "Result", "End", "Policy", "Why"], rows, server.zone)


def _why(run: standing.Entry) -> str:
    return "; ".join(filter(None, [None if run.reason == NO_OBJECTION else run.reason, run.observed]))


def report_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--output", "-o", default="jobguard-report.html", metavar="FILE", help="default: %(default)s")
    last = values.read_with(parse_duration)
    parser.add_argument("--last", type=last, default=timedelta(7), metavar="DURATION", help="the period (default: 7d)")
    connection.add_policies(parser)


def report(args: Namespace) -> None:
    figures = timeline(connection.open_guard(args), args.last)
    try:
        Path(args.output).write_text(page(figures), encoding="utf-8")
    except OSError as error:
        raise JobguardError(f"{args.output} cannot be written ({error.strerror}).") from None
    if args.json:
        runs = [
            {"job": lane.status.job} | {name: each.total() for name, each in lane.runs.items()}
            for lane in figures.lanes
        ]
        print_json({"file": args.output, "jobs": runs})
    else:
        print(f"Wrote {args.output}, with {count(len(figures.lanes), 'job')}.")


def replay_arguments(parser: ArgumentParser) -> None:
    connection.add_policies(parser, "the tables' rows")
    parser.add_argument("--all-runs", action="store_true", help=f"list every skipped run, not the last {_SKIPS_SHOWN}")


def replay(args: Namespace) -> None:
    server, result = replaying.replay(connection.open_guard(args))
    if args.json:
        print_json(result, server.zone)
    else:
        _print_replay(result, server.zone, None if args.all_runs else _SKIPS_SHOWN)


def _print_replay(result: replaying.Replay, zone: tzinfo, most: int | None) -> None:
    print(
        f"History goes back to {show(result.history_from, zone)}.\n"
        if result.history_from
        else "There is no history.\n"
    )
    print_table(
        ["Job", "History from", "Runs", "Skipped", "Alerts saved", "Disabled", "Deleted"],
        (
            [j.job, j.history_from, j.runs, len(j.skipped), j.alerts_saved, j.disabled_at, j.deleted_at]
            for j in result.jobs
        ),
        zone,
    )
    if skips := sorted((each.start, job.job, each.result, each.policy) for job in result.jobs for each in job.skipped):
        shown = skips[-most:] if most else skips
        print(f"\nRuns that would not have happened ({len(shown):,} of {len(skips):,}):")
        print_table(["Start", "Job", "Really", "Policy"], shown, zone)
    if result.not_replayed:
        print(inert(f"Not replayed, as history does not keep the facts they need: {', '.join(result.not_replayed)}."))
