"""`jobguard detach`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import controls, options
from jobguard.runtime.control import act
from jobguard.store import admin
from jobguard.store.msdb import script


def add_arguments(parser: ArgumentParser) -> None:
    controls.add_arguments(parser)
    options.add_script(parser)


def run(args: Namespace) -> int:
    store, _, jobs = controls.selected_jobs(args, "detach")
    if args.script:
        batches = [script.statements([admin.detach(each.job.name, args.reason)]) for each in jobs]
        print(script.as_script(batches, ["Run `jobguard attach` on these jobs."]), end="")
        return 0
    return controls.report(args, [act(store, job, "detach", args.reason) for job in jobs], "detached")
