"""A process tree on Windows: a job object, which also ends the tree if Agent kills the drain."""

import ctypes
import subprocess
import sys
import threading
from ctypes import wintypes

assert sys.platform == "win32"

_CREATE_SUSPENDED = 0x4
_KILL_ON_JOB_CLOSE = 0x2000
_EXTENDED_LIMITS = 9
_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = wintypes.HANDLE


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags are set."""

    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("process_limit", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", wintypes.DWORD * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


class ProcessTree:
    flags = _CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW
    """The process starts suspended, so that it has no children before it joins the job."""

    @staticmethod
    def prepare() -> None:
        """A job object needs nothing before the process starts."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self._lock = threading.Lock()
        self._job: wintypes.HANDLE | None = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
        handle = wintypes.HANDLE(int(process._handle))  # type: ignore[attr-defined]
        if not (self._limit(_KILL_ON_JOB_CLOSE) and _kernel.AssignProcessToJobObject(self._job, handle)):
            error = ctypes.WinError(ctypes.get_last_error())
            process.kill()
            self.release()
            raise error
        ctypes.WinDLL("ntdll").NtResumeProcess(handle)

    def kill(self) -> None:
        with self._lock:
            if self._job:
                _kernel.TerminateJobObject(self._job, 1)

    def release(self) -> None:
        """The process has ended by itself; what it left running is its own affair."""
        with self._lock:
            self._limit(0)
            _kernel.CloseHandle(self._job)
            self._job = None

    def _limit(self, flags: int) -> bool:
        limits = _Limits(flags=flags)
        return bool(
            _kernel.SetInformationJobObject(self._job, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits))
        )
