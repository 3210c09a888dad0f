"""A thin agent that passes on to the model whatever the evaluator does with it."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, NoReturn

import carla
import numpy as np

from loopd.contract.causes import Cause
from loopd.contract.jobs import RouteJob
from loopd.contract.placeholders import fill_text
from loopd.worker.evaluator import adapt
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules
from loopd.worker.evaluator.facts import Facts
from loopd.worker.evaluator.tracing import Tracer
from loopd.worker.model import conventions, handed
from loopd.worker.model.client import ModelClient
from loopd.worker.model.handed import Packed
from loopd.worker.model.messages import HeroState, RouteInfo
from loopd.worker.model.plan import pose_numbers

MODULE = "loopd_proxy"

# Live simulator objects. A model server has a stand-in for each, and an agent that uses one is moved in process.
_LIVE_ARGUMENTS = ("traffic_manager", "sensors")
_OWN_ARGUMENTS = ("host", "port", "debug", "config", "config+name", "gps_plan", "world_plan")


def install(relay: Relay, modules: EvaluatorModules, job: RouteJob) -> str:
    """Returns a file name under which the evaluator finds the proxy already imported."""

    class Proxy:
        """The proxy stores nothing: each attribute that the evaluator sets or reads is passed on to the agent."""

        set_global_plan, setup, sensors = relay.set_global_plan, relay.setup, relay.sensors
        __init__, __call__, destroy = relay.construct, relay.step, relay.destroy
        __getattr__, __setattr__ = relay.read, relay.write  # type: ignore[misc]
        sensor_interface = relay.sensor_interface
        get_ros_version = staticmethod(lambda: -1)

    module: Any = SimpleNamespace(get_entry_point=lambda: "Proxy", Proxy=Proxy)
    sys.modules[MODULE] = module
    if modules.is_version_1:
        adapt.check_sensors_late(modules, relay, job)
    return os.path.join(job.folder, f"{MODULE}.py")


def save_name(job: RouteJob) -> str:
    """The name for the agent's saved files, under an evaluator that does not supply one."""
    return f"RouteScenario_{job.route.id}_rep0_{job.route.town}"


def placeholders(job: RouteJob) -> dict[str, str]:
    values = {key: str(getattr(job, key)) for key in ("folder", "seed", "routes_file")}
    return {**values, "route": job.route.id, "town": job.route.town, "save_name": save_name(job)}


def agent_config(job: RouteJob) -> str:
    """The config text that the evaluator gets. The process that holds the agent fills in the placeholders itself."""
    return fill_text(job.agent.config, placeholders(job))


