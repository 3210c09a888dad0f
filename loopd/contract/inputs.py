"""An agent's inputs: the files that it loads, the shell variables that it reads, and the simulator's version.

Each input has a name and a digest. A file's name is its path, and a variable's is `$NAME`.
"""

from __future__ import annotations

import hashlib
import os
import re
from dataclasses import dataclass, field

from loopd.contract.secrets import Mask, is_secret_name

LOADED = "loaded"
"""The topic of the note whose data is a `InputsLoaded`."""
SIMULATOR = "the simulator's version"
LARGE_BYTES = 2**20
"""A file of this size is digested only when its `file_state` is new. A smaller one is digested each time."""

_OF_THE_SESSION = re.compile(
    r"(SLURM|SBATCH|SRUN|PBS|LSB|LSF|SGE|JOB|OMPI|PMIX?|TORCHELASTIC|MASTER|SSH|TMUX|XDG|DBUS|LC|TERM|VSCODE|LOOPD)(_.*)?"
    r"|.*_VISIBLE_DEVICES|GPU_(RANK|ID|DEVICE_ORDINAL)|(LOCAL_|NODE_)?RANK|(LOCAL_)?WORLD_SIZE|(.*_)?(PORT|PROXY)"
    r"|HOST(NAME)?|USER|LOGNAME|SHELL|SHLVL|(OLD)?PWD|PATH|TE?MP(DIR)?|LANG|STY|WINDOW(ID)?|(WAYLAND_)?DISPLAY|XAUTHORITY"
    r"|COLUMNS|LINES|COLORTERM|(NO|FORCE)_COLOR|_",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class KnownInputs:
    """What an agent's counted attempts have loaded."""

    inputs: dict[str, str] = field(default_factory=dict)
    large: dict[str, str] = field(default_factory=dict)
    """The digests of large files, by `file_state`."""
    own: list[str] = field(default_factory=list)
    """Files that the agent writes itself, such as caches and logs."""
    first: list[str] = field(default_factory=list)
    """The files of its first counted attempt."""
    since: float = 0
    """When that attempt began."""
    revision: int = 0
    """How many changes the user has accepted."""


@dataclass(frozen=True)
class InputsLoaded:
    """What one attempt loaded, less what its baseline holds already. So it is empty for most attempts."""

    inputs: dict[str, str] = field(default_factory=dict)
    large: dict[str, str] = field(default_factory=dict)
    own: list[str] = field(default_factory=list)
    appeared: dict[str, float] = field(default_factory=dict)
    """For each file that the baseline lacks, when it was last written or renamed."""
    unread: list[str] | None = None
    """If a file appeared, those of `KnownInputs.first` that were not loaded. None if it was given no baseline."""


def is_compared(variable: str) -> bool:
    """Variables of the job and the terminal differ between honest attempts. A secret's digest must not be logged."""
    return not (_OF_THE_SESSION.fullmatch(variable) or is_secret_name(variable))


def variable_digest(value: str | None) -> str:
    """A password within the value, as in a URL, may change."""
    return "unset" if value is None else hashlib.sha256(os.fsencode(Mask()(value))).hexdigest()[:16]


def file_state(status: os.stat_result) -> str:
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def file_digest(descriptor: int) -> str:
    digest, offset = hashlib.sha256(), 0
    while True:
        block = os.pread(descriptor, 2**23, offset)
        if not block:
            return digest.hexdigest()[:16]
        digest.update(block)
        offset += len(block)
