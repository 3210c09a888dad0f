"""An agent's environment variables, which change with each attempt although its process lives on."""

from __future__ import annotations

import inspect
import os
import re
from contextlib import contextmanager
from types import CodeType
from typing import Iterator

from loopd.worker.model.messages import AttemptInfo, RouteInfo

_ENVIRON = type(os.environ)
_PLAIN = {name: getattr(_ENVIRON, name) for name in ("__getitem__", "__iter__")}


def placeholders(route: RouteInfo, attempt: AttemptInfo) -> dict[str, str]:
    return {
        "folder": attempt.folder,
        "route": route.route_id,
        "town": route.town,
        "seed": str(attempt.seed),
        "save_name": route.save_name,
        "routes_file": attempt.routes_file,
    }


def filled(templates: dict[str, str], values: dict[str, str]) -> dict[str, str]:
    """Braces around anything but a placeholder's name stay as they are."""
    return {
        name: re.sub(r"\{(\w+)\}", lambda match: values.get(match[1], match[0]), template)
        for name, template in templates.items()
    }


class CurrentFolder:
    """One path that always leads to the current attempt's folder, for an agent that reads it once, at import.

    It goes through a descriptor and not through a link on disk, so a killed server leaves nothing behind.
    """

    def __init__(self) -> None:
        self._descriptor = os.open(os.devnull, os.O_RDONLY)
        self.path = f"/proc/{os.getpid()}/fd/{self._descriptor}"

    def point_at(self, folder: str) -> None:
        opened = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
        os.dup2(opened, self._descriptor, inheritable=False)
        os.close(opened)


def named_at_import(code: CodeType, in_a_class: bool = False) -> Iterator[object]:
    """Yield a module's constants, except those in methods. They include the variables that it may read at import."""
    for constant in code.co_consts:
        if not isinstance(constant, CodeType):
            yield from constant if isinstance(constant, (tuple, frozenset)) else [constant]
        elif not (in_a_class and constant.co_flags & inspect.CO_OPTIMIZED):
            yield from named_at_import(constant, not constant.co_flags & inspect.CO_OPTIMIZED)


@contextmanager
def plain_environ() -> Iterator[None]:
    """Remove loopd's wrappers of `os.environ` inside the block, so that an in-process agent does not notice them.

    A route process uses the wrappers to detect which variables the evaluator reads.
    """
    watched = {name: method for name in _PLAIN for method in [getattr(_ENVIRON, name)] if method is not _PLAIN[name]}
    for name in watched:
        setattr(_ENVIRON, name, _PLAIN[name])
    try:
        yield
    finally:
        for name, method in watched.items():
            setattr(_ENVIRON, name, method)
