"""Server names. Nothing here needs an ODBC driver."""

import re
import socket

_LOCAL_NAMES = ("", ".", "(local)", "localhost")


def is_local(server: str) -> bool:
    """Whether a server name means this machine. A cluster's name does on the node that owns its address."""
    host = re.split(r"[\\,]", re.sub(r"(?i)^(tcp|lpc|np|admin):(\\\\)?", "", server.strip()))[0].strip().lower()
    if host in (*_LOCAL_NAMES, socket.gethostname().lower()):
        return True
    try:
        for family, kind, _, _, address in socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM):
            with socket.socket(family, kind) as probe:
                probe.bind(address)
    except (OSError, UnicodeError):
        return False
    return True
