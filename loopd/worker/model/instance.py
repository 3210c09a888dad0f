"""One route's instance of an agent, called as its convention says."""

from __future__ import annotations

import datetime
import json
import math
import operator
import os
import sys
import time
from typing import Any, Callable

import carla
import numpy as np

from loopd.contract.lines import Control
from loopd.contract.words import Wait
from loopd.worker import report
from loopd.worker.model.conventions import base_of
from loopd.worker.model.handed import Handed, Packed, call_with_what_fits
from loopd.worker.model.loader import LoadedAgent
from loopd.worker.model.messages import AttemptInfo, ContractError, ModelAnswer, Observation, RouteInfo
from loopd.worker.model.plan import plans
from loopd.worker.model.sensors import for_an_evaluator, validated
from loopd.worker.model.speech import ShownAttributes
from loopd.worker.model.worlds import RealWorld, StandInWorld

TIMER_MODULE = "srunner.scenariomanager.timer"


class Instance:
    def __init__(
        self,
        loaded: LoadedAgent,
        world: StandInWorld | RealWorld,
        config: str,
        route: RouteInfo,
        attempt: AttemptInfo,
        shown: ShownAttributes,
    ) -> None:
        self._shown = shown
        self._class: Any = loaded.agent_class
        self._convention = loaded.convention
        self._world = world
        self._route_info = route
        self._agent: Any = None
        routes = os.path.splitext(os.path.basename(attempt.routes_file))[0]
        self._values: dict[str, Any] = {
            "host": attempt.host,
            "port": attempt.port,
            "debug": 0,
            "config": config,
            "config+name": f"{config}+{route.save_name}",
            "label": f"{routes}_route{route.route_id}_{time.strftime('%m_%d_%H_%M_%S')}",
            "traffic_manager": world.actor("TrafficManager"),
            "results": None,
        }
        self._handed = {name: Handed.of(call) for name, call in (route.evaluator or {}).get("calls", {}).items()}
        self._metrics_folder = os.path.join(attempt.folder, "agent", route.save_name)
        self.has_driven = False

    def start(self, bypass_constructor: bool, first: bool) -> list[dict[str, Any]]:
        """Set the agent up, and return its sensors.

        Like an evaluator, call `sensors()` to spawn them, and on a process's `first` route once more to validate them.
        """
        _set_game_time(0, 0.0)
        early = self._convention.constructor_sets_up
        if not early and hasattr(self._class, "get_ros_version") and self._class.get_ros_version() > 0:
            raise ContractError("this is a ROS agent, which needs a bridge to the simulator that loopd does not start")
        self._agent = self._allocate() if bypass_constructor else self._construct()
        self._set_attributes("constructor")
        if not early:
            self._give_plan()
        if bypass_constructor or not early:
            self._call(self._agent.setup, self._convention.setup, self._handed.get("setup"))
        self._set_attributes("setup")
        if first:
            self._sensors()
        if early:
            self._give_plan()
        sensors = self._sensors()
        self._values["sensors"] = [[sensor["id"], self._world.actor("Sensor")] for sensor in sensors]
        return sensors

    def step(self, observation: Observation) -> ModelAnswer:
        readings, has_base = observation.readings.items(), callable(self._agent)
        inputs = {name: (observation.frame, _as_officially(data, has_base)) for name, data in readings}
        self._world.advance(observation.hero)
        _set_game_time(observation.frame, observation.game_time)
        self._shown.before_step(self._agent)
        began = time.perf_counter()
        control = self._ask(inputs, observation.game_time, Handed.of(observation.handed))
        seconds = time.perf_counter() - began
        self._shown.after_step(self._agent)
        self.has_driven = True
        return ModelAnswer(checked_control(control), seconds)

    def read(self, name: str, handed: Packed) -> Any:
        Handed.of(handed).set_on(self._agent)
        return operator.attrgetter(name)(self._agent)

    def save_metrics(self) -> None:
        write_metrics(self._agent, self._metrics_folder)

    def destroy(self, packed: Packed | None = None) -> None:
        agent, self._agent = self._agent, None
        if agent is not None:
            handed = Handed.of(packed)
            handed.set_on(agent)
            self._call(agent.destroy, self._convention.destroy, handed)

    def _call(self, method: Callable[..., Any], names: tuple[str, ...], handed: Handed | None, *first: Any) -> Any:
        """Call a method with the convention's arguments, followed by any others that the evaluator gave."""
        named, args, kwargs, _ = handed or Handed.of(None)
        self._values.update(named)
        return call_with_what_fits(method, [*first, *(self._values[name] for name in names), *args], kwargs)

    def _give_plan(self) -> None:
        self._call(self._agent.set_global_plan, (), self._handed.get("set_global_plan"), *plans(self._route_info))
        self._set_attributes("set_global_plan")

    def _set_attributes(self, after: str) -> None:
        if after in self._handed:
            self._handed[after].set_on(self._agent)

    def _construct(self) -> Any:
        self._world.constructing = True
        try:
            with report.waiting(Wait.CONSTRUCTOR, "model", None):
                return self._call(self._class, self._convention.constructor, self._handed.get("constructor"))
        finally:
            self._world.constructing = False

    def _allocate(self) -> Any:
        """An instance whose constructor has not run, with the fields that the base class's would set."""
        agent = self._class.__new__(self._class)
        base = sys.modules[base_of(self._class).__module__]
        agent.track = getattr(getattr(base, "Track", None), "SENSORS", None)
        agent.sensor_interface = base.SensorInterface() if hasattr(base, "SensorInterface") else None
        agent._global_plan = agent._global_plan_world_coord = agent.wallclock_t0 = None
        agent.hero_actor = self._world.hero
        report.note("bypass", "The agent's constructor was not run, as bypass_constructor is set.")
        return agent

    def _sensors(self) -> list[dict[str, Any]]:
        if self._route_info.evaluator:
            return for_an_evaluator(self._agent.sensors())
        track = getattr(getattr(self._agent, "track", None), "name", "")
        return validated(self._agent.sensors(), track, self._convention.few_sensors, self._convention.radius)

    def _ask(self, inputs: dict[str, Any], game_time: float, handed: Handed) -> Any:
        handed.set_on(self._agent)
        interface = getattr(self._agent, "sensor_interface", None)
        if interface is None or not callable(self._agent):
            return self._call(self._agent.run_step, self._convention.step, handed, inputs, game_time)
        # As an evaluator does, call the instance: the agent or its base class may do work in `__call__`.
        interface.get_data = lambda *_, **__: inputs
        try:
            return self._call(self._agent, self._convention.step, handed)
        except AttributeError as error:
            if "manual_gear_shift" in str(error):  # the base class sets it on whatever run_step returned
                raise ContractError(f"run_step must return a carla.VehicleControl, but {error}") from error
            raise
        finally:
            del interface.get_data


