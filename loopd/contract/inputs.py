"""What makes up a model: its code, the files that it reads, and the simulator's version. Each has a digest."""

from __future__ import annotations

import fnmatch
import hashlib
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Callable, Iterable

LOADED = "loaded"
"""The topic of the note whose data is an `InputsLoaded`."""
SIMULATOR = "the simulator's version"
PINNED = "pinned"
"""The folder in a run that keeps copies of the agents' code. Each file is named by its digest."""
LARGE_BYTES = 2**20
"""A file of at least this size is digested only when its `file_state` changes. A smaller file is digested each time."""
WEIGHTS = (
    ".pth", ".pt", ".ckpt", ".safetensors", ".bin", ".onnx", ".h5", ".keras", ".gguf", ".pth.tar", ".pt2", ".pb",
    ".engine", ".trt", ".tflite", ".msgpack", ".pdparams",
)  # fmt: skip
MEMBERS = (*WEIGHTS, ".pkl", ".npz", ".npy", ".joblib")
"""Files with the last four suffixes may be weights or caches. They count as weights if the model already has similar
files."""


def matcher(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)")


_NOT_INPUTS = matcher(re.findall(r"(?m)^\*.*", Path(__file__).with_name("not_inputs.txt").read_text()))


def is_of_a_model(path: str) -> bool:
    return path.endswith(WEIGHTS) or not _NOT_INPUTS.match(path)


def is_a_setting(path: str) -> bool:
    """Whether a file that the settings name is an input. Its folder does not matter, but a name like that of a secret
    or a cache rules it out."""
    return is_of_a_model(os.sep + os.path.basename(path))


def ignored(patterns: Iterable[str], homes: Iterable[object]) -> re.Pattern[str]:
    """Compile the patterns of `ignore`. A pattern with a slash is relative to one of `homes`, and a pattern that names
    a folder covers its files."""
    whole = [os.path.join(str(home) if "/" in one.rstrip("/") else "*", one) for home in homes for one in patterns]
    return matcher(os.path.normpath(one) + below for one in whole for below in ("", "/*"))


@dataclass(frozen=True)
class InputsLoaded:
    """What one attempt loaded, except what is already recorded for the agent (`KnownInputs`). It is empty for most
    attempts."""

    inputs: dict[str, str] = field(default_factory=dict)
    large: dict[str, str] = field(default_factory=dict)
    """The digests of large files, by `file_state`."""
    own: list[str] = field(default_factory=list)
    """Files that the agent writes itself, such as caches and logs."""
    appeared: dict[str, float] = field(default_factory=dict)
    """For each file that is not yet recorded, the earliest time at which the agent may have had it."""
    unread: list[str] | None = None
    """If a file appeared or is gone: the recorded files that were not loaded. None if the attempt was given no recorded
    files."""
    gone: list[str] = field(default_factory=list)
    """The weight files of the first counted attempt that no longer exist."""
    made: dict[str, str] = field(default_factory=dict)
    """Files that were written after the attempt began, and then read. They are scratch files, or downloads."""
    replaced: dict[str, str] = field(default_factory=dict)
    """The second value of each input that had two during the attempt."""
    code: dict[str, str] = field(default_factory=dict)
    """The modules that the agent imported, with the agent's file first."""
    pinned: str = ""
    """The digest of a table of those modules, and of all others that the agent could import."""
    ready: float = 0
    """When the agent gave its first control, if this may be its first counted attempt."""
    revision: int | None = None
    """The revision of the `KnownInputs` that the attempt was given."""


@dataclass(frozen=True)
class KnownInputs:
    """What an agent's counted attempts have loaded. The fields are as in `InputsLoaded`."""

    inputs: dict[str, str] = field(default_factory=dict)
    large: dict[str, str] = field(default_factory=dict)
    own: list[str] = field(default_factory=list)
    made: dict[str, str] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)
    pinned: str = ""
    first: list[str] = field(default_factory=list)
    """The files of the agent's first counted attempt, except those that are named after that attempt's route."""
    since: float = 0
    """When that attempt began."""
    ready: float = 0
    revision: int = 0
    """How many changes the user has accepted."""


def named_after(path: str, route: str, town: str) -> str:
    """A pattern for the route's id, or else its town, if the file's name contains it. Otherwise empty.

    A short id counts only after the word "route", because it could be an epoch number.
    """
    of_route = rf"(?<!\d){re.escape(route)}" if len(route) > 3 else rf"route[\W_]?0*{re.escape(route)}"
    patterns = (rf"(?i){word}(?!\d)" for word in (of_route, re.escape(town)) if word)
    return next((pattern for pattern in patterns if re.search(pattern, os.path.basename(path))), "")


def file_state(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def file_digest(descriptor: int) -> str:
    """Digest an open file, and close it."""
    digest = hashlib.sha256()
    with open(descriptor, "rb") as file:
        for block in iter(lambda: file.read(2**23), b""):
            digest.update(block)
    return digest.hexdigest()[:16]


def reached_from(texts: Iterable[str], files: Iterable[str], text_of: Callable[[str], str]) -> dict[str, str]:
    """The Python files that these texts may import, also through one another, with the text of each."""
    found: dict[str, str] = {}
    waiting, by_name = list(texts), defaultdict(list)
    for path in map(Path, files):
        by_name[path.parent.name if path.stem == "__init__" else path.stem].append(str(path))
    for text in waiting:
        for name in re.findall(r"\w+", " ".join(re.findall(r"(?:\bimport|\bfrom|\s-m) +(\([^)]*|[\w., ]+)", text))):
            found.update((path, text_of(path)) for path in by_name[name])
            waiting += map(found.__getitem__, by_name.pop(name))
    return found
