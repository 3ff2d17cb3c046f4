"""One attempt at one request: what a workload is given, and how it is stopped."""

import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any, TypeVar

from jobguard.engine.isolation import is_built_in, within
from jobguard.engine.workload import WorkFailedError, Workload
from jobguard.model.durations import format_duration
from jobguard.model.errors import describe
from jobguard.store.backend import Backend
from jobguard.store.queue import Lease, Result, read_parameters

T = TypeVar("T")
_ROWS_KEPT = 1000
_GRACE_SECONDS = 5
CLEAN_UP_SECONDS = 20


class Attempt:
    """The `Work` that a workload sees. `abort` may be called from another thread."""

    def __init__(self, lease: Lease, workload: Workload, server: Callable[[], Backend]) -> None:
        self.lease, self.request_id, self.attempt = lease, lease.request_id, lease.attempt
        self.parameters: Mapping[str, Any] = {}
        self._workload, self._server = workload, server
        self._began = time.monotonic()
        self._stop: Callable[[], None] | None = None
        self._aborted: str | None = None

    def run(self) -> Result:
        try:
            self.parameters = read_parameters(self.lease.parameters)
            work = partial(self._workload.run, self)
            # The built-in workloads wait only in the `run_` methods, which `abort` can end.
            built_in = is_built_in(type(self._workload).__module__)
            output = work() if built_in else within(self.seconds_left() + _GRACE_SECONDS, work)
        except Exception as error:
            text = str(error) if isinstance(error, WorkFailedError) else describe(error)
            return Result(self.lease, False, f"{text}\n{self._aborted}" if self._aborted else text)
        return Result(self.lease, True, str(output) if output else None)

    def seconds_used(self) -> float:
        return time.monotonic() - self._began

    def seconds_left(self) -> float:
        return self._workload.timeout.total_seconds() - self.seconds_used()

    def abort_if_late(self) -> None:
        if self.seconds_left() <= 0:
            self.abort(f"It timed out after {format_duration(self._workload.timeout)}.")

    def abort(self, reason: str) -> None:
        self._aborted = self._aborted or reason
        if stop := self._stop:
            stop()

    def run_process(self, command: Sequence[str], environment: Mapping[str, str] | None = None) -> str:
        from jobguard.ondemand.process import Process

        self._require_alive()
        identity = {"JOBGUARD_REQUEST_ID": str(self.request_id), "JOBGUARD_ATTEMPT": str(self.attempt)}
        process = Process(command, {**identity, **(environment or {})})
        self._stop = process.kill_tree
        try:
            code, output = process.wait()
        finally:
            self._stop = None
        if code != 0:
            raise WorkFailedError(f"{output}\nThe program ended with exit code {code}.".lstrip())
        return output

    def run_sql(self, sql: str, *parameters: object) -> list[dict[str, Any]]:
        return self._on_server(lambda server: server.query(sql, *parameters, keep=_ROWS_KEPT))

    def run_procedure(self, procedure: str, arguments: Mapping[str, object]) -> int:
        for name in arguments:
            if not re.fullmatch(r"\w{1,127}", name):
                raise WorkFailedError(f"{name!r} cannot be the name of a procedure's parameter")
        return self._on_server(lambda server: server.return_code(procedure, arguments))

    def clean_up(self, sql: str, *parameters: object) -> None:
        with closing(self._server().another(CLEAN_UP_SECONDS)) as server:
            server.query(sql, *parameters, keep=1)

    def _on_server(self, action: Callable[[Backend], T]) -> T:
        self._require_alive()
        server = self._server()
        self._stop = server.cancel
        try:
            return action(server)
        finally:
            self._stop = None

    def _require_alive(self) -> None:
        if self._aborted:
            raise WorkFailedError("The attempt was stopped.")
