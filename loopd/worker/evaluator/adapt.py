"""Every change that loopd makes to how an evaluator runs. Each is logged, and none touches driving or scoring."""

from __future__ import annotations

import copy
import functools
import inspect
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, Callable

import carla
import numpy as np

from loopd.contract.causes import Cause
from loopd.contract.jobs import RouteJob
from loopd.contract.results import RESULTS_FILE
from loopd.worker import report
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules, Wrapper, after, around, is_called_by
from loopd.worker.evaluator.facts import Facts
from loopd.worker.world import ForeignManager, own_traffic_manager, release

_LAUNCHES_OR_KILLS = re.compile(r"kill|Carla(UE4|Unreal)|carla[^/\s]*\.sh|carlasim", re.IGNORECASE)
_SEEDS_BY_INDEX = re.compile(r"^[^#\n]*(seed|RandomState)[^#\n]*config\.index", re.MULTILINE | re.IGNORECASE)


class _StaleTown(BaseException):
    """Not an `Exception`, which the evaluator might catch."""


def install(modules: EvaluatorModules, job: RouteJob, facts: Facts) -> dict[int, carla.TrafficManager]:
    """Returns a dict that collects, by port, each Traffic Manager that the evaluator starts."""
    _leave_deadlines_to_loopd(modules)
    _launch_and_kill_nothing(modules)
    if hasattr(modules.evaluator, "_load_and_wait_for_world"):
        _accept_a_town_named_by_its_path(modules, job.route.town)
        _begin_in_a_fresh_town(modules, job.route.town)
    if hasattr(getattr(modules.main, "StatisticsManager", None), "write_statistics"):
        _save_the_record_before_cleaning_up(modules)
    if modules.checkout.weather_home and hasattr(modules.main, "get_weather_id"):
        _read_weather_presets_from(modules, modules.checkout.weather_home)
    if job.route.index and _SEEDS_BY_INDEX.search(inspect.getsource(modules.main)):
        _seed_by_the_routes_own_index(modules, job.route.index)
    managers = _require_own_traffic_manager(facts)
    _use_the_slots_ports(modules, job)
    return managers


def check_sensors_late(modules: EvaluatorModules, relay: Any, job: RouteJob) -> None:
    """Leaderboard 1.0 checks the sensors before it has a plan. The model needs the plan to start, so check later."""

    @around(modules.wrapper, "setup_sensors")
    def _(spawn: Wrapper, *args: Any, **kwargs: Any) -> None:
        sensors = relay.sensors()
        modules.wrapper.validate_sensor_configuration(sensors, relay.read("track"), job.runner.track)
        icons = [modules.main.sensors_to_icons[sensor["type"]] for sensor in sensors]
        modules.main.StatisticsManager.save_sensors(icons, os.path.join(job.folder, RESULTS_FILE))
        spawn(*args, **kwargs)

    _log("late_sensors", "The model is loaded, and its sensors checked, after the town and not before")


def copy_sensor_data_with(modules: EvaluatorModules, shared_copy: Callable[[Any], Any]) -> None:
    """Make the evaluator copy each reading directly into shared memory, so that loopd needs no second copy."""

    def deepcopy(value: Any, *memo: Any) -> Any:
        is_plain = type(value) is np.ndarray and value.dtype.kind in "biuf" and value.flags.c_contiguous
        shared = shared_copy(value) if is_plain and not memo else None
        return copy.deepcopy(value, *memo) if shared is None else shared

    if getattr(modules.sensors, "copy", None) is copy:
        modules.sensors.copy = SimpleNamespace(**{**vars(copy), "deepcopy": deepcopy})
        _log("shared_copies", "The evaluator makes its copies of sensor data in memory that the model server shares")


def _log(name: str, text: str) -> None:
    report.note("adaptation", text, adaptation=name)


