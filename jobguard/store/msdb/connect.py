"""Connection strings, and plain words for what the driver reports."""

import re

import pyodbc

from jobguard.model.errors import JobguardError, UnreachableError
from jobguard.store.msdb.driver import switch_pooling_off
from jobguard.store.msdb.hosts import is_local

REFUSAL = 50000
"""The number with which jobguard's own procedures refuse a call."""
_BAD_CERTIFICATE = {-2146893019, -2146893022}
"""Windows's numbers for an untrusted certificate and for one with another name. Their text is localised."""
_NO_DRIVER = "Install Microsoft's ODBC Driver 18 for SQL Server, or name a driver in --connection."


def for_server(server: str, trust_certificate: bool = False) -> str:
    """Integrated authentication with the newest Microsoft driver. Only this machine is trusted unverified."""
    switch_pooling_off()
    drivers = {
        int(found[1] or found[2]): name
        for name in pyodbc.drivers()
        if (found := re.fullmatch(r"ODBC Driver (\d+) for SQL Server|SQL Server Native Client (11)\.0", name))
    }
    if not drivers:
        raise JobguardError(f"No Microsoft ODBC driver is installed. {_NO_DRIVER}")
    trusted = "yes" if trust_certificate or is_local(server) else "no"
    return (
        f"DRIVER={{{drivers[max(drivers)]}}};SERVER={{{server.replace('}', '}}')}}};DATABASE=msdb;"
        f"Trusted_Connection=yes;Encrypt=yes;TrustServerCertificate={trusted};APP=jobguard"
    )


def error_parts(error: pyodbc.Error) -> tuple[str, set[int], str]:
    """The SQLSTATE, SQL Server's error numbers, and the message without the driver's labels."""
    state, raw = (str(error.args[0]), str(error.args[-1])) if error.args else ("", "")
    if raw == "HY106":  # pyodbc gives this one error's message first.
        state, raw = raw, state
    numbers = {int(number) for number in re.findall(r"\((-?\d+)\)(?= \(SQL\w+\)|; \[|$)", raw)}
    records = [
        re.sub(r"^(\[[^\]]*\] ?)+| \(-?\d+\)( \(SQL\w+\))?$", "", each) for each in re.split(r"; (?=\[\w{5}\] )", raw)
    ]
    return state, numbers, " ".join(dict.fromkeys(records[:3])).strip()


def plain(error: pyodbc.Error) -> JobguardError:
    """A fault of jobguard's own use of the server, with its cure."""
    state, numbers, text = error_parts(error)
    if state in ("IM002", "IM003", "IM014") or "Can't open lib" in text:
        return JobguardError(f"The ODBC driver could not be loaded ({text}). {_NO_DRIVER}")
    if state == "28000" or numbers & {18456, 4060}:
        return JobguardError(
            f"The server refused the login ({text}). Check its name and password. "
            "If it is a job's owner or proxy, have a DBA run `jobguard grants` for the job."
        )
    # OpenSSL, on other systems, has no number for it and speaks English alone.
    if state.startswith("08") and (numbers & _BAD_CERTIFICATE or "certificate" in text.lower()):
        return JobguardError(
            f"The server's certificate is not trusted ({text}). Use the name on the certificate, "
            "install one that this machine trusts, or add --trust-server-certificate."
        )
    if state.startswith(("08", "HYT")):
        return UnreachableError(f"The server did not answer ({text}). Check its name, and that SQL Server is running.")
    if REFUSAL in numbers:
        return JobguardError(text)
    if 2812 in numbers or re.search(r"(procedure|schema) \S*(jobguard|snapshot).* does not exist", text):
        return JobguardError(f"jobguard is not installed on this server ({text}). Run `jobguard install`.")
    if numbers & {229, 916, 15406} or "permission denied" in text:
        return JobguardError(f"A permission is missing ({text}). Have a DBA run `jobguard grants` for the job.")
    return JobguardError(text)
