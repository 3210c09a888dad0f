"""Prints each file that a process or its descendants hold open or mapped: `python sampler.py PID`.

This also sees files that native code opens. The sampler is a separate process, because native code may hold the
interpreter's lock for as long as its file is open. It exits when its standard input closes. Each line is `r` or `w`,
followed by the path.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import select
import subprocess
import sys
import threading
from typing import Callable, Iterable, Iterator

SECONDS = 0.004
SLOW_ROUNDS = 10
"""The list of processes and their mappings take longer to read, and are read once in this many rounds."""


def open_files(pid: int) -> Iterator[tuple[str, bool]]:
    """Each path, and whether it is open for writing."""
    with contextlib.suppress(OSError):  # The process has ended.
        for entry in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(OSError):  # The file was closed.
                link = f"/proc/{pid}/fd/{entry}"
                path, mode = os.readlink(link), os.lstat(link).st_mode
                if os.readlink(link) == path:  # The descriptor may have been reused for another file meanwhile.
                    yield path, bool(mode & 0o200)


def mapped_files(pid: int) -> Iterator[tuple[str, bool]]:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/maps", "rb") as maps:
        for fields in (line.rstrip(b"\n").split(None, 5) for line in maps):
            if len(fields) == 6:
                yield os.fsdecode(fields[5]), fields[1][1::2] == b"ws"


class Sampler:
    def __init__(self, pids: Iterable[int], seen: Callable[[str, bool], None]) -> None:
        """`seen` gets each path and whether it is open for writing, in another thread."""
        command = [sys.executable, "-I", "-S", __file__, *map(str, pids)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdout
        self._lines, self._seen = self._process.stdout, seen
        self._lines.readline()
        self._listening = threading.Thread(target=self._listen, name="open-files", daemon=True)
        self._listening.start()

    def stop(self) -> None:
        """Stop the sampler, and wait until every file that it saw has been passed to `seen`."""
        self._process.kill()
        self._listening.join()
        self._process.communicate()

    def _listen(self) -> None:
        for line in self._lines:
            if line[1:2] == b"/":
                self._seen(os.fsdecode(line[1:-1]), line.startswith(b"w"))


def _extend(tree: set[int], known: set[int]) -> None:
    for pid in sorted({int(name) for name in os.listdir("/proc") if name.isdigit()} - known):
        known.add(pid)
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) in tree:
                tree.add(pid)


def _print_forever(roots: set[int]) -> None:
    tree, known = roots, {os.getpid()}
    printed: set[tuple[str, bool]] = set()
    os.write(1, b"\n")  # Tell the parent that sampling has started.
    for number in itertools.count():
        found = {file for pid in tree for file in open_files(pid)}
        if number % SLOW_ROUNDS == 0:
            _extend(tree, known)
            found.update(file for pid in tree for file in mapped_files(pid))
        for path, written in found - printed:
            os.write(1, (b"w" if written else b"r") + os.fsencode(path) + b"\n")
        printed |= found
        if select.select([0], [], [], SECONDS)[0]:
            return


if __name__ == "__main__":
    _print_forever(set(map(int, sys.argv[1:])))
