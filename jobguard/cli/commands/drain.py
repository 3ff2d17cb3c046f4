"""`jobguard drain`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import connection, options
from jobguard.cli.output import inert, print_json, warn
from jobguard.model.durations import parse_duration
from jobguard.ondemand.drain import LEASE_SECONDS, Drain
from jobguard.ondemand.workers import Workers

_FAILURES_SHOWN = 20


def add_arguments(parser: ArgumentParser) -> None:
    options.add_one_job(parser)
    connection.add_policies(parser)
    lease = "how long a killed drain's requests stay claimed"
    parser.add_argument(
        "--lease", type=options.read_with(parse_duration), metavar="DURATION", help=f"{lease} (default: 1m)"
    )


def run(args: Namespace) -> int:
    lease = max(1, round(args.lease.total_seconds())) if args.lease else LEASE_SECONDS
    guard = connection.open_guard(args, query_seconds=30)
    snapshot = guard.attached(args.job, args.job_id)
    if args.job_id:
        guard.distrust_step(snapshot)
    drained = Workers(Drain(guard, snapshot, lease), guard.store.backend).run()
    failed = [each for each in drained.ended if each.status == "failed"]
    if args.json:
        print_json(drained)
    else:
        totals = f"{drained.done:,} done, {len(failed):,} failed, {sum(drained.left.values()):,} still open"
        print(inert(f"Drained: {totals}." + (f" Stopped: {drained.stopped}." if drained.stopped else "")), flush=True)
    for fault in drained.faults:
        warn(fault)
    for each in failed[:_FAILURES_SHOWN]:
        warn(f"Request {each.request_id} ({each.method}) failed: {(each.output or '')[-300:]}")
    return 0 if drained.ok else 1
