"""The checkout's own code, imported, and the means to wrap it."""

from __future__ import annotations

import functools
import hashlib
import importlib
import os
import re
import sys
from pathlib import Path
from typing import Any, Callable, Match

from loopd.contract.jobs import Checkout

Wrapper = Callable[..., Any]


class EvaluatorModules:
    def __init__(self, checkout: Checkout | None) -> None:
        assert checkout
        self.checkout = checkout
        sys.path[:0] = checkout.homes.values()
        self.is_version_1 = checkout.scenarios_file is not None
        self.main: Any = importlib.import_module(f"leaderboard.{checkout.script[:-3]}")
        self.routes: Any = sys.modules["leaderboard.scenarios.route_scenario"]
        self.sensors: Any = sys.modules["leaderboard.envs.sensor_interface"]
        self.wrapper: Any = sys.modules["leaderboard.autoagents.agent_wrapper"].AgentWrapper
        self.evaluator: Any = self.main.LeaderboardEvaluator
        self.manager: Any = self.main.ScenarioManager
        self.provider: Any = self.main.CarlaDataProvider

    def imported(self) -> dict[str, str]:
        """The SHA-256 of each file imported so far, by a name like `srunner/tools/x.py`, or else its whole path."""
        digests, packages = {}, self.checkout.homes
        for name, module in list(sys.modules.items()):
            path = getattr(module, "__dict__", {}).get("__file__") or ""
            # Scenarios are imported under their bare names, so their package is found from their path.
            homes = [home for package, home in packages.items() if path.startswith(os.path.join(home, package, ""))]
            if homes or (path and name.partition(".")[0] in packages):
                key = os.path.relpath(path, homes[0]) if homes else path
                digests[key] = hashlib.sha256(Path(path).read_bytes()).hexdigest()
        return dict(sorted(digests.items()))


def around(owner: Any, name: str) -> Callable[[Wrapper], None]:
    """Decorates a function that takes the place of `owner.name`, and is given the original as its first argument."""

    def install(wrapper: Wrapper) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapped(*args: Any, **kwargs: Any) -> Any:
            return wrapper(original, *args, **kwargs)

        setattr(owner, name, wrapped)

    return install


def after(owner: Any, name: str) -> Callable[[Callable[[Any], None]], None]:
    """Decorates a function that is given the instance, each time that its method `name` returns."""

    def install(follow: Callable[[Any], None]) -> None:
        @around(owner, name)
        def _(method: Wrapper, instance: Any, *args: Any, **kwargs: Any) -> Any:
            result = method(instance, *args, **kwargs)
            follow(instance)
            return result

    return install


def on_print(module: Any, pattern: str, on_match: Callable[[Match[str]], None]) -> None:
    """Call `on_match` whenever the module prints text that matches the pattern. The text is still printed."""

    def printing(*words: Any, **options: Any) -> None:
        print(*words, **options)
        found = re.search(pattern, " ".join(map(str, words)), re.DOTALL)
        if found:
            on_match(found)

    module.print = printing
