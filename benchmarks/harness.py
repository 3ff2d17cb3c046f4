"""Servers to measure on, ways to measure, and the table."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from tests.support.engine import Engine
from tests.support.site import EmbeddedSite, EngineSite, Site
from tests.support.tsql import CONNECTION

STEP = [sys.executable, "-I", "-X", "utf8", "-m", "jobguard"]
# A child's peak memory starts at its parent's, so a bare interpreter does the launching.
_LAUNCH = """import os, sys, time
began = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, use = os.wait4(child, 0)
megabytes = use.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
cpu, elapsed = use.ru_utime + use.ru_stime, time.perf_counter() - began
print([os.waitstatus_to_exitcode(status), cpu * 1e3, megabytes, elapsed * 1e3])"""


class Server:
    def __init__(self, engine: Engine | None) -> None:
        self.engine, self.name = engine, "T-SQL" if engine else "SQLite"

    @contextmanager
    def site(self) -> Iterator[Site]:
        with tempfile.TemporaryDirectory() as folder:
            site = EngineSite(self.engine, Path(folder)) if self.engine else EmbeddedSite(Path(folder))
            try:
                yield site
            finally:
                if self.engine:
                    self.engine.remove_agent_objects()
                    self.engine.remove()
                    self.engine.prepare()
                    self.engine.install(settable_clock=False)

    def row(self, what: str, got: float, baseline: float | None = None, unit: str = "ms", target: str = "") -> None:
        row(self.name, what, got, baseline, unit, target)


def servers() -> Iterator[Server]:
    yield Server(None)
    if not CONNECTION:
        print("\nNOTHING WAS MEASURED ON T-SQL: set JOBGUARD_TEST_CONNECTION.")
        return
    engine = Engine()
    engine.install(settable_clock=False)
    try:
        yield Server(engine)
    finally:
        engine.reset()
        engine.remove()


def row(store: str, what: str, got: float, baseline: float | None = None, unit: str = "ms", target: str = "") -> None:
    def shown(value: float) -> str:
        return f"{value:,.{0 if value >= 100 or isinstance(value, int) else 1 if value >= 10 else 2}f} {unit}"

    beside = f"{shown(baseline)} | {got / baseline:.{2 if got / baseline >= 0.1 else 3}f}x" if baseline else " | "
    print(f"| {store} | {what} | {shown(got)} | {beside} | {target} |", flush=True)


def processes(commands: Sequence[Sequence[object]], times: int) -> list[tuple[float, float, float]]:
    """For each command: the median CPU ms, peak MB and elapsed ms. They take turns, after one round to warm up."""
    samples: list[list[list[float]]] = [[] for _ in commands]
    for _ in range(times + 1):
        for command, taken in zip(commands, samples, strict=True):
            done = subprocess.run(
                [sys.executable, "-IS", "-c", _LAUNCH, *map(str, command)], capture_output=True, text=True
            )
            code, *figures = json.loads(done.stdout)
            if code not in (0, 10):
                raise RuntimeError(f"{command[:8]} exited {code}: {done.stderr[-500:]}")
            taken.append(figures)
    return [tuple(median(column) for column in zip(*taken[1:], strict=True)) for taken in samples]


def elapsed(action: Callable[[], object], times: int = 5) -> float:
    """The median ms of a call, after one to warm up. One that takes over five seconds is made once."""
    taken = []
    for _ in range(times + 1):
        began = time.perf_counter()
        action()
        taken.append((time.perf_counter() - began) * 1e3)
        if taken[-1] > 5000:
            return taken[-1]
    return median(taken[1:])
