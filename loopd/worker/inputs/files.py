"""The files that one process's agent has read: which of them are its inputs, and their digests."""

from __future__ import annotations

import os
import re
import stat
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Callable, Container, Iterable, NamedTuple

from loopd.contract.inputs import LARGE_BYTES, MEMBERS, WEIGHTS, InputsLoaded, KnownInputs, file_digest, file_state

_SYSTEM = re.compile(
    r"/(proc|sys|dev(?!/shm/.)|etc|run(?!/media)|s?bin|lib(32|64)?|nix|snap|var/cache|opt/(rocm|cuda|nvidia)[^/]*"
    r"|usr/(local/)?(s?bin|lib\w*|share|include|cuda[^/]*))/|.*/((site|dist)-packages|lib/python[\d.]+|[^/]*\.egg)/"
)
_INSTALLED = (
    os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))) + os.sep,
    *(f"{prefix}/{part}/" for prefix in (sys.prefix, sys.base_prefix) for part in ("bin", "lib", "share", "ssl")),
)
_RECORDS = (".log", ".out", ".jsonl", ".csv", ".db", ".sqlite")
_CLOCK_SECONDS = 0.02
"""Files get their times from a clock that lags by up to this much."""


def is_system(path: str) -> bool:
    """Whether the file belongs to the operating system, the interpreter, an installed package or loopd."""
    return bool(_SYSTEM.match(path)) or path.startswith(_INSTALLED)


def paths_in(texts: Iterable[str], is_wanted: Callable[[str], bool] = os.path.isfile) -> set[str]:
    """Return the files that settings name, alone or within JSON, a command line or a list.

    Logs and databases are left out, because they are outputs.
    """
    separators = r"\+", r"[\"']", r"[\s\"'+,;:=\[\]{}]"
    words = {word for text in texts for each in separators for word in (text, *re.split(each, text))}
    paths = map(os.path.expanduser, words)
    return {os.path.abspath(path) for path in paths if is_wanted(path) and not path.endswith(_RECORDS)}


class _File(NamedTuple):
    digest: Future[str]
    status: os.stat_result
    appeared: float
    is_fresh: bool


class Files:
    def __init__(self) -> None:
        self.written: set[str] = set()
        self.read_so_far: dict[str, _File] = {}
        self._digests: dict[str, Future[str]] = {}
        self._hashing = ThreadPoolExecutor(2)
        self.begin(KnownInputs())

    def begin(self, baseline: KnownInputs) -> None:
        self.baseline, self.began = baseline, time.time() - _CLOCK_SECONDS
        self._in_this_attempt: set[str] = set()
        self.ready = 0.0

    def is_fresh(self, path: str) -> bool:
        """Whether the file may have been written by the agent.

        loopd cannot see the writes of native code, such as `torch.save`. So this includes any file that changed during
        this attempt, or while the agent loaded for its first counted attempt.
        """
        changed = _changed_at(path)
        return path in self.written or changed >= self.began or self.baseline.since < changed < self.baseline.ready

    def read(self, path: str, *, surely_loaded: bool = False) -> None:
        """Digest the file as it is now. Weights that Python is seen to load count as new, however old their file is."""
        with suppress(OSError):  # The agent cannot read it either.
            status = os.stat(path)
            if stat.S_ISREG(status.st_mode) and path not in self._in_this_attempt:
                appeared = time.time() if surely_loaded and path.endswith(WEIGHTS) else _changed_at(path)
                self.read_so_far[path] = _File(self._digest(path, status), status, appeared, self.is_fresh(path))
                self._in_this_attempt.add(path)

    def read_unseen(self, folders: Iterable[str], is_watched: Callable[[str], bool]) -> None:
        """Digest the weights that native code may have loaded too quickly for the sampler to see.

        Assume that the agent loaded the same weights as in its first counted attempt. If no weights are known from one
        of the `folders`, assume that it loaded all weights in that folder.
        """
        first = (path for path in self.baseline.first if path.endswith(WEIGHTS) and path not in self.read_so_far)
        for path in filter(is_watched, first):
            self.read(path)
            file = self.read_so_far.get(path)
            if file and file.digest.result() == self.baseline.inputs[path]:
                del self.read_so_far[path]
                self._in_this_attempt.discard(path)
        for folder in folders:
            known = (path for path in (*self.read_so_far.copy(), *self.baseline.inputs) if path.endswith(MEMBERS))
            if not any(path.startswith((folder, os.path.realpath(folder) + os.sep)) for path in known):
                there = (folder + name for name in os.listdir(folder) if name.endswith(WEIGHTS))
                for path in filter(is_watched, there):
                    self.read(path)

    def loaded(self, named: Container[str], wait: bool) -> InputsLoaded:
        """Return what differs from the agent's recorded files. A file in `named` is an input, even if it is fresh."""
        base, read = self.baseline, dict(self.read_so_far)
        # An older file that changes may have been edited by anyone. But a file that was created during the run, and
        # changes again after it was read, is taken to be the agent's own output.
        young = (path for path, file in read.items() if file.status.st_ctime >= (base.since or self.began))
        rewritten = {path for path in young if _changed_at(path) > read[path].appeared and path not in base.inputs}
        written, known = self.written.copy(), {*read, *base.inputs}
        own = {path for path in (written & known) | rewritten if not path.endswith(WEIGHTS) and os.path.exists(path)}
        saved = (path for path in written if path.endswith(MEMBERS) and path not in base.inputs and path not in named)
        own.update(path for path in saved if os.path.exists(path) and (path not in read or read[path].is_fresh))
        own.update(base.own)
        files = {path: file for path, file in read.items() if path not in own and (wait or file.digest.done())}
        digests = {path: file.digest.result() for path, file in files.items()}
        fresh = {path for path in files if read[path].is_fresh and path not in named and path not in base.inputs}
        inputs = {path: new for path, new in digests.items() if path not in fresh and base.inputs.get(path) != new}
        large = {file_state(f.status): digests[path] for path, f in files.items() if f.status.st_size >= LARGE_BYTES}
        made = {path: digests[path] for path in sorted(fresh) if os.path.exists(path)}
        unread = [path for path in (*base.inputs, *base.made) if path not in read and path.startswith("/")]
        lost = (path for path in base.first if path.endswith(MEMBERS) and path not in read and path not in own)
        gone = [path for path in lost if not os.path.exists(path) and base.inputs[path] not in digests.values()]
        return InputsLoaded(
            inputs=inputs,
            large={state: digest for state, digest in large.items() if state not in base.large},
            own=sorted(own.difference(base.own)),
            appeared={path: read[path].appeared for path in inputs if path not in base.inputs},
            unread=(unread if inputs or made or gone else []) if base.since else None,
            gone=gone,
            made=made,
            ready=0 if base.since else self.ready,
            revision=base.revision,
        )

    def _digest(self, path: str, status: os.stat_result) -> Future[str]:
        """A large file is digested in the background, while the agent loads it."""
        state, digest = file_state(status), Future()  # type: (str, Future[str])
        if status.st_size < LARGE_BYTES or state in self.baseline.large:
            digest.set_result(self.baseline.large.get(state) or file_digest(os.open(path, os.O_RDONLY)))
        elif state not in self._digests:
            self._digests[state] = self._hashing.submit(file_digest, os.open(path, os.O_RDONLY))
        return self._digests.get(state, digest)


def _changed_at(path: str) -> float:
    """The time of the last change to the file, or to the symbolic link at this path. 0 if the file is gone."""
    with suppress(OSError):
        return max(os.stat(path).st_ctime, os.lstat(path).st_ctime)
    return 0
