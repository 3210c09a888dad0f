"""Tells a listener what this process's Python code opens, renames and looks up, and when its children run."""

from __future__ import annotations

import builtins
import functools
import io
import os
import subprocess
import sys
import time
from typing import Any, Callable

_WRITING = os.O_WRONLY | os.O_RDWR
_LOOK_UPS = (os.getenv.__code__, os.environ.get.__code__, os.environ.__contains__.__code__)


class InputListener:
    def opening(self, path: str, flags: int) -> None:
        """Called before the file is opened."""

    def looked_up(self, variable: str, code_file: str) -> None: ...

    def child_ran(self, began: float, ended: float) -> None: ...


class _Wrapper:
    """Like a built-in function, and unlike a Python one, it does not become a method when a class stores it."""

    def __init__(self, function: Any, before: Callable[..., None], after: Callable[[], None]) -> None:
        functools.update_wrapper(self, function)
        self._function, self._before, self._after = function, before, after

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._before(*args, **kwargs)
        result = self._function(*args, **kwargs)
        self._after()
        return result


def _nothing(*_: Any, **__: Any) -> None:
    pass


def _wrap(owner: Any, name: str, before: Callable[..., None] = _nothing, after: Callable[[], None] = _nothing) -> None:
    setattr(owner, name, _Wrapper(getattr(owner, name), before, after))


def install(listener: InputListener) -> None:
    """For the rest of this process's life."""
    _hook_files(listener)
    _hook_children(listener)
    _hook_variables(listener)


def _hook_files(listener: InputListener) -> None:
    def opening(path: Any, flags: int) -> None:
        if isinstance(path, (str, bytes, os.PathLike)):
            listener.opening(os.fsdecode(path), flags)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            opening(arguments[0], arguments[2])

    def open_file(file: Any = None, mode: str = "r", *_: Any, **__: Any) -> None:
        opening(file, (os.O_RDWR if set(mode) & set("wxa+") else 0) | (os.O_APPEND if "a" in mode else 0))

    if hasattr(sys, "addaudithook"):
        sys.addaudithook(audit)
    else:  # Python 3.7
        _wrap(builtins, "open", open_file)
        _wrap(io, "open", open_file)
        _wrap(os, "open", lambda path, flags, *_, **__: opening(path, flags))
    for name in ("rename", "replace"):
        _wrap(os, name, lambda src, dst, **_: opening(dst, os.O_WRONLY))
    _wrap(os, "readlink", lambda path, **_: opening(path, os.O_RDONLY))


def _hook_children(listener: InputListener) -> None:
    started = [0.0]

    def starting(*_: Any, **__: Any) -> None:
        started[0] = time.time()

    def ended() -> None:
        listener.child_ran(started[0], time.time())

    construct = subprocess.Popen.__init__

    @functools.wraps(construct)
    def popen(*args: Any, **kwargs: Any) -> None:
        starting()
        construct(*args, **kwargs)

    subprocess.Popen.__init__ = popen  # type: ignore[method-assign]
    os.register_at_fork(before=starting)
    _wrap(os, "system", starting, ended)
    _wrap(os, "waitpid", after=ended)


def _hook_variables(listener: InputListener) -> None:
    environ: Any = type(os.environ)
    look_up, iterate = environ.__getitem__, environ.__iter__
    listed: dict[str, str] = {}

    def names(self: Any) -> Any:
        for name in iterate(self):
            listed[name] = name
            yield name

    def value(self: Any, name: Any) -> Any:
        # A copy of the whole environment looks up the very objects that `names` gave it. That is not a use by name.
        if isinstance(name, str) and listed.get(name) is not name:
            caller = sys._getframe(1)
            while caller.f_back and (caller.f_code in _LOOK_UPS or _is_loopds(caller.f_globals)):
                caller = caller.f_back
            listener.looked_up(name, caller.f_code.co_filename)
        return look_up(self, name)

    environ.__getitem__, environ.__iter__ = value, names


def _is_loopds(module: dict[str, Any]) -> bool:
    """The loader wraps look-ups too, while it imports the agent."""
    return module.get("__name__") == "loopd.worker.model.environment"


def is_writing(flags: int) -> bool:
    return bool(flags & _WRITING)
