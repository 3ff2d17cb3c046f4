"""`jobguard detach`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import controls, estate, options
from jobguard.store import admin
from jobguard.store.msdb import script


def add_arguments(parser: ArgumentParser) -> None:
    controls.add_arguments(parser)
    options.add_script(parser)


def run(args: Namespace) -> int:
    if not args.script:
        return controls.on_each_server(
            args, lambda server: controls.Control(server, "detach").carry_out(), lambda *_: "detached"
        )
    estate.Estate(args).refuse_a_script()
    subjects = controls.Control(args, "detach").subjects
    batches = [script.statements([admin.detach(each.snapshot.job.name, args.reason)]) for each in subjects]
    print(script.as_script(batches, ["Run `jobguard attach` on these jobs."]), end="")
    return 0
