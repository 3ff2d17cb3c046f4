"""`jobguard resume`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli import controls


def add_arguments(parser: ArgumentParser) -> None:
    controls.add_arguments(parser)


def run(args: Namespace) -> int:
    return controls.on_each_server(
        args,
        lambda server: controls.Control(server, "resume").carry_out(),
        lambda result, _: "still paused" if result.paused_until else "resumed",
    )
