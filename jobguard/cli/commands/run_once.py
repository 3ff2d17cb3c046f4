"""`jobguard run-once`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import controls


def add_arguments(parser: ArgumentParser) -> None:
    controls.add_arguments(parser)


def run(args: Namespace) -> int:
    control = controls.Control(args, "run_once")
    return control.report(control.carry_out(), lambda _: "the next start within 24 hours will run")
