"""The files of one process's agent: which of them are its inputs, and their digests."""

from __future__ import annotations

import os
import re
import stat
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Iterable, NamedTuple

from loopd.contract.inputs import LARGE_BYTES, InputsLoaded, KnownInputs, file_digest, file_state
from loopd.contract.secrets import is_secret_file

_LOOPD = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
_SYSTEM = re.compile(
    r"/(proc|sys|dev(?!/shm/.)|etc|run(?!/media)|s?bin|lib(32|64)?|nix|snap|var/cache|opt/(rocm|cuda|nvidia)[^/]*"
    r"|usr/(local/)?(s?bin|lib\w*|share|include|cuda[^/]*))/"
    r"|.*/((site|dist)-packages|__pycache__|carlaCache|\.nv|\.triton|\.config|[^/]*\.egg)/"
)
_PREFIXES = {sys.prefix, sys.base_prefix}
_INTERPRETER = tuple(
    os.path.join(prefix, folder, "") for prefix in _PREFIXES for folder in ("bin", "lib", "share", "ssl")
)
_RECORDS = (".log", ".out", ".jsonl", ".csv", ".db", ".sqlite")
_WEIGHTS = (".pth", ".pt", ".ckpt", ".safetensors", ".bin", ".onnx", ".h5", ".keras", ".gguf", ".pth.tar")
_CLOCK_SECONDS = 0.02
"""Files get their times from a clock that lags by up to this much."""


def is_system(path: str) -> bool:
    """Whether the file belongs to the operating system, the interpreter, an installed package or loopd."""
    return bool(_SYSTEM.match(path)) or path.startswith((*_INTERPRETER, _LOOPD + os.sep, "<"))


def paths_in(texts: Iterable[str]) -> set[str]:
    """The files that settings name: alone, or within JSON, a command line or a list."""
    separators = r"\+", r"[\"']", r"[\s\"'+,;:=\[\]{}]"
    words = {word for text in texts for each in separators for word in (text, *re.split(each, text))}
    return {os.path.abspath(path) for path in map(os.path.expanduser, words) if os.path.isfile(path)}


def is_record(path: str) -> bool:
    """Whether its name is that of a log or a database, which native code may write unseen."""
    return path.endswith(_RECORDS)


def is_weights(path: str) -> bool:
    """Whether its name is that of a checkpoint. An agent that rewrites its checkpoint has become another model."""
    return path.endswith(_WEIGHTS)


class _File(NamedTuple):
    digest: Future[str]
    status: os.stat_result


class Files:
    def __init__(self) -> None:
        self.baseline = KnownInputs()
        self._read: dict[str, _File] = {}
        self._digests: dict[str, Future[str]] = {}
        self._written: set[str] = set()
        self._read_first: set[str] = set()
        self._children: list[tuple[float, float]] = []
        self._lock = threading.RLock()
        self._hashing = ThreadPoolExecutor(2)

    def read(self, path: str, least_bytes: int = 0) -> None:
        """Digest the file as it is now. A large one is digested in the background, while the agent loads it."""
        if is_secret_file(path):  # A token may be rotated, and its digest must not be logged.
            return
        is_made_here = path in self._written and path not in self._read_first
        try:
            status = os.stat(path)
            if not stat.S_ISREG(status.st_mode) or status.st_size < least_bytes or is_made_here:
                return
            with self._lock:
                self._read[path] = _File(self._digest(path, status), status)
                self._read_first.add(path)
        except OSError:
            return  # The agent cannot read it either.

    def wrote(self, path: str) -> None:
        self._written.add(path)

    def child_ran(self, began: float, ended: float) -> None:
        self._children.append((began - _CLOCK_SECONDS, ended))

    def loaded(self, named: set[str], weights: set[str], wait: bool) -> InputsLoaded:
        """What differs from the baseline. A file of `weights` that was read stays an input, whoever overwrites it."""
        base = self.baseline
        with self._lock:
            read, written = dict(self._read), self._written.copy()
        written.update(path for path in {*read, *base.inputs} if self._is_a_childs(path))
        written -= (weights & self._read_first) - set(base.own)
        own = written & {*read, *named, *base.inputs}
        skipped = written.union(base.own)
        files = {path: file for path, file in read.items() if path not in skipped and (wait or file.digest.done())}
        digests = {path: file.digest.result() for path, file in files.items()}
        large = {file_state(f.status): digests[path] for path, f in files.items() if f.status.st_size >= LARGE_BYTES}
        appeared = {path: file.status.st_ctime for path, file in files.items() if path not in base.inputs}
        return InputsLoaded(
            inputs={path: digest for path, digest in digests.items() if base.inputs.get(path) != digest},
            large={state: digest for state, digest in large.items() if state not in base.large},
            own=sorted(own.difference(base.own)),
            appeared=appeared,
            unread=[path for path in base.first if appeared and path not in read] if base.first else None,
        )

    def __contains__(self, path: str) -> bool:
        return path in self._read

    def _is_a_childs(self, path: str) -> bool:
        try:
            written = os.stat(path).st_mtime if self._children else 0
        except OSError:
            return False
        return any(began <= written <= ended for began, ended in self._children)

    def _digest(self, path: str, status: os.stat_result) -> Future[str]:
        state, large = file_state(status), status.st_size >= LARGE_BYTES
        if large and state in self._digests:
            return self._digests[state]
        digest: Future[str] = Future()
        if state in self.baseline.large:
            digest.set_result(self.baseline.large[state])
        elif large:
            digest = self._digests[state] = self._hashing.submit(_digest_and_close, os.open(path, os.O_RDONLY))
        else:
            digest.set_result(_digest_and_close(os.open(path, os.O_RDONLY)))
        return digest


def _digest_and_close(descriptor: int) -> str:
    try:
        return file_digest(descriptor)
    finally:
        os.close(descriptor)
