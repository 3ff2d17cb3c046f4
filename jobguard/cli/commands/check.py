"""`jobguard check`."""

import io
import json
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stderr, redirect_stdout, suppress
from datetime import datetime

from jobguard.cli import connection, options
from jobguard.cli.deadline import deadline
from jobguard.cli.output import inert
from jobguard.model.errors import JobguardError
from jobguard.model.header import EXIT_SKIP
from jobguard.model.times import from_msdb
from jobguard.runtime.check import check

_QUERY_SECONDS, _GIVE_UP_SECONDS = 12, 27


_EXIT = {"run": 0, "skip": EXIT_SKIP, "error": 1}


def add_arguments(parser: ArgumentParser) -> None:
    options.add_one_job(parser)
    connection.add_policies(parser)
    parser.add_argument("--run-date", type=int, metavar="YYYYMMDD", help="Agent's STRTDT token (default: now)")
    parser.add_argument("--run-time", type=int, metavar="HHMMSS", help="Agent's STRTTM token")


def run(args: Namespace) -> int:
    start, chatter = _start(args), io.StringIO()
    with deadline(
        _GIVE_UP_SECONDS, f"The check gave up after {_GIVE_UP_SECONDS} seconds. Run `jobguard doctor`."
    ) as settled:
        # The verdict must be the first line, whatever a plugin prints.
        with redirect_stdout(chatter), redirect_stderr(chatter):
            guard = connection.open_guard(args, query_seconds=_QUERY_SECONDS)
            checked = check(guard, args.job, job_id=args.job_id, start=start)
        snapshot, decision, receipt = checked
        verdict = decision.verdict
        settled.append(_EXIT[verdict.action])
        notes = [*decision.warnings, *([f"Observed: {decision.state.observed}."] if decision.state.observed else [])]
        notes += [f"A change failed and will be tried again: {receipt.errors}"] if receipt.errors else []
        if not args.json:
            _say(inert(checked.headline))
        if receipt.waiting:
            from jobguard.runtime.notices import deliver

            try:
                notes += deliver(
                    guard.store, receipt.waiting, lambda _: guard.library_of(snapshot), snapshot.server.name
                )
            except JobguardError as error:
                notes.append(f"Notices wait for the sweep: {error}")
        if args.json:
            until = verdict.until and verdict.until.astimezone(snapshot.server.zone).isoformat()
            about = {"job": snapshot.job.name, "verdict": verdict.action, "policy": verdict.policy}
            _say(json.dumps(about | {"reason": verdict.reason, "until": until, "warnings": notes}))
        else:
            for line in (*notes, *chatter.getvalue()[:2000].splitlines()):
                _say(inert(line))
    return settled[0]


def _say(line: str) -> None:
    """The verdict is on record by now, so the exit code must be its own whether or not anybody is listening."""
    with suppress(OSError):
        print(line, flush=True)


def _start(args: Namespace) -> datetime | None:
    if args.run_date is None and args.run_time is None:
        return None
    try:
        return from_msdb(args.run_date, args.run_time)
    except (ValueError, TypeError, OverflowError):
        raise JobguardError(
            f"--run-date {args.run_date} --run-time {args.run_time} is not YYYYMMDD and HHMMSS."
        ) from None