def _leave_deadlines_to_loopd(modules: EvaluatorModules) -> None:
    for user in (modules.main, sys.modules[modules.manager.__module__]):
        for method in ("start", "stop", "update", "pause", "resume") if hasattr(user, "Watchdog") else ():
            setattr(user.Watchdog, method, lambda _: None)
    _log("watchdogs", "loopd's timeouts replace the evaluator's watchdogs, which share a single timeout")


def _require_own_traffic_manager(facts: Facts) -> dict[int, carla.TrafficManager]:
    managers = {}

    @around(carla.Client, "get_trafficmanager")
    def _(get: Wrapper, client: carla.Client, port: int = 8000) -> carla.TrafficManager:
        try:
            unwrapped = SimpleNamespace(get_trafficmanager=functools.partial(get, client))
            managers[port] = own_traffic_manager(unwrapped, port)
        except ForeignManager as error:
            facts.abandon(Cause.FOREIGN_MANAGER, str(error))
        if release(client.get_client_version()) == "0.9.16":
            _let_finish_first_cycle(managers[port], client)
        return managers[port]

    _log("traffic_manager", "The evaluator may only use a Traffic Manager that runs in its own process")
    return managers


def _let_finish_first_cycle(manager: carla.TrafficManager, client: carla.Client) -> None:
    """Tick once, to wait until the Traffic Manager has finished its cycle.

    With this client, loading a town during a cycle crashes half the time.
    """
    manager.set_synchronous_mode(True)
    client.get_world().tick()
    _log("first_cycle", "The old world is ticked once, so that the Traffic Manager is idle when the town is loaded")


def _save_the_record_before_cleaning_up(modules: EvaluatorModules) -> None:
    """Otherwise a crash in the clean-up would lose a bad score, and the route would get another attempt."""
    after(modules.evaluator, "_register_statistics")(lambda evaluator: evaluator.statistics_manager.write_statistics())
    _log("early_save", "The evaluator also writes its results file before it cleans up")


def _accept_a_town_named_by_its_path(modules: EvaluatorModules, town: str) -> None:
    """Ignore the evaluator's "wrong map" error for a name like `Carla/Maps/Town01`, as used since CARLA 0.9.12.

    The evaluator checks the name last, so the error interrupts nothing.
    """

    @around(modules.evaluator, "_load_and_wait_for_world")
    def _(load: Wrapper, *args: Any, **kwargs: Any) -> None:
        try:
            load(*args, **kwargs)
        except Exception as error:
            if "wrong map" not in str(error) or not modules.provider.get_map().name.endswith(f"/{town}"):
                raise
            _log("town_name", f"{modules.provider.get_map().name} is accepted as {town}")


def _begin_in_a_fresh_town(modules: EvaluatorModules, town: str) -> None:
    """Load the town again if the evaluator did not load it.

    Some forks keep a town that is already loaded, because they start a new server for each route. loopd reuses servers.
    """
    loads: list[Any] = []
    for method in ("load_world", "reload_world"):
        after(carla.Client, method)(loads.append)

    def unless_stale(set_world: Wrapper, *args: Any) -> Any:
        """Stop before the data provider gets the old world, because that would consume some of its random numbers."""
        if not loads and preparing:
            raise _StaleTown
        return set_world(*args)

    preparing: list[Any] = []
    for method in {"set_world", "prepare_world"}.intersection(dir(modules.provider)):
        around(modules.provider, method)(unless_stale)

    @around(modules.evaluator, "_load_and_wait_for_world")
    def _(prepare: Wrapper, evaluator: Any, *args: Any, **kwargs: Any) -> None:
        preparing.append(evaluator)
        with suppress(_StaleTown):
            prepare(evaluator, *args, **kwargs)
        if not loads:
            _log("fresh_town", f"{town} is loaded again, so that nothing of an earlier route is left in it")
            evaluator.world = evaluator.client.load_world(town, reset_settings=False)
            prepare(evaluator, *args, **kwargs)


