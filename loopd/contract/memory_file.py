"""A file in memory that has no name, so a crash leaks nothing."""

import ctypes
import os
import platform

_libc = ctypes.CDLL(None, use_errno=True)  # Python 3.7, and conda's builds of later ones, have no os.memfd_create.
_SYSTEM_CALLS = {"x86_64": 319, "aarch64": 279, "ppc64le": 360}
_CLOSE_ON_EXEC = 1


def memory_file(name: bytes) -> int:
    """Returns its descriptor, or raises OSError."""
    if hasattr(_libc, "memfd_create"):
        descriptor = _libc.memfd_create(name, _CLOSE_ON_EXEC)
    else:  # A glibc before 2.27 has no such function, but CentOS 7's kernel has the system call.
        descriptor = _libc.syscall(ctypes.c_long(_SYSTEM_CALLS.get(platform.machine(), -1)), name, _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return int(descriptor)
