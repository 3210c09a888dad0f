"""The evaluators were written for Python 3.7. These put back, for them alone, what later versions have removed."""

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
    """They use `pkg_resources` only to ask for the client's version, and newer setuptools do not have it."""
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
    """The client of UE5 is not always a distribution that is named `carla`, and an egg on the path may be none."""

    def __init__(self, real: ModuleType) -> None:
        self._real = real

    def get_distribution(self, name: str) -> Any:
        try:
            return self._real.get_distribution(name)
        except Exception:
            if name != "carla":
                raise
        # Evaluators skip their check of the version for a build that has this one.
        return SimpleNamespace(version=release(idle_client().get_client_version()) or "leaderboard")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def _repair(module: ModuleType) -> None:
    for name, value in list(vars(module).items()):
        if value is ElementTree and not hasattr(ElementTree.Element, "getchildren"):
            setattr(module, name, SimpleNamespace(**{**vars(ElementTree), "parse": _parse}))
        elif isinstance(value, ModuleType) and value.__name__ == "pkg_resources":
            setattr(module, name, _Distributions(value))
