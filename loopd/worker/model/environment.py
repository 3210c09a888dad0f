"""An agent's environment variables, which change with each attempt although its process lives on."""

from __future__ import annotations

import os
import re
from contextlib import contextmanager
from typing import Any, Iterator

from loopd.worker.model.messages import AttemptInfo, RouteInfo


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


@contextmanager
def recording_reads() -> Iterator[set[str]]:
    """The names of the variables that are looked up meanwhile, set or not."""
    names: set[str] = set()
    environ = type(os.environ)
    look_up = environ.__getitem__

    def recorded(self: Any, name: Any) -> Any:
        names.add(name)
        return look_up(self, name)

    environ.__getitem__ = recorded  # type: ignore[method-assign]
    try:
        yield names
    finally:
        environ.__getitem__ = look_up  # type: ignore[method-assign]
