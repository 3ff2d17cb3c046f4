"""`submit`, `drain`, `requests` and `retry`."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from jobguard.cli import connection, values
from jobguard.cli.output import inert, print_json, print_table, warn
from jobguard.model.durations import parse_duration
from jobguard.model.errors import JobguardError
from jobguard.model.text import count
from jobguard.ondemand.drain import LEASE_SECONDS, Drain
from jobguard.ondemand.workers import Workers
from jobguard.store.queue import Queue
from jobguard.store.store import Store

_FAILURES_SHOWN = 20


def submit_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("method", metavar="METHOD")
    parser.add_argument("--param", action="append", default=[], metavar="K=V", help="a parameter, as text")
    parser.add_argument("--params", default="{}", metavar="JSON", help="parameters of any type, as a JSON object")
    parser.add_argument("--key", help="submitting the same key again adds nothing")
    parser.add_argument("--start-now", action="store_true", help="start the job without waiting for its schedule")


def submit(args: Namespace) -> None:
    parameters = _parameters(args)
    queue = Queue(connection.open_backend(args))
    request_id = queue.submit(args.method, parameters, args.key)
    print_json({"id": request_id}) if args.json else print(request_id)
    if args.start_now:
        queue.wake(args.method, start_now=True)


def _parameters(args: Namespace) -> dict[str, Any]:
    try:
        parameters = json.loads(args.params)
    except (ValueError, RecursionError) as error:
        raise JobguardError(f"--params is not a JSON object: {error}.") from None
    if not isinstance(parameters, dict):
        raise JobguardError("--params is not a JSON object.")
    for pair in args.param:
        name, equals, value = pair.partition("=")
        if not name or not equals:
            raise JobguardError(f"--param {pair!r:.100} is not NAME=VALUE.")
        if name in parameters:
            raise JobguardError(f"The parameter '{name}' is given twice.")
        parameters[name] = value
    return parameters


def drain_arguments(parser: ArgumentParser) -> None:
    values.add_one_job(parser)
    connection.add_policies(parser)
    lease = "how long a killed drain's requests stay claimed"
    parser.add_argument(
        "--lease", type=values.read_with(parse_duration), metavar="DURATION", help=f"{lease} (default: 1m)"
    )


def drain(args: Namespace) -> int:
    lease = max(1, round(args.lease.total_seconds())) if args.lease else LEASE_SECONDS
    guard = connection.open_guard(args, query_seconds=30)
    drained = Workers(Drain(guard, guard.attached(args.job, args.job_id), lease), guard.store.backend).run()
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


def requests_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--id", type=int, help="one request, with its whole output")
    parser.add_argument("--job", metavar="NAME")
    parser.add_argument("--method", metavar="NAME")
    parser.add_argument("--status", type=str.lower, choices=("pending", "running", "done", "failed"))
    parser.add_argument(
        "--limit", type=values.positive, metavar="N", help="the newest N (default: 100, or all with --json)"
    )


def requests(args: Namespace) -> None:
    backend = connection.open_backend(args)
    job_id = Store(backend).snapshot(args.job).job.job_id if args.job else None
    limit = args.limit or (2**31 - 1 if args.json else 100)
    found = Queue(backend).requests(limit, request_id=args.id, job_id=job_id, method=args.method, status=args.status)
    if args.json:
        print_json(found)
        return
    print_table(
        ["Id", "Method", "Status", "Attempts", "Submitted (UTC)", "By", "Finished (UTC)", "Output"],
        (
            [
                r.id,
                r.method,
                r.status,
                r.attempts,
                r.submitted_at,
                r.submitted_by,
                r.finished_at,
                (r.output or "")[-80:],
            ]
            for r in found
        ),
    )
    if args.id is not None and not found:
        raise JobguardError(f"There is no request {args.id} that you may see.")
    if args.id and found:
        print(
            f"\nParameters: {json.dumps(found[0].parameters)}",
            *map(inert, (found[0].output or "").splitlines()),
            sep="\n",
        )
    elif len(found) == limit:
        print(f"These are the newest {limit:,}. --limit shows more.")


def retry_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", type=int, metavar="ID")
    parser.add_argument("--method", metavar="NAME", help="every failed request of this method")


def retry(args: Namespace) -> int:
    if not args.ids and not args.method:
        raise JobguardError("Give the ids of the requests, or --method.")
    queue = Queue(connection.open_backend(args))
    failed = queue.requests(2**31 - 1, method=args.method, status="failed") if args.method else []
    wanted, retried = list(dict.fromkeys([*args.ids, *(each.id for each in failed)])), []
    for request_id in wanted:
        try:
            queue.retry(request_id)
            retried.append(request_id)
        except JobguardError as error:
            warn(str(error))
    print_json({"retried": retried}) if args.json else print(f"{count(len(retried), 'request')} pending again.")
    return 0 if retried == wanted else 1
