"""Restores what later Python versions have removed, for the evaluators only. They were written for Python 3.7."""

from __future__ import annotations

import importlib.util
import sys
from contextlib import contextmanager
from types import ModuleType, SimpleNamespace
from typing import Any, Iterator
from xml.etree import ElementTree

from loopd.worker.world import idle_client, release


@contextmanager
def around_the_import() -> Iterator[None]:
    """Provide `pkg_resources`, which newer setuptools lack. Evaluators use it only to get the client's version."""
    is_missing = importlib.util.find_spec("pkg_resources") is None
    if is_missing:
        sys.modules["pkg_resources"] = ModuleType("pkg_resources")
    try:
        yield
    finally:
        if is_missing:
            del sys.modules["pkg_resources"]
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in ("leaderboard", "srunner"):
            _repair(module)


class _Element(ElementTree.Element):
    def getchildren(self) -> list[ElementTree.Element]:
        return list(self)


def _parse(source: Any, parser: Any = None) -> Any:
    builder = ElementTree.TreeBuilder(element_factory=_Element)
    return ElementTree.parse(source, parser or ElementTree.XMLParser(target=builder))


class _Distributions:
    """Wraps `pkg_resources`, so that it always finds a version for `carla`.

    The UE5 client's distribution may have another name, and an egg on the path may not count as a distribution.
    """

    def __init__(self, real: ModuleType) -> None:
        self._real = real

    def get_distribution(self, name: str) -> Any:
        try:
            return self._real.get_distribution(name)
        except Exception:
            if name != "carla":
                raise
        # Evaluators skip their version check if the version is "leaderboard".
        return SimpleNamespace(version=release(idle_client().get_client_version()) or "leaderboard")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def _repair(module: ModuleType) -> None:
    for name, value in list(vars(module).items()):
        if value is ElementTree and not hasattr(ElementTree.Element, "getchildren"):
            setattr(module, name, SimpleNamespace(**{**vars(ElementTree), "parse": _parse}))
        elif isinstance(value, ModuleType) and value.__name__ == "pkg_resources":
            setattr(module, name, _Distributions(value))
