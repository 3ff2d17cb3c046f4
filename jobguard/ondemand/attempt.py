"""One attempt at one request: what a workload is given, and how it is stopped."""

import json
import re
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from jobguard.engine.isolation import is_built_in, within
from jobguard.engine.secrets import hiding_secrets
from jobguard.engine.workload import BatchWorkload, PermanentFailureError, ProgramWorkload, WorkFailedError, Workload
from jobguard.model.durations import format_duration
from jobguard.model.errors import describe
from jobguard.ondemand import results
from jobguard.store.backend import Backend
from jobguard.store.parameters import read_parameters, shown_parameters
from jobguard.store.queue import Lease, Result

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
        self._is_batched = isinstance(workload, BatchWorkload) and workload.batch is not None
        self._progress: deque[str] = deque(maxlen=1)
        self._results: dict[int, str] = {}
        self._remark: str | None = None

    def run(self) -> Result:
        succeeded, for_good = False, False
        try:
            self.parameters = {} if self._is_batched else read_parameters(self.lease.parameters)
            work, module = partial(self._workload.run, self), type(self._workload).__module__
            # The built-in workloads wait only in the `run_` methods, which `abort` can end.
            returned = work() if is_built_in(module) else within(self.seconds_left() + _GRACE_SECONDS, work, module)
            succeeded, lines = True, [str(returned) if returned else None, self._remark]
        except Exception as error:
            # Nobody knows which request of a batch is to blame, so each keeps its attempts and makes them alone.
            is_permanent = any(isinstance(each, PermanentFailureError) for each in (error, error.__cause__))
            for_good = is_permanent and not self.lease.others
            lines = [str(error) if isinstance(error, WorkFailedError) else describe(error), self._aborted]
        output = "\n".join(filter(None, lines))
        output = output and hiding_secrets(output, self._workload)
        return Result(self.lease, succeeded, output or None, for_good, self.take_progress(), self._results)

    def requests(self) -> dict[int, dict[str, Any]]:
        return {request_id: shown_parameters(text) for request_id, text in self._texts()}

    def requests_json(self) -> str:
        objects = ",".join(f'{{"id":{request_id},"parameters":{text}}}' for request_id, text in self._texts())
        return re.sub(r"[^\0-\x7f]+", lambda found: json.dumps(found[0])[1:-1], f"[{objects}]")

    def _texts(self) -> list[tuple[int, str]]:
        return [(self.request_id, self.lease.parameters), *self.lease.others]

    def report_progress(self, text: str) -> None:
        self._progress.append(str(text))

    def take_progress(self) -> str | None:
        """The latest, if it has not been taken before."""
        try:
            return hiding_secrets(self._progress.pop(), self._workload)
        except IndexError:
            return None

    def set_result(self, result: object) -> None:
        self._keep_result(lambda: result)

    def _keep_result(self, read: Callable[[], object]) -> None:
        """The work has been done, so a result that cannot be kept does not fail it."""
        try:
            texts = results.by_request(read(), self.lease.request_ids, batched=self._is_batched)
            self._results = {each: results.hidden(text, self._workload) for each, text in texts.items()}
            self._remark = None
        except (ValueError, RecursionError) as error:
            self._results, self._remark = {}, f"The result was not kept: {error}."

    def is_stopped(self) -> bool:
        return self._aborted is not None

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
        program = self._workload if isinstance(self._workload, ProgramWorkload) else ProgramWorkload()
        with TemporaryDirectory(prefix="jobguard-", ignore_cleanup_errors=True) as folder, ExitStack() as files:
            result_file, batch_file = Path(folder, "result.json"), Path(folder, "requests.json")
            variables = {name: secret.reveal() for name, secret in program.secrets.items()} | {
                "JOBGUARD_REQUEST_ID": str(self.request_id),
                "JOBGUARD_ATTEMPT": str(self.attempt),
                "JOBGUARD_RESULT_FILE": str(result_file),
            }
            stdin = None
            if program.batch:
                batch_file.write_text(self.requests_json(), encoding="ascii")
                stdin = files.enter_context(batch_file.open("rb"))
            process = Process(command, variables | dict(environment or {}), stdin, self.report_progress)
            self._stop = process.kill_tree
            try:
                if self._aborted:  # It came as the program was being started.
                    process.kill_tree()
                code, output = process.wait()
            finally:
                self._stop = None
            if result_file.exists():
                self._keep_result(partial(results.from_file, result_file))
        # Windows ends a killed program with code 1, which may be among the success codes.
        if code in program.success_codes and not (self._aborted and code):
            return output
        is_permanent = code in program.permanent_codes and not self._aborted
        message = f"{output}\nThe program ended with exit code {code}.".lstrip()
        raise (PermanentFailureError if is_permanent else WorkFailedError)(message)

    def run_sql(self, sql: str, *parameters: object) -> list[dict[str, Any]]:
        return self._on_server(lambda server: server.query(sql, *parameters, keep=_ROWS_KEPT))

    def run_procedure(self, procedure: str, arguments: Mapping[str, object]) -> int:
        for name in arguments:
            if not re.fullmatch(r"\w{1,127}", name):
                raise WorkFailedError(f"{name!r} cannot be the name of a procedure's parameter")
        code, rows, why_no_rows = self._on_server(lambda server: server.run_procedure(procedure, arguments))
        if rows:
            self._keep_result(partial(results.from_rows, rows))
        elif why_no_rows:
            self._remark = f"The result was not kept: {why_no_rows}."
        return code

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
