import os
from types import SimpleNamespace

from loopd.contract import memory_file


def test_a_libc_without_memfd_create_still_gives_a_file_in_memory(monkeypatch):
    monkeypatch.setattr(memory_file, "_libc", SimpleNamespace(syscall=memory_file._libc.syscall))
    with open(memory_file.memory_file(b"frames"), "rb") as file:
        assert os.readlink(f"/proc/self/fd/{file.fileno()}").startswith("/memfd:frames")
        assert not os.get_inheritable(file.fileno())