def _as_officially(data: Any, has_base: bool) -> Any:
    """Give the speed its official type.

    Under WorldOnRails it is named `spd`, which an agent with no base class does not expect, so that agent also gets
    `speed`.
    """
    if isinstance(data, dict) and "spd" in data and not has_base:
        data = {"speed": data["spd"], **data}
    return {**data, "speed": np.float64(data["speed"])} if isinstance(data, dict) and "speed" in data else data


def _set_game_time(frame: int, seconds: float) -> None:
    """Set ScenarioRunner's clock, if the agent imported it. Its own methods only add steps, and so would drift."""
    clock = getattr(sys.modules.get(TIMER_MODULE), "GameTime", None)
    if clock is not None:
        clock._current_game_time = clock._carla_time = seconds
        clock._last_frame, clock._init = frame, frame > 0
        clock._platform_timestamp = datetime.datetime.now()


def checked_control(control: Any) -> Control:
    if not isinstance(control, carla.VehicleControl):
        raise ContractError(f"run_step must return a carla.VehicleControl, not {control!r:.80}")
    for name in ("throttle", "steer", "brake"):
        if not math.isfinite(getattr(control, name)):
            raise ContractError(f"run_step returned a control whose {name} is {getattr(control, name)}")
    return Control._make(getattr(control, part) for part in Control._fields)


ATTRIBUTE = "metric_info"


def write_metrics(agent: Any, folder: str) -> None:
    """Bench2Drive's agents gather what `get_metric_info()` returns in this attribute, by step."""
    try:
        text = json.dumps(getattr(agent, ATTRIBUTE), indent=4)
        os.makedirs(folder, exist_ok=True)
        with open(os.path.join(folder, f"{ATTRIBUTE}.json"), "w") as file:
            file.write(text)
    except (AttributeError, TypeError, ValueError, OSError) as error:
        fix = "With debug_output = true, the agent writes its own"
        report.note("metrics", f"{ATTRIBUTE}.json was not written: {error}. {fix}", "warning")
