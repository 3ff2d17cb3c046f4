"""`jobguard explain`."""

from argparse import ArgumentParser, Namespace
from functools import partial

from jobguard.cli import connection, options
from jobguard.cli.output import inert, print_json
from jobguard.model.times import parse_moment, show
from jobguard.reports import explain
from jobguard.reports.status import in_force
from jobguard.runtime.lookup import as_adopted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB")
    read = options.read_with(partial(parse_moment, day_ends=False))
    parser.add_argument("--at", type=read, metavar="TIME", help="a date and time on the server's clock (default: now)")
    connection.add_policies(parser)


def run(args: Namespace) -> int:
    guard = connection.open_guard(args)
    (snapshot,) = as_adopted(guard.store, [guard.store.snapshot(args.job)])
    zone, it = snapshot.server.zone, explain.explain(guard, snapshot, args.at)
    if args.json:
        print_json(it, zone)
        return 0
    lines = [it.conclusion, *(f"Warning: {each}" for each in it.warnings), ""]
    for each in it.policies:
        does = "; ".join(each.effects) or each.verdict
        lines += [
            f"{each.name} ({each.kind}): {'would ' * (each.mode == 'observe' or bool(it.status.unguarded))}{does}",
            f"  from {each.source}",
        ]
        lines += [f"  {each.evidence}"] if each.evidence else []
    lines += [
        f"{name}: does not apply, since the job is protected and it does not give the job's name" for name in it.waived
    ]
    success = show(it.status.last_success, zone) if it.status.last_success else "none known"
    lines += [
        "" if it.policies else "No policy selects the job.",
        f"Last success: {success}." + " Its header is in T-SQL." * it.status.sql_header,
        *(each[0].upper() + each[1:] + "." for each in (*it.status.attention, *in_force(it.status, zone))),
        f"Next real run: {show(it.next_work, zone) if it.next_work else f'none planned; {it.no_next_work}'}.",
    ]
    print(*map(inert, lines), sep="\n")
    return 0
