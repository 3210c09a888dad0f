"""Observes the files that this process's Python code opens, and the commands that it starts.

From Python 3.8 on, an audit hook does this. Python 3.7 has none, so the functions are wrapped.
"""

from __future__ import annotations

import builtins
import functools
import io
import os
import subprocess
import sys
from typing import Any, Callable

_COMMANDS = {"subprocess.Popen": 1, "os.posix_spawn": 1, "os.system": 0}
"""For each audit event, the index of the command among the event's arguments."""


class _Wrapper:
    """Like a built-in function, and unlike a Python one, it does not become a method when a class stores it."""

    def __init__(self, owner: Any, name: str, before: Callable[..., None]) -> None:
        self._function, self._before = getattr(owner, name), before
        setattr(owner, name, functools.update_wrapper(self, self._function))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._before(*args, **kwargs)
        return self._function(*args, **kwargs)


def install(opening: Callable[[str, int], None], starting: Callable[[str], None]) -> None:
    """Install the hooks permanently. `opening` gets a path and its flags, and `starting` gets a command line."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "os.rename"):
            path, flags = (arguments[0], arguments[2]) if event == "open" else (arguments[1], os.O_WRONLY)
            if isinstance(path, (str, bytes, os.PathLike)):
                opening(os.fsdecode(path), flags)
        elif event in _COMMANDS:
            words = arguments[_COMMANDS[event]]
            starting(" ".join(map(os.fsdecode, words if isinstance(words, (list, tuple)) else [words])))

    def open_file(file: Any = None, mode: str = "r", *_: Any, **__: Any) -> None:
        audit("open", (file, mode, os.O_RDWR * bool(set(mode) & set("wxa+")) | os.O_APPEND * ("a" in mode)))

    if hasattr(sys, "addaudithook"):
        sys.addaudithook(audit)
        return
    for owner in (builtins, io):
        _Wrapper(owner, "open", open_file)
    for name in ("rename", "replace"):
        _Wrapper(os, name, lambda src, dst, **_: audit("os.rename", (src, dst)))
    _Wrapper(os, "open", lambda path, flags, *_, **__: audit("open", (path, None, flags)))
    _Wrapper(os, "system", lambda command: audit("os.system", (command,)))
    _Wrapper(subprocess._posixsubprocess, "fork_exec", lambda words, *_: audit("os.system", (words,)))  # type: ignore[attr-defined]
