"""Prevents a replay from overwriting the files that the agent saved while it drove the route."""

from __future__ import annotations

import os
import re
import shutil
from contextlib import suppress


def redirected(templates: dict[str, str], variables: dict[str, str], folder: str, since: float) -> dict[str, str]:
    """Redirect each variable that names the route's output into the replay's `folder`.

    Such a variable is a path with a `{route}`, `{town}` or `{seed}` placeholder, where something was written `since`
    the route began.
    """
    moved = dict(variables)
    for name, value in variables.items():
        is_the_routes = "/" in value and re.search(r"\{(route|town|seed)\}", templates[name]) and "://" not in value
        if "{folder}" not in templates[name] and is_the_routes and _is_newer(value, since):
            moved[name] = os.path.join(folder, name, os.path.basename(value))
            os.makedirs(moved[name] if os.path.isdir(value) else os.path.dirname(moved[name]), exist_ok=True)
    return moved


def _is_newer(path: str, since: float) -> bool:
    below = (os.path.join(folder, name) for folder, _, names in os.walk(path) for name in names)
    with suppress(OSError):
        return os.path.getmtime(path) >= since or any(os.path.getmtime(file) >= since for file in below)
    return False


class Originals:
    """Backs up the files that a replay overwrites, and restores them afterwards.

    This is needed for an agent that builds its own output paths, which `redirected` cannot change.
    """

    def __init__(self, folder: str, route: str) -> None:
        self._folder = folder
        self._of_the_route = re.compile(rf"(?<![^\W_]){re.escape(route)}(?![^\W_])")
        self._copies: dict[str, str] = {}

    def keep(self, path: str, appending: bool) -> None:
        """A log that all routes append to is left alone, as other slots may be writing to it."""
        is_shared = appending and not self._of_the_route.search(os.sep.join(path.split(os.sep)[-2:]))
        if path not in self._copies and os.path.isfile(path) and not is_shared:
            self._copies[path] = shutil.copy2(path, os.path.join(self._folder, f"original{len(self._copies)}"))

    def restore(self) -> None:
        for path, copy in self._copies.items():
            shutil.move(copy, path)
