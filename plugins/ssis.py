"""The `ssis` workload."""

import re
import time
from collections.abc import Iterator
from typing import Any

from pydantic import field_validator

from jobguard.api import JobguardError, Work, WorkFailedError, Workload, as_text, hookimpl

_RUNNING = 2
_SUCCEEDED = 7
_ENDINGS = {3: "was cancelled", 4: "failed", 6: "ended unexpectedly", 9: "completed without succeeding"}
_STOP_SECONDS = 10
_RIGHTS = (
    "The drain needs a Windows login with a user in SSISDB, Read on the folder and on any environment, "
    "and Read and Execute on the project."
)
_CALLER_INFO = {"parameter_name": "CALLER_INFO", "object_type": 50, "data_type": "String"}
# A value is sql_variant, and the catalog refuses one whose base type is not the parameter's own.
_SQL_TYPES = {
    "Boolean": "bit", "Byte": "tinyint", "SByte": "smallint", "Int16": "smallint", "Int32": "int",
    "Int64": "bigint", "UInt32": "bigint", "UInt64": "bigint", "Single": "real", "Double": "float",
    "Decimal": "decimal(38, 18)",
}  # fmt: skip

_PROJECT = """SSISDB.catalog.projects AS p
JOIN SSISDB.catalog.folders AS f ON f.folder_id = p.folder_id AND f.name = ? AND p.name = ?"""
_PACKAGE = f"""SELECT k.name FROM {_PROJECT}
JOIN SSISDB.catalog.packages AS k ON k.project_id = p.project_id AND k.name = ?;"""
_PARAMETERS = f"""SELECT o.parameter_name, o.object_type, o.data_type FROM {_PROJECT}
JOIN SSISDB.catalog.object_parameters AS o ON o.project_id = p.project_id
WHERE o.object_type = 20 OR o.object_name = ? ORDER BY o.object_type;"""
_REFERENCES = f"""SELECT r.reference_id, r.environment_name, ISNULL(r.environment_folder_name, f.name) AS folder
FROM {_PROJECT} JOIN SSISDB.catalog.environment_references AS r ON r.project_id = p.project_id;"""
_CREATE = """DECLARE @id bigint;
EXEC SSISDB.catalog.create_execution @folder_name = ?, @project_name = ?, @package_name = ?,
    @reference_id = ?, @use32bitruntime = ?, @execution_id = @id OUTPUT;
SELECT @id AS id;"""
_SET = """DECLARE @typed {} = {};
EXEC SSISDB.catalog.set_execution_parameter_value @execution_id = ?, @object_type = ?,
    @parameter_name = ?, @parameter_value = @typed;"""
_STATUS = "SELECT status FROM SSISDB.catalog.executions WHERE execution_id = ?;"
# Statuses 2, 5 and 8 are running, pending and stopping.
_ALIVE = """SELECT e.execution_id, e.status FROM SSISDB.catalog.executions AS e
JOIN SSISDB.catalog.execution_parameter_values AS v ON v.execution_id = e.execution_id
WHERE e.status IN (2, 5, 8) AND v.object_type = 50 AND v.parameter_name = N'CALLER_INFO'
    AND CAST(v.parameter_value AS nvarchar(4000)) = ?;"""
# The catalog refuses to stop an execution that is still pending, and that refusal is the cue to try again.
_STOP = """DECLARE @id bigint = ?;
IF EXISTS (SELECT 1 FROM SSISDB.catalog.executions WHERE execution_id = @id AND status IN (2, 5))
    EXEC SSISDB.catalog.stop_operation @operation_id = @id;"""
_ERRORS = """SELECT TOP (3) message FROM SSISDB.catalog.operation_messages
WHERE operation_id = ? AND message_type = 120 ORDER BY operation_message_id;"""


