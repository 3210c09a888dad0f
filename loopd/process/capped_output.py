"""Keeping a child's output file small. The child writes to the file itself, so that it never waits for loopd."""

import os
from dataclasses import dataclass
from pathlib import Path

HEAD_BYTES = 2**20
TAIL_BYTES = 4 * 2**20
MOST_BYTES = 16 * 2**20


@dataclass
class CappedOutput:
    """A position counts all that the child has written, and so stays valid when the file is cut."""

    path: Path
    removed: int = 0

    @property
    def end(self) -> int:
        return self.path.stat().st_size + self.removed

    def offset(self, position: int) -> int:
        """Where in the file to read on from this position."""
        return max(position - self.removed, min(position, HEAD_BYTES))

    def cut(self) -> None:
        """If the file is too long, take out its middle. The child appends, so it goes on at the new end."""
        if (size := self.path.stat().st_size) <= MOST_BYTES:
            return
        with self.path.open("r+b", buffering=0) as file:
            file.seek(size - TAIL_BYTES)
            file.seek(file.read(2**16).find(b"\n") + 1 + size - TAIL_BYTES)
            read_to, written_to = file.tell(), HEAD_BYTES
            gap = f"\n[loopd left out about {(read_to + self.removed - HEAD_BYTES) / 2**20:.0f} MiB here]\n"
            written_to += os.pwrite(file.fileno(), gap.encode(), written_to)
            for _ in range(3):  # The later rounds take what the child has written meanwhile.
                block = os.pread(file.fileno(), TAIL_BYTES, read_to)
                read_to += len(block)
                written_to += os.pwrite(file.fileno(), block, written_to)
            file.truncate(written_to)
        self.removed += read_to - written_to
