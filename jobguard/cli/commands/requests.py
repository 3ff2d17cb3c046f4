"""`jobguard requests`."""

import json
from argparse import ArgumentParser, Namespace

from jobguard.cli import connection, options
from jobguard.cli.output import inert, print_json, print_table
from jobguard.model.errors import JobguardError
from jobguard.store.queue import Queue
from jobguard.store.store import Store


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--id", type=int, help="one request, with its whole output")
    parser.add_argument("--job", metavar="NAME")
    parser.add_argument("--method", metavar="NAME")
    parser.add_argument("--status", type=str.lower, choices=("pending", "running", "done", "failed"))
    parser.add_argument(
        "--limit", type=options.positive, metavar="N", help="the newest N (default: 100, or all with --json)"
    )


def run(args: Namespace) -> int:
    backend = connection.open_backend(args)
    job_id = Store(backend).snapshot(args.job).job.job_id if args.job else None
    limit = args.limit or (2**31 - 1 if args.json else 100)
    found = Queue(backend).requests(limit, request_id=args.id, job_id=job_id, method=args.method, status=args.status)
    if args.json:
        print_json(found)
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
    return 0