def _seed_by_the_routes_own_index(modules: EvaluatorModules, index: int) -> None:
    """Give the route its index in the original route file, for a fork that seeds the traffic with that index.

    The evaluator gets a file of one route, in which the index is 0. Its list of records still needs that 0.
    """
    configs: list[Any] = []

    @around(modules.evaluator, "_load_and_run_scenario")
    def _(run: Wrapper, *args: Any, **kwargs: Any) -> Any:
        configs.extend(each for each in (*args, *kwargs.values()) if hasattr(each, "town") and hasattr(each, "index"))
        return run(*args, **kwargs)

    for method in {"set_route", "create_route_data"}.intersection(dir(modules.main.StatisticsManager)):
        after(modules.main.StatisticsManager, method)(lambda _: setattr(configs[0], "index", index))

    @around(modules.evaluator, "_register_statistics")
    def _(register: Wrapper, *args: Any, **kwargs: Any) -> Any:
        configs[0].index = 0
        return register(*(0 if type(each) is int and each == index else each for each in args), **kwargs)

    _log("route_index", f"The traffic is seeded by {index}, the route's index in its own file")


def _launch_and_kill_nothing(modules: EvaluatorModules) -> None:
    """Skip Bench2Drive's commands that launch or kill a simulator, and its sleep after the launch.

    All other commands still run.
    """
    main = modules.main

    def skip_first_sleep(_: float) -> None:
        main.time = time  # Later sleeps are between attempts to connect.

    def harmless(command: Any) -> Any:
        if not _LAUNCHES_OR_KILLS.search(str(command)):
            return command
        if getattr(main, "time", None) is time:
            main.time = SimpleNamespace(**{**vars(time), "sleep": skip_first_sleep})
        _log("server", "The evaluator uses the slot's simulator: its command to launch or kill one is not run")
        return "true"

    @around(subprocess.Popen, "__init__")
    def _(start: Wrapper, process: Any, args: Any, *others: Any, **options: Any) -> None:
        start(process, harmless(args) if is_called_by(main) else args, *others, **options)

    around(os, "system")(lambda run, command: run(harmless(command) if is_called_by(main) else command))


def _use_the_slots_ports(modules: EvaluatorModules, job: RouteJob) -> None:
    """Make the evaluator use the slot's ports.

    Some forks search for free ports, or hard-code one. Two slots could then choose the same port, or a simulator's
    port.
    """
    ours = job.traffic_manager_port
    chosen: list[int] = []
    for owner in (modules.main, modules.evaluator):
        if hasattr(owner, "find_free_port"):
            owner.find_free_port = lambda *args, **_: job.port if job.port in args else ours

    def port_for(port: int) -> int:
        """The first port that the evaluator asks for is taken to be the port of its own Traffic Manager."""
        if not chosen:
            chosen.append(port)
            if port != ours:
                _log("port", f"The Traffic Manager uses the slot's port {ours}, and not {port}")
        return ours if port in chosen else port

    around(carla.Client, "get_trafficmanager")(lambda get, client, port=8000: get(client, port_for(port)))
    if hasattr(modules.provider, "set_traffic_manager_port"):
        around(modules.provider, "set_traffic_manager_port")(lambda store, port: store(port_for(port)))


def _read_weather_presets_from(modules: EvaluatorModules, home: str) -> None:
    """Bench2Drive opens its presets by a relative path, but an in-process agent may need another working directory."""
    os.environ["WORK_DIR"] = home  # SimLingo's copy puts this before the path.
    if os.path.samefile(home, os.curdir):
        return

    @around(modules.main, "get_weather_id")
    def _(identify: Wrapper, weather: carla.WeatherParameters) -> Any:
        here = os.getcwd()
        os.chdir(home)
        try:
            return identify(weather)
        finally:
            os.chdir(here)

    _log("weather_presets", f"Bench2Drive's weather presets are read from {home}, not the working directory")
