"""A child's output file. The child writes to it directly, so that it never waits for loopd.

loopd holds the file open, so it can keep reading even if the user deletes or empties the file.
"""

import os
import threading
import weakref
from pathlib import Path
from typing import IO

HEAD_BYTES = 2**20
TAIL_BYTES = 4 * 2**20
MOST_BYTES = 16 * 2**20
LAST_WORDS_BYTES = 2**20


class CappedOutput:
    """A position counts all bytes that the child has written, so it stays valid when the file is shortened."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        weakref.finalize(self, os.close, self._file)
        self._size = self._head = self._removed = 0
        self._lock = threading.RLock()

    def for_the_child(self) -> IO[bytes]:
        return open(f"/proc/self/fd/{self._file}", "ab")

    def end(self) -> int:
        with self._lock:
            size = os.fstat(self._file).st_size
            if size < self._size:  # The user has emptied it.
                self._head, self._removed = 0, self._removed + self._size
            self._size = size
            return size + self._removed

    def read(self, position: int, most: int) -> tuple[bytes, int]:
        """Return what the file still holds from this position on, and the position after that."""
        with self._lock:
            self.end()
            offset = max(position - self._removed, self._head)
            chunk = os.pread(self._file, most, offset)
            return chunk, self._removed + offset + len(chunk)

    def last_words(self, since: int = 0) -> str:
        start = max(since, self.end() - LAST_WORDS_BYTES)
        text = self.read(start, LAST_WORDS_BYTES)[0].decode(errors="replace")
        return text.partition("\n")[2] if start > since else text

    def cut(self) -> None:
        """If the file is too long, remove its middle. The child appends, so it continues at the new end."""
        with self._lock:
            if (size := self.end() - self._removed) <= MOST_BYTES:
                return
            read_to = size - TAIL_BYTES + os.pread(self._file, 2**16, size - TAIL_BYTES).find(b"\n") + 1
            gap = f"\n[loopd left out about {(read_to + self._removed - HEAD_BYTES) / 2**20:.0f} MiB here]\n"
            written_to = HEAD_BYTES + os.pwrite(self._file, gap.encode(), HEAD_BYTES)
            for _ in range(3):  # The later rounds copy what the child has written meanwhile.
                block = os.pread(self._file, TAIL_BYTES, read_to)
                read_to += len(block)
                written_to += os.pwrite(self._file, block, written_to)
            os.ftruncate(self._file, written_to)
            self._size, self._head, self._removed = written_to, HEAD_BYTES, self._removed + read_to - written_to
