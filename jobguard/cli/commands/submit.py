"""`jobguard submit`."""

import json
from argparse import ArgumentParser, Namespace
from typing import Any

from jobguard.cli import connection
from jobguard.cli.output import print_json
from jobguard.model.errors import JobguardError
from jobguard.store.queue import Queue


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("method", metavar="METHOD")
    parser.add_argument("--param", action="append", default=[], metavar="K=V", help="a parameter, as text")
    parser.add_argument("--params", default="{}", metavar="JSON", help="parameters of any type, as a JSON object")
    parser.add_argument("--key", help="submitting the same key again adds nothing")
    parser.add_argument("--start-now", action="store_true", help="start the job without waiting for its schedule")


def run(args: Namespace) -> int:
    parameters = _parameters(args)
    queue = Queue(connection.open_backend(args))
    request_id = queue.submit(args.method, parameters, args.key)
    if args.json:
        print_json({"id": request_id})
    else:
        print(request_id)
    if args.start_now:
        queue.wake(args.method, start_now=True)
    return 0


def _parameters(args: Namespace) -> dict[str, Any]:
    try:
        parameters = json.loads(args.params)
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
