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
from queue import SimpleQueue

from jobguard.cli import connection, estate, options
from jobguard.cli.deadline import deadline
from jobguard.cli.output import inert, print_json, warn, without_passwords
from jobguard.cli.targets import narrowed
from jobguard.model.durations import format_duration, parse_duration
from jobguard.model.errors import JobguardError
from jobguard.model.text import count
from jobguard.sweep.run import Swept
from jobguard.sweep.sweeper import Sweeper

_LONGEST, _SHORTEST_INTERVAL = timedelta(days=1), timedelta(seconds=1)
_GRACE_SECONDS, _SECONDS_TO_STOP = 5, 20
_HIGHEST_PORT = 65535


def add_arguments(parser: ArgumentParser) -> None:
    connection.add_policies(parser)
    duration = options.read_with(parse_duration)
    parser.add_argument("--every", type=duration, metavar="DURATION", help="keep running, and sweep so often")
    parser.add_argument(
        "--metrics-port", type=options.positive, metavar="PORT", help="with --every, serve metrics for Prometheus"
    )
    parser.add_argument(
        "--metrics-address", default="127.0.0.1", metavar="ADDRESS", help="where to serve them (default: %(default)s)"
    )
    estate.add_arguments(parser, patience="5m")


def run(args: Namespace) -> int:
    if args.every is not None and not _SHORTEST_INTERVAL <= args.every <= _LONGEST:
        raise JobguardError("--every is at least a second and at most a day.")
    if args.metrics_port and not args.every:
        raise JobguardError("--metrics-port needs --every. To print metrics once, run `jobguard metrics`.")
    sweepers = [
        Sweeper(
            each.name,
            partial(connection.open_backend, narrowed(args, each), query_seconds=60),
            args.policies,
            args.deadline,
            surveys=bool(args.metrics_port),
        )
        for each in estate.Estate(args).targets
    ]
    if args.metrics_port:
        _serve_metrics(sweepers, args.metrics_address, args.metrics_port)
    return _keep_sweeping(sweepers, args) if args.every else _sweep_once(sweepers, args)


def _serve_metrics(sweepers: list[Sweeper], address: str, port: int) -> None:
    from prometheus_client import start_http_server

    from jobguard.reports.metrics import registry_of

    registry = registry_of(lambda: {each.name: each.survey for each in sweepers})
    if port > _HIGHEST_PORT:
        raise JobguardError(f"--metrics-port is at most {_HIGHEST_PORT}.")
    try:
        start_http_server(port, address, registry)
    except OSError as error:
        raise JobguardError(f"Metrics cannot be served on {address}, port {port} ({error.strerror}).") from None


def _sweep_once(sweepers: list[Sweeper], args: Namespace) -> int:
    ended: SimpleQueue[tuple[Sweeper, Swept]] = SimpleQueue()

    def sweep(sweeper: Sweeper) -> None:
        with closing(sweeper):
            swept = _without_passwords(sweeper.once())
        ended.put((sweeper, swept))

    results: dict[Sweeper, Swept] = {}
    with _watchdog(args.deadline):
        for each in sweepers:
            threading.Thread(target=sweep, args=(each,), daemon=True).start()
        for _ in sweepers:
            sweeper, results[sweeper] = ended.get()
            if not args.json:
                _print(results[sweeper])
    if args.json:
        print_json([results[each] for each in sweepers])
    return 1 if any(each.faults for each in results.values()) else 0


def _without_passwords(swept: Swept) -> Swept:
    return swept._replace(faults=[without_passwords(each) for each in swept.faults])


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
                    print(json.dumps({"at": now.isoformat(), **_without_passwords(swept)._asdict()}))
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
