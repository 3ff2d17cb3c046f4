"""`jobguard requests`."""

from argparse import ArgumentParser, Namespace
from typing import get_args

from jobguard.cli import connection, options
from jobguard.cli.output import inert, json_line, plain, print_table
from jobguard.model.errors import JobguardError
from jobguard.store.queue import Queue
from jobguard.store.requests import Request, Status
from jobguard.store.store import Store


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--id", type=int, help="one request, with its whole output")
    parser.add_argument("--job", metavar="NAME")
    parser.add_argument("--method", metavar="NAME")
    parser.add_argument("--status", type=str.lower, choices=get_args(Status))
    parser.add_argument(
        "--limit", type=options.positive, metavar="N", help="the newest N (default: 100, or all with --json)"
    )


def run(args: Namespace) -> int:
    backend = connection.open_backend(args)
    job_id = Store(backend).snapshot(args.job).job.job_id if args.job else None
    limit = args.limit or (2**31 - 1 if args.json else 100)
    found = Queue(backend).requests(limit, request_id=args.id, job_id=job_id, method=args.method, status=args.status)
    if args.json:
        print(json_line(plain(found)))
        return 0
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
                _latest_news(r),
            ]
            for r in found
        ),
    )
    if args.id is not None and not found:
        raise JobguardError(f"There is no request {args.id} that you may see.")
    if args.id and found:
        print(
            f"\nParameters: {json_line(found[0].parameters)}",
            *([f"Result: {json_line(found[0].result)}"] if found[0].result is not None else []),
            *map(inert, (found[0].output or "").splitlines()),
            sep="\n",
        )
    elif len(found) == limit:
        print(f"These are the newest {limit:,}. --limit shows more.")
    return 0


def _latest_news(request: Request) -> str:
    notes = [f"priority {request.priority}"] if request.priority and request.status == "pending" else []
    if request.status == "pending" and request.not_before:
        notes.append(f"not before {request.not_before:%Y-%m-%d %H:%M:%S} UTC")
    said = request.progress if request.status == "running" else request.output
    return "; ".join(filter(None, [*notes, (said or "")[-80:]]))
