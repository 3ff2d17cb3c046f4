"""`jobguard simulate`."""

from argparse import ArgumentParser, Namespace

from jobguard.cli.output import print_json
from jobguard.cli.timeline import print_timeline
from jobguard.embedded.play import Play
from jobguard.embedded.scenario import Scenario
from jobguard.embedded.sqlite.backend import Sqlite


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("scenario", metavar="SCENARIO")
    parser.add_argument("--keep", metavar="FILE", help="save the Agent as it ends, for --embedded")


def run(args: Namespace) -> int:
    play = Play(Scenario.load(args.scenario))
    report = play.to_the_end()
    if args.keep and isinstance(play.backend, Sqlite):
        play.backend.save(args.keep)
    if args.json:
        print_json(report)
    else:
        print_timeline(play.scenario, report)
    return 0
