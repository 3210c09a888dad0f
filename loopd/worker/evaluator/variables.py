"""Detects the environment variables that the evaluator's code reads. In a fork, any of them may change the test."""

from __future__ import annotations

import os
import re
import site
import sys
from types import FrameType
from typing import Any, Callable, Iterator

from loopd.contract.jobs import CheckoutSpec
from loopd.contract.secrets import may_be_secret
from loopd.worker.evaluator.evaluator_modules import Wrapper, around

# These variables only hold paths. The official evaluators read them too, or loopd sets them.
_PLACES = ("CARLA_ROOT", "SCENARIO_RUNNER_ROOT", "LEADERBOARD_ROOT", "WORK_DIR", "ROUTES", "SAVE_PATH", "PATH", "HOME")
_SETTING = re.compile(r"[\w.,=+ {}-]{0,200}", re.ASCII)
_LOOPD = os.path.dirname(os.path.dirname(__file__))


def shown(name: str, value: str) -> str:
    """Format a variable for the log. Only a simple setting shows its value, never a path, address or credential."""
    is_setting = _SETTING.fullmatch(value) and not may_be_secret(name, value)
    return f"{name}={value}" if is_setting else f"{name} (its value is not logged)"


def watch_all(checkout: CheckoutSpec, on_read: Callable[[str, str | None], None]) -> None:
    """Call `on_read` when the evaluator first reads a variable, with the value that it has now, or None."""
    given, seen = dict(os.environ), set(_PLACES)
    own = tuple(os.path.join(home, package, "") for package, home in checkout.homes.items())
    libraries = (os.path.dirname(os.__file__), site.getusersitepackages(), *site.getsitepackages(), "<")
    copying: set[tuple[Any, int]] = set()

    @around(type(os.environ), "__iter__")
    def _(iterate: Wrapper, environ: Any) -> Any:
        copying.update(_place(frame) for frame in list(_callers())[:1])
        return iterate(environ)

    @around(type(os.environ), "__getitem__")
    def _(look_up: Wrapper, environ: Any, name: str) -> Any:
        if name not in seen and not str(name).upper().endswith("_PROXY"):
            frames = list(_callers())
            if frames and _place(frames[0]) not in copying and _is_evaluators(frames, own, libraries):
                seen.add(name)
                on_read(name, given.get(name))
        return look_up(environ, name)


def watch(checkout: CheckoutSpec, on_read: Callable[[str], None]) -> None:
    """Like `watch_all`, but only for variables that are set, and formatted for the log."""
    watch_all(checkout, lambda name, value: None if value is None else on_read(shown(name, value)))


def _place(frame: FrameType) -> tuple[Any, int]:
    return frame.f_code, frame.f_lasti


def _callers() -> Iterator[FrameType]:
    """The stack, from the code that asked `os.environ` outwards."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__name__", "").startswith(("loopd.worker.", "collections.abc")):
        frame = frame.f_back
    while frame:
        if frame.f_globals.get("__name__") not in ("os", "collections.abc"):
            yield frame
        frame = frame.f_back


def _is_evaluators(frames: list[FrameType], own: tuple[str, ...], libraries: tuple[str, ...]) -> bool:
    """Whether the evaluator read the variable, and not the agent or a library.

    A read also counts if it is in project code that the evaluator called, such as LEAD's traffic code.
    """
    reader = frames[0].f_code.co_filename
    if reader.startswith(libraries) and not reader.startswith(own):
        return False
    for frame in frames:
        if frame.f_code.co_filename.startswith(_LOOPD) or hasattr(type(frame.f_locals.get("self")), "run_step"):
            return False
        if frame.f_code.co_filename.startswith(own):
            return True
    return False
