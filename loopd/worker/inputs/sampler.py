"""Runs `open_files.py`, and passes on what it sees."""

from __future__ import annotations

import os
import subprocess
import sys
import threading
from typing import Callable, Iterable

from loopd.worker.inputs import open_files


class Sampler:
    def __init__(self, pids: Iterable[int], seen: Callable[[str, bool], None]) -> None:
        """`seen` gets each path and whether it is open for writing, in another thread."""
        command = [sys.executable, "-I", "-S", open_files.__file__, *map(str, pids)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdout
        self._lines, self._seen = self._process.stdout, seen
        self._lines.readline()
        self._listening = threading.Thread(target=self._listen, name="open-files", daemon=True)
        self._listening.start()

    def stop(self) -> None:
        """Return once all that it saw has been passed on."""
        self._process.kill()
        self._listening.join()
        self._process.communicate()

    def _listen(self) -> None:
        for line in self._lines:
            if line[1:2] == b"/":
                self._seen(os.fsdecode(line[1:-1]), line.startswith(b"w"))
