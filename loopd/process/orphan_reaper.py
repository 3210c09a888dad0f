"""A small process that outlives a killed daemon just long enough to end its children and remove its sockets.

It reads a line `pid born` for each child, and knows that the daemon is gone when its input ends.
"""

import shutil
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from loopd.process import trees

SOCKETS_PREFIX = "loopd-"


@dataclass(frozen=True)
class OrphanReaper:
    mark: str
    sockets: Path
    """A folder for the daemon's owner alone, with a path short enough for Unix sockets."""
    _pipe: IO[bytes]

    def watch(self, pid: int, born: float) -> None:
        """Raises BrokenPipeError if the reaper was killed."""
        self._pipe.write(f"{pid} {born}\n".encode())


@contextmanager
def orphan_reaper(grace: float) -> Iterator[OrphanReaper]:
    mark = f"{uuid.uuid4().hex}."
    with tempfile.TemporaryDirectory(prefix=SOCKETS_PREFIX, dir="/tmp") as sockets:
        command = [sys.executable, "-P", "-m", __name__, mark, sockets, str(grace)]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0, start_new_session=True
        ) as process:
            assert process.stdin
            yield OrphanReaper(mark, Path(sockets), process.stdin)


def remove_sockets(folder: Path) -> None:
    """Remove a dead daemon's sockets. The path may come from a log, so it must look like such a folder."""
    if folder.name.startswith(SOCKETS_PREFIX) and all(path.is_socket() for path in folder.glob("*")):
        shutil.rmtree(folder, ignore_errors=True)  # The reaper and a resume can both be at it.


def main(mark: str, sockets: str, grace: str) -> None:
    leaders = [(int(pid), float(born)) for pid, born in map(str.split, sys.stdin)]
    trees.end(mark, trees.still_there(leaders), min(float(grace), 2))
    remove_sockets(Path(sockets))


if __name__ == "__main__":
    main(*sys.argv[1:])
