"""`jobguard submit`."""

import json
from argparse import ArgumentParser, Namespace
from functools import partial
from typing import Any

from jobguard.cli import connection, options
from jobguard.cli.output import print_json
from jobguard.model.durations import parse_duration
from jobguard.model.errors import JobguardError
from jobguard.model.numbers import Exact
from jobguard.model.times import parse_moment
from jobguard.store.queue import Queue
from jobguard.store.requests import Timing


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("method", metavar="METHOD")
    parser.add_argument("--param", action="append", default=[], metavar="K=V", help="a parameter, as text")
    parser.add_argument("--params", default="{}", metavar="JSON", help="parameters of any type, as a JSON object")
    parser.add_argument("--key", help="submitting the same key again adds nothing")
    parser.add_argument("--coalesce", metavar="NAME", help="add nothing while your request of this name is pending")
    moment = options.read_with(partial(parse_moment, day_ends=False))
    parser.add_argument("--at", type=moment, metavar="TIME", help="not before this date and time on the server's clock")
    parser.add_argument(
        "--delay", type=options.read_with(parse_duration), metavar="DURATION", help="not before so long"
    )
    parser.add_argument("--priority", type=int, default=0, metavar="N", help="higher runs first (default: 0)")
    parser.add_argument("--start-now", action="store_true", help="start the job without waiting for its schedule")


def run(args: Namespace) -> int:
    parameters = _parameters(args)
    queue = Queue(connection.open_backend(args))
    request_id = queue.submit(
        args.method, parameters, args.key, Timing(args.at, args.delay, args.priority), args.coalesce
    )
    if args.json:
        print_json({"id": request_id, "is_new": request_id.is_new})
    else:
        print(request_id)
    if args.start_now:
        queue.wake(args.method, start_now=True)
    return 0


def _parameters(args: Namespace) -> dict[str, Any]:
    try:
        parameters = json.loads(args.params, parse_float=Exact.read)
    except (ValueError, RecursionError) as error:
        raise JobguardError(f"--params is not a JSON object: {str(error).partition('; use sys.')[0]}.") from None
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
