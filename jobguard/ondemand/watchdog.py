"""A process tree on Linux, and the watchdog that ends it if the drain dies.

The watchdog is this file, run as a script. The drain tells it over a socket which workloads are running.
However the drain ends, the socket closes, and the watchdog kills those that were still running.
"""

import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from contextlib import suppress

assert sys.platform != "win32"

# A process id. With the reading end of its output attached, it has begun; without, it has ended.
# The watchdog holds that end so that a workload cannot die of a broken pipe, and orphan its children, before the kill.
_MESSAGE = struct.Struct("q")


class _Watchdog:
    """The drain's side of the socket."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._socket: socket.socket | None = None
        self._outputs: dict[int, int] = {}

    def start(self) -> None:
        """Start the watchdog unless it is running. One that replaces another is told what that one knew."""
        with self._lock:
            if self._process and self._process.poll() is None:
                return
            if self._socket:
                self._socket.close()
            self._socket, theirs = socket.socketpair()
            with theirs:
                self._process = subprocess.Popen(
                    [sys.executable, "-I" if sys.flags.isolated else "-P", __file__],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,
                )
            for pid, output in self._outputs.items():
                self._send(pid, [output])

    def watch(self, pid: int, output: int) -> None:
        with self._lock:
            self._outputs[pid] = os.dup(output)
            self._send(pid, [output])

    def forget(self, pid: int) -> None:
        with self._lock:
            os.close(self._outputs.pop(pid))
            self._send(pid, [])

    def _send(self, pid: int, files: list[int]) -> None:
        assert self._socket
        # A watchdog that has died is replaced when the next workload starts.
        with suppress(OSError):
            socket.send_fds(self._socket, [_MESSAGE.pack(pid)], files)


_watchdog = _Watchdog()


class ProcessTree:
    """A process group, and whichever descendants have left it."""

    flags = 0

    @staticmethod
    def prepare() -> None:
        """Called before the process starts, so that it runs unwatched for as short a time as possible."""
        _watchdog.start()

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdout
        self._pid = process.pid
        try:
            _watchdog.watch(self._pid, process.stdout.fileno())
        except OSError:
            self.kill()
            raise

    def kill(self) -> None:
        _kill_tree(self._pid)

    def release(self) -> None:
        """The process has ended by itself; what it left running is its own affair."""
        _watchdog.forget(self._pid)


def _kill_tree(pid: int) -> None:
    import psutil

    descendants = []
    with suppress(psutil.Error):
        descendants = psutil.Process(pid).children(recursive=True)
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    for each in descendants:
        with suppress(psutil.Error):
            each.kill()


def _outlive_the_drain() -> None:
    drain = socket.socket(fileno=sys.stdin.fileno())
    outputs: dict[int, int] = {}
    while True:
        message, files, _, _ = socket.recv_fds(drain, _MESSAGE.size, 1)
        if not message:
            break
        (pid,) = _MESSAGE.unpack(message)
        if pid in outputs:
            os.close(outputs.pop(pid))
        if files:
            outputs[pid] = files[0]
    for pid in outputs:
        _kill_tree(pid)


if __name__ == "__main__":
    _outlive_the_drain()
