"""What pyodbc and the ODBC drivers need to be told, and what they can be asked."""

import struct
from datetime import datetime, timedelta, timezone

import pyodbc

_DATETIMEOFFSET, _CLR_TYPE = -155, -151
_ISOLATION_ATTRIBUTE = 1227
"""SQL_COPT_SS_TXN_ISOLATION."""
_ISOLATION_VALUES = {1: 1, 2: 2, 3: 4, 4: 8, 5: 32}
"""From the numbers of `sys.dm_exec_sessions` to the driver's."""
READ_COMMITTED = 2


def switch_pooling_off() -> None:
    """A pooled connection keeps its transaction and its locks when closed. pyodbc reads this at its first call."""
    pyodbc.pooling = False


def is_microsoft(connection: pyodbc.Connection) -> bool:
    name = connection.getinfo(pyodbc.SQL_DRIVER_NAME).lower()
    return "msodbcsql" in name or "sqlncli" in name


def read_every_type(connection: pyodbc.Connection) -> None:
    """pyodbc raises HY106 for these. Spatial and hierarchyid values come as bytes."""
    connection.add_output_converter(_DATETIMEOFFSET, _datetimeoffset)
    connection.add_output_converter(_CLR_TYPE, lambda value: value)


def isolation_level(connection: pyodbc.Connection) -> int:
    sql = "SELECT transaction_isolation_level FROM sys.dm_exec_sessions WHERE session_id = @@SPID;"
    return int(connection.execute(sql).fetchall()[0][0])


def in_transaction(connection: pyodbc.Connection, level: int) -> bool:
    """Whether a connection with autocommit off may have uncommitted work. `level` is its isolation level.

    The server cannot tell, since a driver may begin the next transaction as it commits the last. Microsoft's
    driver can: as ODBC requires, it refuses to set the isolation level once a statement has run in a transaction.
    """
    if not is_microsoft(connection):
        return bool(connection.execute("SELECT @@TRANCOUNT;").fetchall()[0][0])
    try:
        connection.set_attr(_ISOLATION_ATTRIBUTE, _ISOLATION_VALUES.get(level, READ_COMMITTED))
    except pyodbc.Error:
        return True
    return False


def _datetimeoffset(value: bytes | None) -> datetime | None:
    if value is None:
        return None
    year, month, day, hour, minute, second, nanoseconds, offset_hours, offset_minutes = struct.unpack("<6hI2h", value)
    zone = timezone(timedelta(hours=offset_hours, minutes=offset_minutes))
    return datetime(year, month, day, hour, minute, second, nanoseconds // 1000, zone)
