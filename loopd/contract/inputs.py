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
"""The folder of a run that keeps its agents' code, each file under its digest."""
LARGE_BYTES = 2**20
"""A file of this size is digested only when its `file_state` is new. A smaller one is digested each time."""
WEIGHTS = (
    ".pth", ".pt", ".ckpt", ".safetensors", ".bin", ".onnx", ".h5", ".keras", ".gguf", ".pth.tar", ".pt2", ".pb",
    ".engine", ".trt", ".tflite", ".msgpack", ".pdparams",
)  # fmt: skip
MEMBERS = (*WEIGHTS, ".pkl", ".npz", ".npy", ".joblib")
"""The last four may be weights or caches. They count as weights among others of their kind."""


def matcher(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)")


_NOT_INPUTS = matcher(re.findall(r"(?m)^\*.*", Path(__file__).with_name("not_inputs.txt").read_text()))


def is_of_a_model(path: str) -> bool:
    return path.endswith(WEIGHTS) or not _NOT_INPUTS.match(path)


def is_a_setting(path: str) -> bool:
    """For a file that the settings name: it is an input in any folder, unless its name is that of a key."""
    return is_of_a_model(os.sep + os.path.basename(path))


def ignored(patterns: Iterable[str], homes: Iterable[object]) -> re.Pattern[str]:
    """For `ignore`: a pattern with a slash starts at one of `homes`. One that names a folder covers its files."""
    whole = [os.path.join(str(home) if "/" in one.rstrip("/") else "*", one) for home in homes for one in patterns]
    return matcher(os.path.normpath(one) + below for one in whole for below in ("", "/*"))


@dataclass(frozen=True)
class InputsLoaded:
    """What one attempt loaded, less what its baseline holds already. So it is empty for most attempts."""

    inputs: dict[str, str] = field(default_factory=dict)
    large: dict[str, str] = field(default_factory=dict)
    """The digests of large files, by `file_state`."""
    own: list[str] = field(default_factory=list)
    """Files that the agent writes itself, such as caches and logs."""
    appeared: dict[str, float] = field(default_factory=dict)
    """For each file that the baseline lacks, the time since when the agent may have had it."""
    unread: list[str] | None = None
    """If a file appeared or is gone, the baseline's files that were not loaded. None if it was given no baseline."""
    gone: list[str] = field(default_factory=list)
    """Those of the first weights that no longer exist."""
    made: dict[str, str] = field(default_factory=dict)
    """Files that were written after the attempt began, and then read. They are scratch files, or downloads."""
    replaced: dict[str, str] = field(default_factory=dict)
    """The second value of each input that had two during the attempt."""
    code: dict[str, str] = field(default_factory=dict)
    """The modules that it imported, with the agent's file first."""
    pinned: str = ""
    """The digest of a table of those and all others that it could import."""
    ready: float = 0
    """When the agent gave its first control, if this may be its first counted attempt."""
    revision: int | None = None
    """That of its baseline."""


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
    """The files of its first counted attempt, less those that are named after that route."""
    since: float = 0
    """When that attempt began."""
    ready: float = 0
    revision: int = 0
    """How many changes the user has accepted."""


def named_after(path: str, route: str, town: str) -> str:
    """A pattern for the route's id, or else its town, if the file's own name holds it. A short id may be an epoch's."""
    of_route = rf"(?<!\d){re.escape(route)}" if len(route) > 3 else rf"route[\W_]?0*{re.escape(route)}"
    patterns = (rf"(?i){word}(?!\d)" for word in (of_route, re.escape(town)) if word)
    return next((pattern for pattern in patterns if re.search(pattern, os.path.basename(path))), "")


def file_state(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def digest_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def file_digest(descriptor: int) -> str:
    """It closes the file."""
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
