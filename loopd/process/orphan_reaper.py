"""A small process that outlives a killed daemon just long enough to end its children and remove its sockets.

It reads a JSON line for each child and each stop command, and knows that the daemon is gone when its input ends.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from loopd.process import trees
from loopd.process.stop_commands import StopCommand

SOCKETS_PREFIX = "loopd-"


@dataclass(frozen=True)
class OrphanReaper:
    mark: str
    sockets: Path
    """A folder for the daemon's owner alone, with a path short enough for Unix sockets."""
    _pipe: IO[bytes]

    def watch(self, pid: int, born: float) -> None:
        """Raises BrokenPipeError if the reaper was killed."""
        self._tell({"child": [pid, born]})

    def stop_later(self, stop: StopCommand) -> None:
        """Have the reaper run the stop command if it is still due when the daemon is gone. Raises as `watch` does."""
        self._tell({"stop": vars(stop)})

    def _tell(self, message: dict[str, object]) -> None:
        self._pipe.write(json.dumps(message).encode() + b"\n")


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
        shutil.rmtree(folder, ignore_errors=True)  # The reaper and a resume may both be removing it.


def main(mark: str, sockets: str, grace: str) -> None:
    messages = [json.loads(line) for line in sys.stdin if line.endswith("\n")]
    leaders = [message["child"] for message in messages if "child" in message]
    trees.end(mark, trees.still_there(leaders), min(float(grace), 2))
    stops = [StopCommand(**message["stop"]) for message in messages if "stop" in message]
    with ThreadPoolExecutor() as pool:
        troubles = list(pool.map(StopCommand.run_if_due, stops))
    remove_sockets(Path(sockets))
    for trouble in filter(None, troubles):
        print(f"loopd: {trouble}", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
