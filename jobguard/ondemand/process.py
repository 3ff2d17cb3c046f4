"""A workload's process: started with no shell, read in bounded memory, and ended with all its children."""

import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import IO

from jobguard.engine.workload import WorkFailedError

_TAIL_BYTES = 16_000
_LINGER_SECONDS = 1.0
_PROGRESS = re.compile(rb"(?<![^\r\n])jobguard progress: ?([^\r\n]*)(?:\r\n?|\n)")

if sys.platform == "win32":
    from jobguard.ondemand.windows import ProcessTree
else:
    from jobguard.ondemand.watchdog import ProcessTree


class Process:
    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        stdin: IO[bytes] | None = None,
        on_progress: Callable[[str], None] = lambda text: None,
    ) -> None:
        self._on_progress = on_progress
        # The drain's own connection string may hold a password.
        inherited = {name: value for name, value in os.environ.items() if name != "JOBGUARD_CONNECTION"}
        try:
            ProcessTree.prepare()
            self._process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=stdin or subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env={**inherited, **environment},
                start_new_session=True,
                creationflags=ProcessTree.flags,
            )
        except (OSError, ValueError) as error:
            raise WorkFailedError(f"{command[0]} could not be started: {error}") from None
        self._tree = ProcessTree(self._process)
        self._tail = b""
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def wait(self) -> tuple[int, str]:
        """The exit code, and the end of the output. A child that keeps the pipe open is not waited for."""
        code = self._process.wait()
        self._tree.release()
        self._reader.join(_LINGER_SECONDS)
        return code, self._tail.decode(errors="replace").strip()

    def kill_tree(self) -> None:
        self._tree.kill()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            while chunk := pipe.read(1 << 16):
                latest = self._tail + chunk
                if reports := _PROGRESS.findall(latest):
                    self._on_progress(reports[-1].decode(errors="replace").strip())
                self._tail = _PROGRESS.sub(b"", latest)[-_TAIL_BYTES:]
