"""`jobguard replay`."""

from argparse import ArgumentParser, Namespace
from datetime import tzinfo

from jobguard.cli import connection
from jobguard.cli.output import inert, print_json, print_table
from jobguard.model.times import show
from jobguard.reports import replay

_SKIPS_SHOWN = 20


def add_arguments(parser: ArgumentParser) -> None:
    connection.add_policies(parser, "the server's")
    parser.add_argument("--all-runs", action="store_true", help=f"list every skipped run, not the last {_SKIPS_SHOWN}")


def run(args: Namespace) -> int:
    server, result = replay.replay(connection.open_guard(args))
    if args.json:
        print_json(result, server.zone)
    else:
        _print_replay(result, server.zone, None if args.all_runs else _SKIPS_SHOWN)
    return 0


def _print_replay(result: replay.Replay, zone: tzinfo, most: int | None) -> None:
    print(
        f"History goes back to {show(result.history_from, zone)}.\n"
        if result.history_from
        else "There is no history.\n"
    )
    headings = ["Job", "History from", "Runs", "Skipped", "Stopped", "Alerts saved", "Disabled", "Deleted", "Notices"]
    print_table(headings, map(_row, result.jobs), zone)
    skips = [
        (each.start, job.job, each.result, each.policy, each.made_up) for job in result.jobs for each in job.skipped
    ]
    if skips:
        shown = sorted(skips, key=lambda each: each[:2])[-(most or len(skips)) :]
        print(f"\nRuns that would have been skipped ({len(shown):,} of {len(skips):,}):")
        print_table(["Start", "Job", "Really", "Policy", "Made up"], shown, zone)
    if result.not_replayed:
        print(inert(f"Not replayed, as history does not keep the facts they need: {', '.join(result.not_replayed)}."))


def _row(job: replay.JobReplay) -> list[object]:
    notices = ", ".join(f"{number:,} {kind}" for kind, number in job.notices.items())
    counts = [job.runs, len(job.skipped), len(job.stopped), job.alerts_saved]
    return [job.job, job.history_from, *counts, job.disabled_at, job.deleted_at, notices]
