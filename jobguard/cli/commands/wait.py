"""`jobguard wait`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import connection, options
from jobguard.cli.output import json_line, plain, warn
from jobguard.model.durations import parse_duration
from jobguard.store.requests import Requests, wait_for


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "It prints the request's result, and exits 0 only if the request is done."
    parser.add_argument("id", type=int, metavar="ID")
    parser.add_argument(
        "--timeout", type=options.read_with(parse_duration), metavar="DURATION", help="default: as long as it takes"
    )


def run(args: Namespace) -> int:
    requests = Requests(connection.open_backend(args))
    request = wait_for(lambda: requests.request(args.id), args.timeout)
    if args.json:
        print(json_line(plain(request)))
    elif request.result is not None:
        print(json_line(request.result))
    if request.status != "done":
        warn(f"Request {request.id} ended as {request.status}. {(request.output or '')[-300:]}".rstrip())
    return 0 if request.status == "done" else 1
