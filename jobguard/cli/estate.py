"""Runs a command on several servers at once, so that one that is down or hung holds up no other."""

import threading
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from functools import partial
from queue import Empty, SimpleQueue
from typing import TypeVar

from jobguard.cli import options, output
from jobguard.cli.deadline import deadline
from jobguard.cli.targets import Target, narrowed, targets
from jobguard.model.durations import format_duration, parse_duration
from jobguard.model.errors import JobguardError, NoMatchError, describe

T = TypeVar("T")
_LONGEST_DEADLINE = timedelta(days=1)


def add_arguments(parser: ArgumentParser, *, patience: str) -> None:
    """Makes a command one that takes several servers."""
    parser.add_argument("--servers", action="append", metavar="FILE", help="a file with one server on each line")
    parser.add_argument(
        "--deadline",
        type=options.read_with(_deadline),
        default=patience,
        metavar="DURATION",
        help="give up on a server after so long (default: %(default)s)",
    )


def _deadline(text: str) -> timedelta:
    length = parse_duration(text)
    if not timedelta() < length <= _LONGEST_DEADLINE:
        raise ValueError("must be longer than zero, and at most a day")
    return length


class Estate:
    """The servers of one command line. With a single one, an error ends the command as usual."""

    def __init__(self, args: Namespace) -> None:
        self._args, self.targets = args, targets(args)
        self.is_several = len(self.targets) > 1 or bool(args.servers)
        self.failures: dict[Target, str] = {}
        self._misses: dict[str, list[Target]] = {}
        self._matched_nowhere = False

    def ask(
        self, work: Callable[[Namespace], T], show: Callable[[T, str], None] = lambda answer, prefix: None
    ) -> dict[Target, T]:
        """`work` gets the command line as if it named one server. The answers are in the order of the servers.

        `show` gets each answer as it comes, with the `prefix` for its lines.
        """
        answers = {}
        for target, answer in self._as_they_answer(work):
            answers[target] = answer
            show(answer, self.prefix(target))
        return self._in_order(answers)

    def run(self, tasks: Mapping[Target, Callable[[], T]]) -> dict[Target, T]:
        """For a second round of work, on some of the servers."""
        if not self.is_several:
            return {target: self._alone(task) for target, task in tasks.items()}
        return self._in_order(dict(self.in_parallel(tasks)))

    def _alone(self, task: Callable[[], T]) -> T:
        """On this thread, so that Ctrl+C lets it clean up."""
        with deadline(self._args.deadline.total_seconds(), f"{self.targets[0].name}: {self._too_slow()}"):
            return task()

    def _too_slow(self) -> str:
        return f"It had not finished after {format_duration(self._args.deadline)}. A longer --deadline waits for it."

    def _in_order(self, answers: Mapping[Target, T]) -> dict[Target, T]:
        return {each: answers[each] for each in self.targets if each in answers}

    def _as_they_answer(self, work: Callable[[Namespace], T]) -> Iterator[tuple[Target, T]]:
        if not self.is_several:
            yield self.targets[0], self._alone(partial(work, self._args))
            return
        yield from self.in_parallel({each: partial(self._where_it_matches, work, each) for each in self.targets})
        self._tell_of_misses()

    def in_parallel(self, tasks: Mapping[Target, Callable[[], T]]) -> Iterator[tuple[Target, T]]:
        """A task that fails is reported, and one that hangs is left behind on its thread."""
        ended: SimpleQueue[tuple[Target, T | BaseException]] = SimpleQueue()

        def run(target: Target) -> None:
            output.SERVER.set(target.name if self.is_several else None)
            try:
                ended.put((target, tasks[target]()))
            except BaseException as error:
                ended.put((target, error))

        waiting, end = list(tasks), _idle_clock() + self._args.deadline.total_seconds()
        for target in waiting:
            threading.Thread(target=run, args=(target,), daemon=True).start()
        while waiting and (_idle_clock() < end or not ended.empty()):
            try:
                target, answer = ended.get(timeout=0.2)
            except Empty:
                continue
            waiting.remove(target)
            if not isinstance(answer, BaseException):
                yield target, answer
            elif not (self.is_several and isinstance(answer, NoMatchError)):
                self._fail(target, describe(answer))
        for target in waiting:
            self._fail(target, self._too_slow())

    def exit_code(self, all_well: bool = True) -> int:
        return 0 if all_well and not self.failures and not self._matched_nowhere else 1

    def refuse_a_script(self) -> None:
        if self.is_several and self._args.script:
            raise JobguardError("A script is written for one server. With --script, name only one.")

    def prefix(self, target: Target) -> str:
        return f"{target.name}: " if self.is_several else ""

    def print_table(self, headings: Sequence[str], rows: Iterable[tuple[Target, Sequence[object]]]) -> None:
        if self.is_several:
            output.print_table(["Server", *headings], ([target.name, *row] for target, row in rows))
        else:
            output.print_table(headings, (row for _, row in rows))

    def print_json(self, objects: Iterable[tuple[Target, dict[str, object]]]) -> None:
        """One list, in which every object names its server, and a server that failed has one with an `error`."""
        output.print_plain_json([*({"server": target.name} | each for target, each in objects), *self.errors()])

    def errors(self) -> list[dict[str, str]]:
        return [{"server": each.name, "error": self.failures[each]} for each in self.targets if each in self.failures]

    def _fail(self, target: Target, why: str) -> None:
        self.failures[target] = output.without_passwords(why)
        output.warn(f"{target.name}: {why}")

    def _where_it_matches(self, work: Callable[[Namespace], T], target: Target) -> T:
        """A job's name need not be on every server, so one that matches nothing is dropped for that server."""
        args = narrowed(self._args, target)
        while True:
            try:
                return work(args)
            except NoMatchError as error:
                self._misses.setdefault(error.summary, []).append(target)
                if error.pattern is None:
                    raise
                args.jobs = [each for each in (*args.jobs, *args.job) if each.strip() != error.pattern]
                args.job = []
                if not args.jobs:
                    raise

    def _tell_of_misses(self) -> None:
        answering = [each for each in self.targets if each not in self.failures]
        for summary, missed in list(self._misses.items()):
            is_everywhere = all(each in missed for each in answering)
            self._matched_nowhere |= is_everywhere
            names = ", ".join(each.name for each in self.targets if each in missed)
            output.warn(f"{summary} on {'any server' if is_everywhere and not self.failures else names}.")


def _idle_clock() -> float:
    """It stands still while Python is busy, so that work for many servers is not held against any one of them."""
    return time.monotonic() - time.process_time()
