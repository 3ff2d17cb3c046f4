"""`jobguard cancel`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import connection
from jobguard.cli.output import print_json, warn
from jobguard.model.errors import JobguardError, UnreachableError
from jobguard.store.requests import Requests


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("ids", nargs="+", type=int, metavar="ID")


def run(args: Namespace) -> int:
    requests, statuses = Requests(connection.open_backend(args)), {}
    for request_id in args.ids:
        try:
            requests.cancel(request_id)
            statuses[request_id] = requests.request(request_id).status
        except UnreachableError:
            raise
        except JobguardError as error:
            warn(str(error))
    if args.json:
        print_json([{"id": request_id, "status": status} for request_id, status in statuses.items()])
    else:
        for request_id, status in statuses.items():
            print(f"Request {request_id} is {'being stopped' if status == 'running' else status}.")
    return 0 if statuses.keys() == set(args.ids) else 1
