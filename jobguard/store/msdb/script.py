"""Writes calls and grants as T-SQL that a person can read and sqlcmd can run."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from jobguard.store.backend import Access
from jobguard.store.operations import Call, Operation, Sql, When

# sqlcmd substitutes "$(" and splits on a line that says GO, even inside a string. Only ASCII comes through every
# shell's redirection and every tool's guess at a file's encoding.
_UNSAFE = re.compile(r"([^ -~]|\$(?=\())")
SESSION = "SET NOCOUNT ON;\nSET ANSI_NULLS ON;\nSET QUOTED_IDENTIFIER ON;"


def as_script(batches: Iterable[str], rollback: Iterable[str] = ()) -> str:
    """Batches as one script, with the way back as a comment at its end."""
    undo = "".join(f"-- {line}\n" for batch in rollback for line in batch.split("\n"))
    return "".join(f"{batch.strip()}\nGO\n\n" for batch in ("USE msdb;", *batches)) + (undo and f"-- Rollback:\n{undo}")


def quoted(value: str | int) -> str:
    return str(int(value)) if isinstance(value, int) else "N'" + value.replace("'", "''") + "'"


def literal(value: object) -> str:
    """A value as an expression that survives sqlcmd."""
    if value is None:
        return "NULL"
    if isinstance(value, int):
        return quoted(value)
    if isinstance(value, Sql):
        return _filled(value)
    text = json.dumps(value) if isinstance(value, list | dict) else str(value)
    if not _UNSAFE.search(text):
        return quoted(text)
    pieces = enumerate(_UNSAFE.split(text))
    parts = [_character(piece) if at % 2 else quoted(piece) for at, piece in pieces if piece]
    # CONCAT takes at most 254 arguments, and one long sum would nest too deeply.
    while True:
        groups = [parts[at : at + 90] for at in range(0, len(parts), 90)]
        parts = [f"CONCAT(CAST(N'' AS nvarchar(max)), {', '.join(group)})" for group in groups]
        if len(parts) == 1:
            return parts[0]


def _character(character: str) -> str:
    if ord(character) <= 0xFFFF:
        return f"NCHAR({ord(character)})"
    # Beyond that, what NCHAR gives depends on the collation.
    return f"JSON_VALUE({quoted(json.dumps([character]))}, '$[0]')"


def _filled(sql: Sql) -> str:
    first, *rest = sql.text.split("?")
    return first + "".join(literal(value) + text for value, text in zip(sql.parameters, rest, strict=True))


def statements(operations: Sequence[Operation]) -> str:
    """Operations as one batch. An Agent procedure's return code is checked too."""
    text = "\n".join(_lines(operations, count(1)))
    return f"DECLARE @code int;\n{text}" if "EXEC @code" in text else text


def _lines(operations: Sequence[Operation], numbers: Iterator[int]) -> Iterator[str]:
    for operation in operations:
        match operation:
            case Sql():
                yield f"{_filled(operation)};"
            case When(condition, then):
                yield from (f"IF {_filled(condition)}", "BEGIN", *_lines(then, numbers), "END;")
            case Call():
                yield from _call(operation, numbers)


def _call(call: Call, numbers: Iterator[int]) -> Iterator[str]:
    listed = []
    for name, value in call.arguments.items():
        if value is None:
            continue
        text = literal(value)
        # An argument cannot be an expression.
        if isinstance(value, Sql) or text.startswith("CONCAT"):
            variable = f"@text{next(numbers)}"
            yield f"DECLARE {variable} nvarchar(max) = CAST({text} AS nvarchar(max));"
            text = variable
        listed.append(f"\n    @{name} = {text}")
    if not call.procedure.startswith("dbo."):
        yield f"EXEC {call.procedure}{','.join(listed)};"
        return
    yield f"EXEC @code = {call.procedure}{','.join(listed)};"
    yield f"IF @code <> 0 THROW 50000, N'Agent refused {call.procedure}.', 1;"


def transaction(operations: Sequence[Operation]) -> str:
    return (
        f"BEGIN TRY\nBEGIN TRANSACTION;\n{statements(operations)}\nCOMMIT;\nEND TRY\n"
        "BEGIN CATCH\nIF @@TRANCOUNT > 0 ROLLBACK;\nTHROW;\nEND CATCH;"
    )


def granting(grant: Access) -> str:
    """A repeatable batch that runs in msdb."""
    kind, holder, target = grant
    if kind == "login":
        return f"IF SUSER_ID({literal(holder)}) IS NULL {_ddl(f'CREATE LOGIN {_name(holder)} FROM WINDOWS;')}"
    if kind == "user":
        create = _ddl(f"CREATE USER {_name(target)} FOR LOGIN {_name(holder)};")
        return f"IF DATABASE_PRINCIPAL_ID({literal(target)}) IS NULL {create}"
    if kind == "submitter":
        values = f"{literal(target)}, {literal(holder)}"
        known = "SELECT method, login_name FROM jobguard.submitters"
        return f"INSERT jobguard.submitters (method, login_name)\nSELECT {values}\nEXCEPT {known};"
    return _either_way(grant, undo=False)


def revoking(grant: Access) -> str:
    kind, holder, target = grant
    if kind in ("login", "user"):
        return _ddl(f"DROP {kind.upper()} {_name(target)};")
    if kind == "submitter":
        return f"DELETE jobguard.submitters WHERE method = {literal(target)} AND login_name = {literal(holder)};"
    return _either_way(grant, undo=True)


def _either_way(grant: Access, undo: bool) -> str:
    kind, holder, target = grant
    if kind == "role":
        return _ddl(f"ALTER ROLE {_name(target)} {'DROP' if undo else 'ADD'} MEMBER {_name(holder)};")
    if kind in ("impersonate", "server_state"):
        right = f"IMPERSONATE ON LOGIN::{_name(target)}" if kind == "impersonate" else "VIEW SERVER STATE"
        statement = f"REVOKE {right} FROM {_name(holder)};" if undo else f"GRANT {right} TO {_name(holder)};"
        return f"USE master;\n{_ddl(statement)}\nUSE msdb;"
    if kind == "cmdexec":
        procedure = "dbo.sp_revoke_proxy_from_subsystem" if undo else "dbo.sp_grant_proxy_to_subsystem"
        arguments = {"proxy_name": holder, "subsystem_id": 3}
        proxy, held = holder, "dbo.sysproxysubsystem WHERE subsystem_id = 3"
    else:
        procedure = "dbo.sp_revoke_login_from_proxy" if undo else "dbo.sp_grant_login_to_proxy"
        arguments = {"name" if undo else "login_name": holder, "proxy_name": target}
        proxy, held = target, f"dbo.sysproxylogin WHERE sid = SUSER_SID({literal(holder)})"
    proxy_id = f"(SELECT proxy_id FROM dbo.sysproxies WHERE name = {literal(proxy)})"
    test = f"IF {'' if undo else 'NOT '}EXISTS (SELECT 1 FROM {held} AND proxy_id = {proxy_id})"
    return f"{test}\nBEGIN\n{statements([Call(procedure, arguments)])}\nEND;"


def _name(name: str) -> str:
    return "[" + name.replace("]", "]]") + "]"


def _ddl(statement: str) -> str:
    if not _UNSAFE.search(statement):
        return statement
    return f"BEGIN DECLARE @sql nvarchar(max) = {literal(statement)}; EXEC (@sql); END;"
