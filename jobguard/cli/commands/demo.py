"""`jobguard demo`."""

import tomllib
from argparse import ArgumentParser, Namespace
from importlib.resources import files

from jobguard.cli.output import print_json
from jobguard.cli.timeline import print_timeline
from jobguard.embedded.play import Play
from jobguard.embedded.scenario import Scenario

_DEMOS = ("window", "delay", "mute", "disable", "delete", "watching", "turns", "on-demand")


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "It needs no server. The scenarios are in examples/scenarios."


def run(args: Namespace) -> int:
    reports = {}
    for name in _DEMOS:
        text = files("jobguard.scenarios").joinpath(f"{name}.toml").read_text(encoding="utf-8")
        scenario = Scenario(name, tomllib.loads(text))
        reports[name] = Play(scenario).to_the_end()
        if not args.json:
            print_timeline(scenario, reports[name])
    if args.json:
        print_json(reports)
    return 0
