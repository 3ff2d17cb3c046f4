"""What `pause`, `resume`, `run-once` and `detach` share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from datetime import datetime, tzinfo
from typing import NamedTuple

from jobguard.cli import connection, estate, options
from jobguard.cli.output import inert, plain, warn, with_progress
from jobguard.config.selector import Selector
from jobguard.model.errors import JobguardError
from jobguard.runtime.control import ControlResult, act, subjects
from jobguard.store.store import Action, Store

_DOING = {"pause": "Pausing", "resume": "Resuming", "run_once": "Marking", "detach": "Detaching"}


class Done(NamedTuple):
    results: list[ControlResult]
    zone: tzinfo


def add_arguments(parser: ArgumentParser, *, needs_reason: bool = False) -> None:
    options.add_selection(parser)
    parser.add_argument("--reason", required=needs_reason, help="why; it is recorded with your login")
    estate.add_arguments(parser, patience="15m")


class Control:
    """One action, and the jobs on one server that the command line selects for it."""

    def __init__(self, args: Namespace, action: Action) -> None:
        selector = _selector(args)
        self._args, self._action = args, action
        self._store = Store(connection.open_backend(args))
        self.server, self.subjects = subjects(self._store, selector, action)

    def carry_out(self, until: datetime | None = None) -> Done:
        progress = with_progress(self.subjects, _DOING[self._action])
        results = [act(self._store, each, self._action, self._args.reason, until) for each in progress]
        return Done(results, self.server.zone)


def _selector(args: Namespace) -> Selector:
    selector = options.selector(args)
    if selector is None:
        raise JobguardError("Name the jobs, with wildcards if you like ('*' is all of them), or give --category.")
    return selector


def on_each_server(
    args: Namespace, work: Callable[[Namespace], Done], in_words: Callable[[ControlResult, tzinfo], str]
) -> int:
    _selector(args)  # It is refused once, and not for each server.
    servers = estate.Estate(args)

    def show(done: Done, where: str) -> None:
        if not (done.results or args.json):
            print(inert(f"{where}None of those jobs is attached."))
        for each in done.results:
            if each.done and not args.json:
                print(inert(f"{where}{each.job}: {in_words(each, done.zone)}."), flush=servers.is_several)
        for note in filter(None, (each.note for each in done.results)):
            warn(where + note)

    answers = servers.ask(work, show)
    if args.json:
        servers.print_json(
            (target, plain(each, zone)) for target, (results, zone) in answers.items() for each in results
        )
    return servers.exit_code(all(each.done for done in answers.values() for each in done.results))
