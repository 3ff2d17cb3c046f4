"""`jobguard resume`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import controls


def add_arguments(parser: ArgumentParser) -> None:
    controls.add_arguments(parser)


def run(args: Namespace) -> int:
    control = controls.Control(args, "resume")
    return control.report(control.carry_out(), lambda result: "still paused" if result.paused_until else "resumed")
