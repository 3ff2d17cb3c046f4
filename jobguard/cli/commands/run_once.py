"""`jobguard run-once`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import controls


def add_arguments(parser: ArgumentParser) -> None:
    controls.add_arguments(parser)


def run(args: Namespace) -> int:
    return controls.on_each_server(
        args,
        lambda server: controls.Control(server, "run_once").carry_out(),
        lambda *_: "the next start within 24 hours will run",
    )
