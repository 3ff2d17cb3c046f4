"""A drain that is killed takes its running workloads with it, and nothing else."""

import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from tests.support.site import JOBGUARD, on_demand

# Starts a child in a session of its own and records both ids. Then it ends, sleeps or prints without a pause.
WORK = """
import os, subprocess, sys, time
how, record = sys.argv[1:]
sleeper = [sys.executable, "-c", "import time; time.sleep(300)"]
child = subprocess.Popen(sleeper, start_new_session=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
with open(record + ".new", "w") as file:
    print(os.getpid(), child.pid, file=file)
os.rename(record + ".new", record)
while how == "print":
    print("working", flush=True)
if how == "sleep":
    time.sleep(300)
"""
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows has a job object in place of the watchdog.")


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class RunningDrain:
    def __init__(self, site, ways, workers):
        self._site, self.seen = site, []
        script = site.folder / "work.py"
        script.write_text(WORK)
        method = {"run": "python", "script": str(script), "arguments": ["{how}", "{record}"], "workers": workers}
        site.live(on_demand(load=method), "Import")
        for how in ways:
            self.submit(how)
        command = [*JOBGUARD, "drain", "--job", "Import", *site.target]
        self.process = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)

    def submit(self, how):
        self._site.queue.submit("load", {"how": how, "record": str(self._site.folder / how)})

    def tree(self, how):
        """Those of a workload's two processes that exist, once it has begun."""
        record = self._site.folder / how
        assert eventually(record.exists)
        found = []
        for pid in record.read_text().split():
            with suppress(psutil.NoSuchProcess):
                found.append(psutil.Process(int(pid)))
        self.seen += found
        return found

    def watchdog(self):
        (found,) = [each for each in self.process.children() if alive(each) and "watchdog.py" in each.cmdline()[-1]]
        return found

    def kill(self):
        self.process.kill()
        self.process.communicate(timeout=30)


@pytest.fixture
def start(embedded_site):
    drains = []

    def start_drain(*ways, workers=1):
        drains.append(RunningDrain(embedded_site, ways, workers))
        return drains[-1]

    yield start_drain
    for drain in drains:
        for process in [drain.process, *drain.seen]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@posix_only
def test_every_running_tree_ends_with_the_drain(start):
    """A workload that prints must not die of a broken pipe first, which would orphan its child."""
    drain = start("sleep", "print", workers=2)
    processes = drain.tree("sleep") + drain.tree("print")
    drain.kill()
    assert len(processes) == 4 and eventually(lambda: not any(map(alive, processes)))


@posix_only
def test_what_a_finished_workload_left_running_is_spared(start):
    drain = start("end", "sleep")
    left = drain.tree("end")[-1]
    drain.tree("sleep")
    watchdog = drain.watchdog()
    drain.kill()
    assert eventually(lambda: not alive(watchdog)) and alive(left)


@posix_only
def test_a_watchdog_that_died_is_replaced(start):
    drain = start("sleep", workers=2)
    processes = drain.tree("sleep")
    watchdog = drain.watchdog()
    watchdog.kill()
    assert eventually(lambda: not alive(watchdog))
    drain.submit("print")
    processes += drain.tree("print")
    drain.kill()
    assert eventually(lambda: not any(map(alive, processes)))


@posix_only
def test_the_watchdog_does_not_hold_the_drains_output_open(start):
    drain = start("sleep")
    drain.tree("sleep")
    watchdog = drain.watchdog()
    drain.seen.append(watchdog)
    watchdog.suspend()
    drain.kill()
    assert drain.process.stdout.closed and alive(watchdog)
