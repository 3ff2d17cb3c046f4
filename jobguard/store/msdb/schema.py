"""The batches that install and uninstall the files in `sql/`."""

import re
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files

from jobguard.store.backend import SCHEMA_VERSION
from jobguard.store.msdb.script import SESSION, statements
from jobguard.store.operations import Operation, Sql, When

_ROLES = ("jobguard_runner", "jobguard_submitter", "jobguard_reader")
_DROP_ROLE = """DECLARE @member nvarchar(300);
WHILE 1 = 1
BEGIN
    SELECT TOP (1) @member = QUOTENAME(u.name)
    FROM sys.database_role_members AS m
    JOIN sys.database_principals AS u ON u.principal_id = m.member_principal_id
    WHERE m.role_principal_id = DATABASE_PRINCIPAL_ID(N'{role}');
    IF @@ROWCOUNT = 0 BREAK;
    EXEC (N'ALTER ROLE {role} DROP MEMBER ' + @member);
END;
IF DATABASE_PRINCIPAL_ID(N'{role}') IS NOT NULL DROP ROLE {role};"""
_REFUSE_NEWER = f"""IF OBJECT_ID(N'jobguard.settings') IS NOT NULL
    EXEC (N'IF EXISTS (SELECT 1 FROM jobguard.settings WHERE schema_version > {SCHEMA_VERSION})
        THROW 50000, N''A newer jobguard installed this schema. Upgrade this copy of jobguard.'', 1;');"""
_APPLY_CHANGE = """-- Applies one change of a decision, given as a JSON object, through the procedure that its op names.
CREATE PROCEDURE jobguard.apply_change
    @job_id uniqueidentifier,
    @version int,
    @change nvarchar(max)
AS
BEGIN
    DECLARE @op nvarchar(128) = JSON_VALUE(@change, '$.op');
{calls}
END;"""
_IS_INSTALLED = Sql("OBJECT_ID(N'jobguard.settings') IS NOT NULL")
_STOP_AFTER_ERROR = "IF @@TRANCOUNT = 0 SET NOEXEC ON;"


def installing(configure: Sequence[Operation]) -> list[str]:
    """The migrations that the server has not had bring its tables up to date. Everything else is replaced."""
    views, procedures, triggers = _views(), _procedures(), _objects("TRIGGER")
    return [
        f"{SESSION}\nSET XACT_ABORT ON;\nBEGIN TRANSACTION;",
        _file("preconditions.sql"),
        _REFUSE_NEWER,
        _file("schema.sql"),
        "\n".join([*_drops("TRIGGER", triggers), *_drops("VIEW", views)]),
        *_migrations(),
        *views.values(),
        # Altering a procedure keeps the permissions that a DBA has given on it.
        "\n".join(
            f"IF OBJECT_ID(N'jobguard.[{name}]') IS NULL EXEC (N'CREATE PROCEDURE jobguard.[{name}] AS RETURN;');"
            for name in procedures
        ),
        *(text.replace("CREATE PROCEDURE", "ALTER PROCEDURE", 1) for text in procedures.values()),
        *triggers.values(),
        _file("permissions.sql"),
        *(statements([operation]) for operation in configure),
        "COMMIT;\nSET XACT_ABORT OFF;",
    ]


def uninstalling(release: Sequence[Operation]) -> list[str]:
    migrations = "".join(_folder("migrations").values())
    tables = re.findall(r"CREATE TABLE jobguard\.(\w+)", migrations)
    # The server may never have been upgraded, and still have what a migration drops.
    procedures = [*_procedures(), *re.findall(r"DROP PROCEDURE IF EXISTS jobguard\.(\w+)", migrations)]
    drops = [*_drops("VIEW", _views()), *_drops("TABLE", tables), *_drops("PROCEDURE", procedures)]
    return [
        f"{SESSION}\nSET XACT_ABORT ON;\n{statements([When(_IS_INSTALLED, release)])}\nBEGIN TRANSACTION;",
        "\n".join([*drops, "DROP SCHEMA IF EXISTS jobguard;"]),
        *(_DROP_ROLE.format(role=role) for role in _ROLES),
        "COMMIT;\nSET XACT_ABORT OFF;",
    ]


def stopping_at_errors(batches: list[str]) -> list[str]:
    """SSMS and sqlcmd go on to the next batch after an error, when the transaction is gone."""
    first, *rest = batches
    return [first, *(each for batch in rest for each in (_STOP_AFTER_ERROR, batch)), "SET NOEXEC OFF;"]


def _migrations() -> Iterator[str]:
    """The batches of each numbered file, for a server whose version is below that number."""
    for name, text in _folder("migrations").items():
        number = int(name.partition("_")[0])
        is_due = f"(SELECT schema_version FROM jobguard.settings) < {number}"
        if number == 1:
            is_due = "OBJECT_ID(N'jobguard.settings') IS NULL"
        for batch in text.split("\nGO\n"):
            yield f"-- Migration {name}\nIF {is_due}\nBEGIN\n{batch.strip()}\nEND;"
        yield f"UPDATE jobguard.settings SET schema_version = {number} WHERE schema_version < {number};"


def _file(name: str) -> str:
    return files("jobguard.sql").joinpath(name).read_text(encoding="utf-8")


def _folder(name: str) -> dict[str, str]:
    names = sorted(each.name for each in files("jobguard.sql").joinpath(name).iterdir())
    return {each.removesuffix(".sql"): _file(f"{name}/{each}") for each in names}


def _objects(kind: str) -> dict[str, str]:
    """The views, procedures or triggers of every feature's folder. Each file is named after the one that it creates."""
    folders = [each.name for each in files("jobguard.sql").iterdir() if each.is_dir() and each.name[0].isalpha()]
    found = (item for folder in folders for item in _folder(folder).items())
    return dict(sorted((name, text) for name, text in found if re.search(rf"CREATE {kind} jobguard\.\[?{name}", text)))


def _procedures() -> dict[str, str]:
    return _objects("PROCEDURE") | {"apply_change": _apply_change(_folder("changes"))}


def _apply_change(changes: Iterable[str]) -> str:
    """Each call is written out, since a name in a variable would not be sure to keep the ownership chain."""
    calls = [
        f"    IF @op = N'{name.removeprefix('change_')}' EXEC jobguard.{name} @job_id, @version, @change;"
        for name in changes
    ]
    return _APPLY_CHANGE.format(calls="\n".join(calls))


def _views() -> dict[str, str]:
    """Each view after those that it reads. The granted ones come last, as no view of any version reads them."""
    from graphlib import TopologicalSorter

    views = _objects("VIEW")
    reads = {
        name: sorted(set(re.findall(r"(?:FROM|JOIN) jobguard\.(\w+)", text)) & set(views) - {name})
        for name, text in views.items()
    }
    granted = re.findall(r"GRANT SELECT ON jobguard\.(\w+)", _file("permissions.sql"))
    order = sorted(TopologicalSorter(reads).static_order(), key=lambda name: name in granted)
    return {name: views[name] for name in order}


def _drops(kind: str, names: dict[str, str] | list[str]) -> list[str]:
    return [f"DROP {kind} IF EXISTS jobguard.[{name}];" for name in reversed(names)]
