"""`jobguard sweep`."""

import json
import signal
import sys
import threading
import time
from argparse import ArgumentParser, Namespace
from contextlib import AbstractContextManager, closing, suppress
from datetime import datetime, timedelta
from functools import partial

from jobguard.cli import connection, options
from jobguard.cli.deadline import deadline
from jobguard.cli.output import inert, print_json, warn
from jobguard.model.durations import format_duration, parse_duration
from jobguard.model.errors import JobguardError
from jobguard.model.text import count
from jobguard.sweep.run import Swept
from jobguard.sweep.sweeper import Sweeper

_LONGEST, _SHORTEST_INTERVAL = timedelta(days=1), timedelta(seconds=1)
_GRACE_SECONDS, _SECONDS_TO_STOP = 5, 20


def add_arguments(parser: ArgumentParser) -> None:
    connection.add_policies(parser)
    duration = options.read_with(parse_duration)
    parser.add_argument("--every", type=duration, metavar="DURATION", help="keep running, and sweep so often")
    parser.add_argument(
        "--deadline",
        type=duration,
        default=timedelta(minutes=5),
        metavar="DURATION",
        help="give up on a server's sweep after so long (default: 5m)",
    )


def run(args: Namespace) -> int:
    if args.deadline > _LONGEST:
        raise JobguardError("--deadline is at most a day.")
    if args.every is not None and not _SHORTEST_INTERVAL <= args.every <= _LONGEST:
        raise JobguardError("--every is at least a second and at most a day.")
    sweepers = [
        Sweeper(
            f"connection {number}" if way == "connection" else value,  # A connection string may hold a password.
            partial(connection.open_backend, args, (way, value), query_seconds=60),
            args.policies,
            args.deadline,
        )
        for number, (way, value) in enumerate(connection.targets(args), 1)
    ]
    return _keep_sweeping(sweepers, args) if args.every else _sweep_once(sweepers, args)


def _sweep_once(sweepers: list[Sweeper], args: Namespace) -> int:
    results = []
    for sweeper in sweepers:
        with _watchdog(args.deadline), closing(sweeper):
            results.append(sweeper.once())
        if not args.json:
            _print(results[-1])
    if args.json:
        print_json(results)
    return 1 if any(each.faults for each in results) else 0


def _keep_sweeping(sweepers: list[Sweeper], args: Namespace) -> int:
    """Each server has a thread, so none waits for another. Ctrl+C or SIGTERM lets the sweeps in hand finish."""
    stop, printing = threading.Event(), threading.Lock()
    threads = [
        threading.Thread(
            target=each.repeat, args=(args.every, stop, _ServiceLog(printing, args.json).note), daemon=True
        )
        for each in sweepers
    ]
    if hasattr(signal, "SIGBREAK"):
        signal.signal(signal.SIGBREAK, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        for thread in threads:
            thread.start()
        while all(thread.is_alive() for thread in threads):
            with _watchdog(args.deadline):
                time.sleep(1)
        raise JobguardError("A server is no longer being swept, so the service has stopped.")
    stop.set()
    ends = time.monotonic() + _SECONDS_TO_STOP
    for thread in filter(threading.Thread.is_alive, threads):
        thread.join(max(0, ends - time.monotonic()))
    return 0


class _ServiceLog:
    """Prints a server's first sweep, and then only those that do something or whose faults have changed."""

    def __init__(self, printing: threading.Lock, as_json: bool) -> None:
        self._printing, self._as_json = printing, as_json
        self._faults: list[str] | None = None

    def note(self, swept: Swept) -> None:
        if swept.done or swept.faults != self._faults:
            now = datetime.now().astimezone().replace(microsecond=0)
            # Sweeping matters more than a log that cannot be written.
            with self._printing, suppress(OSError):
                if self._as_json:
                    print(json.dumps({"at": now.isoformat(), **swept._asdict()}))
                else:
                    _print(swept, f"{now:%Y-%m-%d %H:%M:%S} ")
                sys.stdout.flush()
        self._faults = swept.faults


def _watchdog(longest: timedelta) -> AbstractContextManager[object]:
    """For a plugin that hangs the whole interpreter."""
    return deadline(longest.total_seconds() + _GRACE_SECONDS, f"The sweep gave up after {format_duration(longest)}.")


def _print(swept: Swept, prefix: str = "") -> None:
    totals = f"{count(len(swept.done), 'action')}, {count(len(swept.faults), 'fault')}"
    print(f"{prefix}Swept {count(swept.jobs, 'job')} on {swept.server}: {totals}.", flush=True)
    for fault in swept.faults:
        warn(f"{swept.server}: {fault}")
    for job, what in swept.done:
        print(inert(f"  {job}: {what}"))
