"""`jobguard run-once`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import controls
from jobguard.runtime.control import act


def add_arguments(parser: ArgumentParser) -> None:
    controls.add_arguments(parser)


def run(args: Namespace) -> int:
    store, _, jobs = controls.selected_jobs(args, "run_once")
    return controls.report(args, [act(store, job, "run_once", args.reason) for job in jobs], "the next start will run")
