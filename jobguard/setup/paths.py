"""Whether policy files and the interpreter are where Agent can use them and ordinary users cannot change them."""

import os
import re
import stat
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from jobguard.config import sources
from jobguard.model.errors import JobguardError

_CROWDS = {"WD": "Everyone", "AU": "Authenticated Users", "BU": "Users", "IU": "Interactive", "DU": "Domain Users"}
_WRITE_NAMES = {"FA", "FW", "GA", "GW", "WD", "WO", "SD", "DC", "LC"}
_WRITE_BITS = 0x2 | 0x4 | 0x40 | 0x10000 | 0x40000 | 0x80000 | 0x10000000 | 0x40000000
_USER_PROFILE = r"(?i)(?:[\\/]{2}[?.][\\/])?[a-z]:[\\/]+Users[\\/]+(?!Public[\\/])"


class Unsafe(NamedTuple):
    why: str
    cure: str


def require_safe(python: str | None, policy_paths: Iterable[str]) -> None:
    found = [*(unsafe_interpreter(python) if python else ())]
    found += [each for path in dict.fromkeys(policy_paths) for each in unsafe_policies(path)]
    if found:
        lines = [f"{each.why} {each.cure}" for each in found]
        raise JobguardError("\n".join([*lines, "Nothing was changed. To accept the risk, add --allow-unsafe-paths."]))


def unsafe_policies(path: str) -> Iterator[Unsafe]:
    files = [source.name for source in sources.from_path(path)]
    folders = [os.path.dirname(each) for each in files if each != path]
    folders += [os.path.dirname(os.path.realpath(each)) for each in files if os.path.islink(each)]
    return _writable([path, *folders, *files], "a policy can name a program")


def unsafe_interpreter(python: str) -> Iterator[Unsafe]:
    places = [os.path.dirname(python), python]
    if python == sys.executable:
        places = [sys.prefix, sys.base_prefix, sysconfig.get_path("purelib"), *places]
    if private := next((each for each in places if re.match(_USER_PROFILE, each)), None):
        cure = "Install Python and jobguard for all users, such as under C:\\Program Files."
        yield Unsafe(f"{private} is in a user's profile, from where Agent cannot start Python.", cure)
    else:
        yield from _writable(places, "Agent runs it with a job's rights")


def _writable(paths: list[str], danger: str) -> Iterator[Unsafe]:
    """One finding for each place; the cure for a folder covers what is in it."""
    told: list[str] = []
    paths = [each for each in paths if os.path.exists(each)]
    for path in dict.fromkeys([*_open_parents(paths), *paths]):
        if not any(path.startswith(os.path.join(folder, "")) for folder in told) and (who := who_else_writes(path)):
            told.append(path)
            yield Unsafe(f"{path} can be written by {who}, and {danger}.", f"Let only DBAs write to it: {_cure(path)}")


def _open_parents(paths: list[str]) -> Iterator[str]:
    """Folders in which anybody could swap what they hold. On Windows, writing to a folder does not allow that."""
    parents = {parent for path in paths for parent in Path(path).resolve().parents} if sys.platform != "win32" else ()
    for parent in sorted(parents):
        if parent.stat().st_mode & (stat.S_IWOTH | stat.S_ISVTX) == stat.S_IWOTH:
            yield str(parent)


def _cure(path: str) -> str:
    return icacls_cure(path, os.path.isdir(path)) if sys.platform == "win32" else f"chmod -R go-w '{path}'"


def icacls_cure(path: str, is_folder: bool) -> str:
    """Groups are given by their SIDs, because their names are localised: Administrators, SYSTEM and Users."""
    inherited = "(OI)(CI)" if is_folder else ""
    grants = [
        f'"*{sid}:{inherited}{right}"'
        for sid, right in (("S-1-5-32-544", "F"), ("S-1-5-18", "F"), ("S-1-5-32-545", "RX"))
    ]
    return f'icacls "{path}" /reset /t and then icacls "{path}" /inheritance:r /grant:r {" ".join(grants)}'


def who_else_writes(path: str) -> str | None:
    if sys.platform == "win32":
        return crowd_in(_sddl(path))
    mode = os.stat(path).st_mode
    if mode & stat.S_IWOTH:
        return "everyone"
    return "its group" if mode & stat.S_IWGRP else None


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
