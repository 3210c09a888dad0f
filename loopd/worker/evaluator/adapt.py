"""Every change that loopd makes to how an evaluator runs. Each is logged, and none touches driving or scoring."""

from __future__ import annotations

import functools
import os
import time
from types import SimpleNamespace
from typing import Any

import carla

from loopd.contract.causes import Cause
from loopd.contract.jobs import RouteJob
from loopd.contract.results import RESULTS_FILE
from loopd.worker import report
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules, Wrapper, after, around
from loopd.worker.evaluator.facts import Facts
from loopd.worker.world import ForeignManager, own_traffic_manager, release


def install(modules: EvaluatorModules, job: RouteJob, facts: Facts) -> dict[int, carla.TrafficManager]:
    """Returns a dict, by port, that fills with the Traffic Managers that the evaluator starts."""
    _leave_deadlines_to_loopd(modules)
    if modules.is_version_1:
        _accept_a_town_named_by_its_path(modules)
    else:
        _save_the_record_before_cleaning_up(modules)
    if modules.checkout.weather_home and hasattr(modules.main, "subprocess"):
        _use_the_slots_simulator(modules)
        _read_weather_presets_from(modules, modules.checkout.weather_home)
    return _require_own_traffic_manager(facts)


def check_sensors_late(modules: EvaluatorModules, proxy: Any, job: RouteJob) -> None:
    """Leaderboard 1.0 checks the sensors before it has a plan. The model needs the plan to start, so check later."""

    @around(modules.wrapper, "setup_sensors")
    def _(spawn: Wrapper, *args: Any) -> None:
        sensors = proxy.sensors()
        modules.wrapper.validate_sensor_configuration(sensors, proxy.track, job.runner.track)
        icons = [modules.main.sensors_to_icons[sensor["type"]] for sensor in sensors]
        modules.main.StatisticsManager.save_sensors(icons, os.path.join(job.folder, RESULTS_FILE))
        spawn(*args)

    _log("late_sensors", "The model is loaded, and its sensors checked, after the town and not before")


def _log(name: str, text: str) -> None:
    report.note("adaptation", text, adaptation=name)


def _leave_deadlines_to_loopd(modules: EvaluatorModules) -> None:
    modules.main.Watchdog.start = lambda _: None
    _log("watchdogs", "The evaluator's watchdogs, which share one timeout, are off: loopd's timeouts apply")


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
    """Loading a town during a Traffic Manager cycle crashes this client half the time. A tick waits the cycle out."""
    manager.set_synchronous_mode(True)
    client.get_world().tick()
    _log("first_cycle", "The old world is ticked once, so that the Traffic Manager is at rest when the town is loaded")


def _save_the_record_before_cleaning_up(modules: EvaluatorModules) -> None:
    """A crash in the clean-up would otherwise lose a bad score, and earn the route another attempt."""
    after(modules.evaluator, "_register_statistics")(lambda evaluator: evaluator.statistics_manager.write_statistics())
    _log("early_save", "The evaluator also writes its results file before it cleans up")


def _accept_a_town_named_by_its_path(modules: EvaluatorModules) -> None:
    """Since CARLA 0.9.12 a map is called `Carla/Maps/Town01`. The name is checked last, so the error is harmless."""

    @around(modules.evaluator, "_load_and_wait_for_world")
    def _(load: Wrapper, evaluator: Any, arguments: Any, town: str, *others: Any) -> None:
        try:
            load(evaluator, arguments, town, *others)
        except Exception as error:
            if "wrong map" not in str(error) or not modules.provider.get_map().name.endswith(f"/{town}"):
                raise
            _log("town_name", f"{modules.provider.get_map().name} is accepted as {town}")


def _use_the_slots_simulator(modules: EvaluatorModules) -> None:
    """Bench2Drive's two shell commands launch a server and kill by name. Only the evaluator's own file is affected."""
    main = modules.main

    def skip_first_sleep(_: float) -> None:
        main.time = time  # Later sleeps are between attempts to connect.

    main.find_free_port = lambda port: port
    main.subprocess = SimpleNamespace(Popen=lambda *_, **__: SimpleNamespace(pid=None, returncode="(not run by loopd)"))
    main.atexit = SimpleNamespace(register=lambda *_: None)
    main.time = SimpleNamespace(**{**vars(time), "sleep": skip_first_sleep})
    _log("server", "Bench2Drive uses the slot's simulator and ports: it launches, sleeps for and kills nothing")


def _read_weather_presets_from(modules: EvaluatorModules, home: str) -> None:
    """Bench2Drive opens them by a relative path, and an agent in process may need another working directory."""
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
