"""The `ssis` workload."""

import re
import time
from typing import Any

from pydantic import field_validator

from jobguard.api import Work, WorkFailedError, Workload, as_text, hookimpl

_SUCCEEDED = 7
_ENDINGS = {3: "was cancelled", 4: "failed", 6: "ended unexpectedly", 9: "completed without succeeding"}
_STOP_MARGIN = 5.0
# A value is sql_variant, and the catalog refuses one whose base type is not the parameter's own.
_SQL_TYPES = {
    "Boolean": "bit", "Byte": "tinyint", "SByte": "smallint", "Int16": "smallint", "Int32": "int",
    "Int64": "bigint", "UInt32": "bigint", "UInt64": "bigint", "Single": "real", "Double": "float",
    "Decimal": "decimal(38, 18)",
}  # fmt: skip

_PROJECT = """SSISDB.catalog.projects AS p
JOIN SSISDB.catalog.folders AS f ON f.folder_id = p.folder_id AND f.name = ? AND p.name = ?"""
_PARAMETERS = f"""SELECT o.parameter_name, o.object_type, o.data_type FROM {_PROJECT}
JOIN SSISDB.catalog.object_parameters AS o ON o.project_id = p.project_id
WHERE o.object_type = 20 OR o.object_name = ? ORDER BY o.object_type;"""
_REFERENCES = f"""SELECT r.reference_id, r.environment_name, ISNULL(r.environment_folder_name, f.name) AS folder
FROM {_PROJECT} JOIN SSISDB.catalog.environment_references AS r ON r.project_id = p.project_id;"""
_CREATE = """DECLARE @id bigint;
EXEC SSISDB.catalog.create_execution @folder_name = ?, @project_name = ?, @package_name = ?,
    @reference_id = ?, @execution_id = @id OUTPUT;
SELECT @id AS id;"""
_SET = """DECLARE @typed {} = {};
EXEC SSISDB.catalog.set_execution_parameter_value @execution_id = ?, @object_type = ?,
    @parameter_name = ?, @parameter_value = @typed;"""
_ERRORS = """SELECT TOP (3) message FROM SSISDB.catalog.operation_messages
WHERE operation_id = ? AND message_type = 120 ORDER BY operation_message_id;"""


class Ssis(Workload):
    """Runs a package from the SSIS catalog and waits. Any status but succeeded fails the attempt."""

    kind = "ssis"

    package: str
    """The catalog path, such as `/SSISDB/Folder/Project/Load.dtsx`."""
    environment: str | None = None
    """An environment that the project refers to: `Name` or `Folder/Name`."""

    @field_validator("package")
    @classmethod
    def _is_a_catalog_path(cls, path: str) -> str:
        parts = _parts(path)
        if len(parts) != 3:
            raise ValueError("is not a catalog path such as /SSISDB/Folder/Project/Load.dtsx")
        return "/".join(["/SSISDB", *parts])

    def run(self, work: Work) -> str:
        folder, project, package = _parts(self.package)
        known = {row["parameter_name"]: row for row in work.run_sql(_PARAMETERS, folder, project, package)}
        if unknown := [name for name in work.parameters if name not in known]:
            raise WorkFailedError(f"{self.package} has no parameter {unknown[0]!r}")
        reference = self._reference(work, folder, project)
        execution = work.run_sql(_CREATE, folder, project, package, reference)[0]["id"]
        for name, value in work.parameters.items():
            _set_parameter(work, execution, known[name], value)
        margin = min(_STOP_MARGIN, work.seconds_left() / 2)
        work.run_sql("EXEC SSISDB.catalog.start_execution @execution_id = ?;", execution)
        pause = 0.05
        while work.seconds_left() > margin:
            rows = work.run_sql("SELECT status FROM SSISDB.catalog.executions WHERE execution_id = ?;", execution)
            status = rows[0]["status"]
            if status == _SUCCEEDED:
                return f"Execution {execution} succeeded."
            if status in _ENDINGS:
                errors = " ".join(row["message"] for row in work.run_sql(_ERRORS, execution))
                raise WorkFailedError(f"execution {execution} {_ENDINGS[status]}. {errors}")
            time.sleep(max(0, min(pause, work.seconds_left() - margin)))
            pause = min(pause * 2, 2)
        work.run_sql("EXEC SSISDB.catalog.stop_operation @operation_id = ?;", execution)
        raise WorkFailedError(f"execution {execution} timed out and was stopped")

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


def _set_parameter(work: Work, execution: int, parameter: dict[str, Any], value: object) -> None:
    name, kind = parameter["parameter_name"], parameter["data_type"]
    if kind == "DateTime":
        sql = _SET.format("datetime", "CAST(? AS datetime2)")
    elif kind in _SQL_TYPES:
        sql = _SET.format(_SQL_TYPES[kind], f"CAST(? AS {_SQL_TYPES[kind]})")
    else:
        sql, value = _SET.format("nvarchar(4000)", "?"), as_text(value)
        if len(value.encode("utf-16-le")) > 8000:
            raise WorkFailedError(f"the parameter {name!r} is longer than the 4,000 characters that SSIS takes")
    work.run_sql(sql, value, execution, parameter["object_type"], name)


@hookimpl
def jobguard_workloads() -> list[type[Workload]]:
    return [Ssis]
