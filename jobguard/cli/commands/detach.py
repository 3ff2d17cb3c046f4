"""`jobguard detach`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import controls, options
from jobguard.store import admin
from jobguard.store.msdb import script


def add_arguments(parser: ArgumentParser) -> None:
    controls.add_arguments(parser)
    options.add_script(parser)


def run(args: Namespace) -> int:
    control = controls.Control(args, "detach")
    if args.script:
        batches = [script.statements([admin.detach(each.snapshot.job.name, args.reason)]) for each in control.subjects]
        print(script.as_script(batches, ["Run `jobguard attach` on these jobs."]), end="")
        return 0
    return control.report(control.carry_out(), lambda _: "detached")
