"""Imports the checkout's own code, and provides helpers to wrap it."""

from __future__ import annotations

import functools
import hashlib
import importlib
import inspect
import os
import re
import sys
import traceback
from pathlib import Path
from typing import Any, Callable, Match

from loopd.contract.jobs import CheckoutSpec
from loopd.worker.clients import wrap
from loopd.worker.evaluator import newer_pythons

Wrapper = Callable[..., Any]


class Unfit(Exception):
    """loopd cannot run this evaluator. The text says why, and what to do."""


class EvaluatorModules:
    """The classes and modules that the evaluator's script really uses.

    They are found by following its imports, because forks keep changed copies of modules beside the stock ones.
    """

    def __init__(self, checkout: CheckoutSpec | None) -> None:
        assert checkout
        self.checkout = checkout
        self._imported: dict[str, str] = {}
        sys.path[:0] = checkout.homes.values()
        self.is_version_1 = checkout.scenarios_file is not None
        with newer_pythons.around_the_import():
            self.main: Any = importlib.import_module(f"leaderboard.{checkout.script[:-3]}")
        self.evaluator = self._find("LeaderboardEvaluator", "run", "_register_statistics")
        self.manager = self._find("ScenarioManager", "load_scenario", "run_scenario", "stop_scenario")
        self.routes: Any = sys.modules[self._find("RouteScenario").__module__]
        self.wrapper = self._find("AgentWrapper", "setup_sensors", near=self.manager)
        self.sensors: Any = sys.modules[self._find("SensorInterface", "get_data", near=self.wrapper).__module__]
        self.tracks = self._find("Track", near=self.wrapper)
        self.provider = self._find(_provider_name(), "get_world", "get_map")
        self.clock = self._find("GameTime", "get_frame", "get_time")
        self._names_frame = len(inspect.signature(self.sensors.SensorInterface.get_data).parameters) > 1
        for owner, name in ((self.main, "main"), (self.routes, "RouteCompletionTest")):
            _require(owner, name)

    def _find(self, name: str, *members: str, near: Any = None) -> Any:
        """The class of this name that is fewest imports away from the script, or from the module of `near`."""
        queue = [sys.modules[near.__module__] if near else self.main, self.main]
        for module in queue:
            if isinstance(vars(module).get(name), type):
                for member in members:
                    _require(vars(module)[name], member)
                return vars(module)[name]
            for value in list(vars(module).values()):
                home = value if inspect.ismodule(value) else sys.modules.get(str(getattr(value, "__module__", "")))
                if home and home not in queue and home.__name__.partition(".")[0] in ("leaderboard", "srunner"):
                    queue.append(home)
        return _require(self.main, name)

    def read_sensors(self, interface: Any) -> Any:
        """Read the sensors as the agents' base class does. In Leaderboard 1.0, `get_data` takes no frame."""
        return interface.get_data(*[self.clock.get_frame()] * self._names_frame)

    def change_readings(self, kind: str, change: Callable[[Any], Any]) -> None:
        """Apply `change` to each reading of every sensor of this kind, before the agent gets it."""
        tags = set()

        @around(self.sensors.SensorInterface, "register_sensor")
        def _(register: Wrapper, interface: Any, tag: str, its_kind: str, sensor: Any) -> None:
            register(interface, tag, its_kind, sensor)
            if its_kind == kind:
                tags.add(tag)

        @around(self.sensors.SensorInterface, "update_sensor")
        def _(update: Wrapper, interface: Any, tag: str, reading: Any, frame: int) -> None:
            update(interface, tag, change(reading) if tag in tags else reading, frame)

    def imported(self) -> dict[str, str]:
        """The SHA-256 of each file imported so far, by a name like `srunner/tools/x.py`, or else its whole path.

        A file is read once, since a later change does not affect the code that is running.
        """
        digests, packages = self._imported, self.checkout.homes
        for name, module in list(sys.modules.items()):
            path = getattr(module, "__dict__", {}).get("__file__") or ""
            # Scenarios are imported under their bare names, so their package is found from their path.
            homes = [home for package, home in packages.items() if path.startswith(os.path.join(home, package, ""))]
            if homes or (path and name.partition(".")[0] in packages):
                key = os.path.relpath(path, homes[0]) if homes else path
                digests[key] = digests.get(key) or hashlib.sha256(Path(path).read_bytes()).hexdigest()
        return dict(sorted(digests.items()))


def _provider_name() -> str:
    """The name of the class that holds the world. It is different in the ScenarioRunner for CARLA 1.0."""
    return "SimulationData" if "srunner.scenariomanager.simulation_data" in sys.modules else "CarlaDataProvider"


def _require(owner: Any, name: str) -> Any:
    if not hasattr(owner, name):
        raise Unfit(f'{owner.__name__} has no {name}, which loopd must wrap. Run it with runner.kind = "command"')
    return getattr(owner, name)


def around(owner: Any, name: str) -> Callable[[Wrapper], None]:
    """`wrap`, as a decorator."""
    return functools.partial(wrap, owner, name)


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


def is_called_by(module: Any) -> bool:
    callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    outside = (name for name in callers if name != "subprocess" and not name.startswith("loopd.worker."))
    return bool(next(outside, None) == module.__name__)