class Relay:
    """Collects the calls that set an agent up, starts the model with them, and then passes on each call."""

    def __init__(
        self, modules: EvaluatorModules, job: RouteJob, facts: Facts, tracer: Tracer, model: ModelClient
    ) -> None:
        self.sensor_interface = modules.sensors.SensorInterface()
        self._modules, self._job, self._facts, self._tracer = modules, job, facts, tracer
        self._model = model
        self._save_name = save_name(job)
        self._convention = conventions.LEADERBOARD_2
        self._plans: tuple[Any, Any] | None = None
        self._calls: dict[str, Packed] = {}
        self._sensors: list[dict[str, Any]] | None = None
        self._has_stepped = self._is_destroyed = False
        self._unsent: dict[str, str] = {}
        self._shared: dict[str, tuple[Any, str]] = {}
        """Each attribute that the evaluator also holds, with its packed value when it was last sent to the agent."""

    def construct(self, *args: Any, **kwargs: Any) -> None:
        is_early = self._modules.is_version_1
        if args[:1] != (self._job.host,):
            known = [conventions.LEADERBOARD_1, conventions.GARAGE_1] if is_early else [conventions.GARAGE_2]
            self._convention = next((each for each in known if len(each.constructor) == len(args)), known[-1])
            if args[:1] != (agent_config(self._job),) and not self._job.agent.in_process:
                self._go_in_process("a first argument that is not its config")
        self._begin("constructor", self._convention.constructor, args, kwargs)

    def set_global_plan(self, *args: Any, **kwargs: Any) -> None:
        if self._sensors is not None or len(args) < 2:
            self._go_in_process("its plan in a way that loopd does not support")
        self._plans = args[0], args[1]
        self._begin("set_global_plan", ("gps_plan", "world_plan"), args, kwargs)

    def setup(self, config: Any, *args: Any, **kwargs: Any) -> None:
        """Bench2Drive appends `+` and a save name to the config. Its tools look for the agent's files by that name."""
        own = agent_config(self._job)
        if isinstance(config, str) and config.startswith(f"{own}+"):
            self._save_name, self._convention = config[len(own) + 1 :], conventions.BENCH2DRIVE
        elif config != own:
            self._go_in_process("a config that differs from the agent's own")
        self._begin("setup", self._convention.setup, (config, *args), kwargs)

    def sensors(self) -> list[dict[str, Any]]:
        if self._sensors is None and self._plans:
            with self._facts.on_error(Cause.EVALUATOR_FAILED):
                sensors = self._model.start(self._route_info(*self._plans))
            self._unsent = {}
            # Leaderboard 1.0 reads a single `fov` for both angles of a radar.
            self._sensors = [
                {"fov": one["horizontal_fov"], **one} if "horizontal_fov" in one else one for one in sensors
            ]
        return self._sensors or []

    def step(self, *args: Any, **kwargs: Any) -> carla.VehicleControl:
        clock = self._modules.clock
        with self._facts.without_retry():
            inputs = self._modules.read_sensors(self.sensor_interface)
            readings = {name: self._sendable(name, data) for name, (_, data) in inputs.items()}
            if not self._has_stepped and not (self._job.agent.in_process or self._model.overlaps):
                # Start only now, because the readings of the warm-up ticks pile up, and each would occupy a shared
                # segment.
                adapt.copy_sensor_data_with(self._modules, self._model.shared_copy)
            self._has_stepped = True

            def call() -> Packed | None:
                return self._with_attributes(self._pack(self._convention.step, args, kwargs)) or None

            with self._facts.on_error(Cause.EVALUATOR_FAILED):  # The evaluator calls every error "Agent crashed".
                hero, step = HeroState.of(self._tracer.hero), self._tracer.step
                answer = self._model.step(clock.get_frame(), clock.get_time(), readings, hero, step, call)
        self._tracer.answer = answer
        return carla.VehicleControl(*answer.control)

    def destroy(self, *args: Any, **kwargs: Any) -> None:
        """It is too late to move the agent in process, so an object is sent as a copy of its plain fields."""
        self._is_destroyed = True
        self._model.finish(self._with_attributes(self._pack(self._convention.destroy, args, kwargs)))

    def write(self, name: str, value: Any) -> None:
        self._unsent[name] = self._packed(value, f"the attribute {name}")
        self._shared[name] = value, self._unsent[name]

    def read(self, name: str) -> Any:
        if name == "track":
            return self._track()
        if name in self._unsent:
            return self._shared[name][0]
        if name.startswith("__") or self._is_destroyed:
            raise AttributeError(name)
        if not self._start_if_ready():
            self._go_in_process(f"a request for {name} before the model can be started")
        value = self._ask_for(name)
        self._shared[name] = value, self._packed(value, name)
        return value

    def _start_if_ready(self) -> bool:
        """Returns whether the model has been started."""
        if self._plans and (self._modules.is_version_1 or "setup" in self._calls):
            self.sensors()
        return self._sensors is not None

    def _track(self) -> Any:
        """The agent's track, as a member of the evaluator's `Track`. If the agent names none, use `runner.track`."""
        name = self._job.runner.track
        if self._sensors is not None:
            with suppress(AttributeError):
                name = self._ask_for("track.name")
        return self._modules.tracks.__members__.get(name, name)

    def _ask_for(self, name: str) -> Any:
        self._notice_changes()
        with self._facts.on_error(Cause.EVALUATOR_FAILED):
            reading = self._model.read(name, {"attributes": self._unsent})
        if not reading.exists:
            raise AttributeError(f"the agent has no attribute {name!r}")
        if reading.value is None:
            self._go_in_process(f"a request for {name}, which is not plain data")
        return handed.unpack(reading.value)

    def _begin(self, method: str, usual: tuple[str, ...], args: Any, kwargs: dict[str, Any]) -> None:
        self._unsent = {}
        self._calls[method] = {**self._pack(usual, args, kwargs), "attributes": self._unsent}

    def _pack(self, usual: tuple[str, ...], args: Any, kwargs: dict[str, Any]) -> Packed:
        left_out = _OWN_ARGUMENTS + (() if self._job.agent.in_process else _LIVE_ARGUMENTS)
        named = {name: args[place] for place, name in enumerate(usual[: len(args)]) if name not in left_out}
        parts = {
            "named": {name: self._packed(value, f"the argument {name}") for name, value in named.items()},
            "args": [self._packed(value, "an argument") for value in args[len(usual) :]],
            "kwargs": {name: self._packed(value, f"the argument {name}") for name, value in kwargs.items()},
        }
        return {name: part for name, part in parts.items() if part}

    def _packed(self, value: Any, what: str) -> str:
        text = handed.pack(value, self._job.agent.in_process)
        if text is None and not self._is_destroyed:
            self._go_in_process(f"{what}, a {type(value).__name__} that is not plain data")
        return text or handed.pack_fields(value)

    def _sendable(self, name: str, data: Any) -> Any:
        can_cross = isinstance(data, dict) or (isinstance(data, np.ndarray) and data.dtype.kind in "biuf")
        if not can_cross and not self._job.agent.in_process:
            self._go_in_process(f"the data of sensor {name!r}, which is not an array of numbers")
        return data

    def _notice_changes(self) -> None:
        """The evaluator may have changed a list or a dict that it shares with the agent."""
        for name, (value, text) in list(self._shared.items()):
            if isinstance(value, (list, dict)) and self._packed(value, f"the attribute {name}") != text:
                self.write(name, value)

    def _with_attributes(self, call: Packed) -> Packed:
        self._notice_changes()
        attributes, self._unsent = self._unsent, {}
        return {**call, "attributes": attributes} if attributes else call

    def _go_in_process(self, what: str) -> NoReturn:
        if self._job.agent.in_process:
            fix = "Make the agent inherit from the evaluator's base class, and remove its `convention` key"
            self._facts.abandon(Cause.LOAD_FAILED, f"the evaluator gives the agent {what}. {fix}")
        self._facts.abandon(
            Cause.REACHED, f"the evaluator gives the agent {what}, which does not work with a model server"
        )

    def _route_info(self, gps_plan: Any, world_plan: Any) -> RouteInfo:
        self._notice_changes()
        route, home = self._job.route, self._modules.checkout.homes["leaderboard"]
        return RouteInfo(
            route_id=route.id,
            town=route.town,
            save_name=self._save_name,
            plan=[(*pose_numbers(pose), option.value) for pose, option in world_plan],
            gps_plan=[(point["lat"], point["lon"], point["z"]) for point, _ in gps_plan],
            opendrive=self._modules.provider.get_map().to_opendrive(),
            hero=HeroState.of(self._tracer.hero),
            evaluator={"home": home, "convention": self._convention.name, "calls": self._calls},
        )