class Ssis(Workload):
    """Runs a package from the SSIS catalog and waits. Any status but succeeded fails the attempt."""

    kind = "ssis"

    package: str
    """The catalog path, such as `/SSISDB/Folder/Project/Load.dtsx`."""
    environment: str | None = None
    """An environment that the project refers to: `Name` or `Folder/Name`."""
    use_32bit: bool = False
    """Whether to use the 32-bit runtime, for a package whose drivers have no 64-bit build."""

    @field_validator("package")
    @classmethod
    def _is_a_catalog_path(cls, path: str) -> str:
        parts = _parts(path)
        if len(parts) != 3:
            raise ValueError("is not a catalog path such as /SSISDB/Folder/Project/Load.dtsx")
        return "/".join(["/SSISDB", *parts])

    def run(self, work: Work) -> str:
        self._require_package(work)
        if work.attempt > 1:
            _end_earlier_executions(work)
        execution = self._create(work)
        try:
            work.run_sql("EXEC SSISDB.catalog.start_execution @execution_id = ?;", execution)
            status = _wait(work, execution)
        except Exception as error:
            raise WorkFailedError(f"{error}\n{_stop(work, execution)}") from error
        if status != _SUCCEEDED:
            errors = " ".join(row["message"] for row in work.run_sql(_ERRORS, execution))
            raise WorkFailedError(f"execution {execution} {_ENDINGS[status]}. {errors}")
        return f"Execution {execution} succeeded."

    def _require_package(self, work: Work) -> None:
        try:
            found = work.run_sql(_PACKAGE, *_parts(self.package))
        except WorkFailedError:
            raise
        except JobguardError as error:
            raise WorkFailedError(f"The SSIS catalog could not be read: {error}\n{_RIGHTS}") from error
        # The catalog's views leave out what the login may not read.
        if not found:
            raise WorkFailedError(f"{self.package} was not found, or the drain's login may not read it. {_RIGHTS}")

    def _create(self, work: Work) -> int:
        """An execution that is ready to start, tagged with its request."""
        folder, project, package = _parts(self.package)
        known = {row["parameter_name"]: row for row in work.run_sql(_PARAMETERS, folder, project, package)}
        if unknown := [name for name in work.parameters if name not in known]:
            raise WorkFailedError(f"{self.package} has no parameter {unknown[0]!r}")
        reference = self._reference(work, folder, project)
        execution = int(work.run_sql(_CREATE, folder, project, package, reference, self.use_32bit)[0]["id"])
        _set_parameter(work, execution, _CALLER_INFO, _tag(work))
        for name, value in work.parameters.items():
            _set_parameter(work, execution, known[name], value)
        return execution

    def _reference(self, work: Work, folder: str, project: str) -> int | None:
        if self.environment is None:
            return None
        wanted = [part.casefold() for part in _parts(self.environment)]
        found = [
            row["reference_id"]
            for row in work.run_sql(_REFERENCES, folder, project)
            if [row["folder"].casefold(), row["environment_name"].casefold()][-len(wanted) :] == wanted
        ]
        if len(found) != 1:
            raise WorkFailedError(f"the project has {len(found)} references to the environment {self.environment}")
        return int(found[0])


def _parts(path: str) -> list[str]:
    return re.split(r"[\\/]", re.sub(r"(?i)^[\\/]?(SSISDB[\\/])?", "", path.strip()))


def _tag(work: Work) -> str:
    return f"jobguard request {work.request_id}"


def _polls(work: Work) -> Iterator[None]:
    """Yields at once, and then after ever longer pauses until the timeout."""
    pause = 0.05
    while True:
        yield
        time.sleep(max(0, min(pause, work.seconds_left())))
        pause = min(pause * 2, 2)
        if work.seconds_left() <= 0:
            return


def _wait(work: Work, execution: int) -> int:
    """The status with which an execution ends."""
    for _ in _polls(work):
        status = int(work.run_sql(_STATUS, execution)[0]["status"])
        if status == _SUCCEEDED or status in _ENDINGS:
            return status
    raise WorkFailedError("The package timed out.")


def _stop(work: Work, execution: int) -> str:
    """Stop an execution even though its attempt may have been aborted. Returns a sentence on how that went."""
    deadline = time.monotonic() + _STOP_SECONDS
    while True:
        try:
            work.clean_up(_STOP, execution)
        except Exception as error:
            if time.monotonic() >= deadline:
                return f"Execution {execution} could not be stopped and may still be running: {error}"
            time.sleep(0.5)
        else:
            return f"Execution {execution} was stopped if it was running."


def _end_earlier_executions(work: Work) -> None:
    """Stop what earlier attempts at this request left alive, and wait until it has ended."""
    outcome = ""
    for _ in _polls(work):
        alive = work.run_sql(_ALIVE, _tag(work))
        if not alive:
            return
        for row in alive:
            if row["status"] == _RUNNING:
                outcome = _stop(work, row["execution_id"])
    earlier = alive[0]["execution_id"]
    raise WorkFailedError(f"Execution {earlier}, of an earlier attempt, has not ended, so none was started. {outcome}")


def _set_parameter(work: Work, execution: int, parameter: dict[str, Any], value: object) -> None:
    name, kind = parameter["parameter_name"], parameter["data_type"]
    if kind == "DateTime":
        sql = _SET.format("datetime", "CAST(? AS datetime2)")
    elif kind in _SQL_TYPES:
        sql = _SET.format(_SQL_TYPES[kind], f"CAST(? AS {_SQL_TYPES[kind]})")
        if kind == "Decimal" and isinstance(value, float) and "e" not in as_text(value).lower():
            value = as_text(value)  # As a float it would lose digits.
    else:
        sql, value = _SET.format("nvarchar(4000)", "?"), as_text(value)
        if len(value.encode("utf-16-le")) > 8000:
            raise WorkFailedError(f"the parameter {name!r} is longer than the 4,000 characters that SSIS takes")
    work.run_sql(sql, value, execution, parameter["object_type"], name)


@hookimpl
def jobguard_workloads() -> list[type[Workload]]:
    return [Ssis]
