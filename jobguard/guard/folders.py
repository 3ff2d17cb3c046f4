"""Whether people other than administrators can write to a policy file or folder."""

import os
import re
import stat
import sys

_CROWDS = {"WD": "Everyone", "AU": "Authenticated Users", "BU": "Users", "IU": "Interactive", "DU": "Domain Users"}
_WRITE_NAMES = {"FA", "FW", "GA", "GW", "WD", "WO", "SD", "DC", "LC"}
_WRITE_BITS = 0x2 | 0x4 | 0x40 | 0x10000 | 0x40000 | 0x80000 | 0x10000000 | 0x40000000


def who_else_writes(path: str) -> str | None:
    if sys.platform == "win32":
        return crowd_in(_sddl(path))
    mode = os.stat(path).st_mode
    return "everyone" if mode & stat.S_IWOTH else "its group" if mode & stat.S_IWGRP else None


def crowd_in(sddl: str) -> str | None:
    """The first broad Windows group that a security descriptor allows to write."""
    for rights, trustee in re.findall(r"\(A;[^;]*;([^;]*);[^;]*;[^;]*;(\w+)\)", sddl):
        writes = (
            int(rights, 16) & _WRITE_BITS if rights.startswith("0x") else _WRITE_NAMES & set(re.findall("..", rights))
        )
        if writes and trustee in _CROWDS:
            return _CROWDS[trustee]
    return None


if sys.platform == "win32":
    import ctypes

    def _sddl(path: str) -> str:
        security, dacl = ctypes.WinDLL("advapi32", use_last_error=True), 4
        descriptor, needed, text = ctypes.create_string_buffer(1 << 17), ctypes.c_ulong(), ctypes.c_wchar_p()
        convert = security.ConvertSecurityDescriptorToStringSecurityDescriptorW
        if not (
            security.GetFileSecurityW(path, dacl, descriptor, len(descriptor), ctypes.byref(needed))
            and convert(descriptor, 1, dacl, ctypes.byref(text), None)
        ):
            raise ctypes.WinError(ctypes.get_last_error())
        try:
            return text.value or ""
        finally:
            ctypes.WinDLL("kernel32").LocalFree(text)
