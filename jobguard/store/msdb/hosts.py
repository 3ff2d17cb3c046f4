"""Server names. Nothing here needs an ODBC driver."""

import re
import socket
from typing import Any

_LOCAL_NAMES = ("", ".", "(local)", "localhost")


def is_local(server: str) -> bool:
    """Whether a server name means this machine. A cluster's name does on the node that owns its address."""
    host = re.split(r"[\\,]", re.sub(r"(?i)^(tcp|lpc|np|admin):(\\\\)?", "", server.strip()))[0].strip().lower()
    if host in (*_LOCAL_NAMES, socket.gethostname().lower()):
        return True
    try:
        addresses = socket.getaddrinfo(host, 0, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return False
    # The name of a multi-subnet cluster has the address of its offline subnet as well.
    return any(_is_ours(family, address) for family, _, _, _, address in addresses)


def _is_ours(family: socket.AddressFamily, address: tuple[Any, ...]) -> bool:
    try:
        with socket.socket(family, socket.SOCK_STREAM) as probe:
            probe.bind(address)
    except OSError:
        return False
    return True
