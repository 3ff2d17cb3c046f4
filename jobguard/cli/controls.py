"""What `pause`, `resume`, `run-once` and `detach` share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from datetime import datetime

from jobguard.cli import connection, options
from jobguard.cli.output import inert, print_json, warn, with_progress
from jobguard.model.errors import JobguardError
from jobguard.runtime.control import ControlResult, act, subjects
from jobguard.store.store import Action, Store

_DOING = {"pause": "Pausing", "resume": "Resuming", "run_once": "Marking", "detach": "Detaching"}


def add_arguments(parser: ArgumentParser, *, needs_reason: bool = False) -> None:
    options.add_selection(parser)
    parser.add_argument("--reason", required=needs_reason, help="why; it is recorded with your login")


class Control:
    """One action, and the jobs that the command line selects for it."""

    def __init__(self, args: Namespace, action: Action) -> None:
        selector = options.selector(args)
        if selector is None:
            raise JobguardError("Name the jobs, with wildcards if you like ('*' is all of them), or give --category.")
        self._args, self._action = args, action
        self._store = Store(connection.open_backend(args))
        self.server, self.subjects = subjects(self._store, selector, action)

    def carry_out(self, until: datetime | None = None) -> list[ControlResult]:
        progress = with_progress(self.subjects, _DOING[self._action])
        return [act(self._store, each, self._action, self._args.reason, until) for each in progress]

    def report(self, results: Sequence[ControlResult], done: Callable[[ControlResult], str]) -> int:
        if self._args.json:
            print_json(results, self.server.zone)
        elif not results:
            print("None of those jobs is attached.")
        for each in results:
            if each.done and not self._args.json:
                print(inert(f"{each.job}: {done(each)}."))
        for note in filter(None, (each.note for each in results)):
            warn(note)
        return 0 if all(each.done for each in results) else 1
