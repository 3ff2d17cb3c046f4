"""`jobguard retry`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import connection
from jobguard.cli.output import print_json, warn
from jobguard.model.errors import JobguardError
from jobguard.model.text import count
from jobguard.store.queue import Queue


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", type=int, metavar="ID")
    parser.add_argument("--method", metavar="NAME", help="every failed request of this method")


def run(args: Namespace) -> int:
    if not args.ids and not args.method:
        raise JobguardError("Give the ids of the requests, or --method.")
    queue = Queue(connection.open_backend(args))
    failed = queue.requests(2**31 - 1, method=args.method, status="failed") if args.method else []
    if args.method and not failed:
        warn(f"No failed request has the method '{args.method}'.")
    wanted, retried = list(dict.fromkeys([*args.ids, *(each.id for each in failed)])), []
    for request_id in wanted:
        try:
            queue.retry(request_id)
            retried.append(request_id)
        except JobguardError as error:
            warn(str(error))
    if args.json:
        print_json({"retried": retried})
    else:
        print(f"{count(len(retried), 'request')} pending again.")
    return 0 if retried == wanted else 1
