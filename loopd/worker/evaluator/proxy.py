"""A thin agent that passes the evaluator's plan and ticks to the model."""

from __future__ import annotations

import os
import sys
from types import SimpleNamespace
from typing import Any

import carla

from loopd.contract.causes import Cause
from loopd.contract.jobs import RouteJob
from loopd.worker.evaluator import adapt
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules
from loopd.worker.evaluator.facts import Facts
from loopd.worker.evaluator.tracing import Tracer
from loopd.worker.model.client import open_model
from loopd.worker.model.messages import HeroState, RouteInfo
from loopd.worker.model.plan import pose_numbers

MODULE = "loopd_proxy"


def install(modules: EvaluatorModules, job: RouteJob, facts: Facts, tracer: Tracer) -> str:
    """Returns a file name under which the evaluator finds the proxy already imported."""
    proxy = Proxy(modules, job, facts, tracer)

    def create(*_: Any) -> Proxy:
        return proxy

    vars(create).update(get_ros_version=lambda: -1)  # the evaluator takes this function for the agent's class
    module: Any = SimpleNamespace(get_entry_point=lambda: "Proxy", Proxy=create)
    sys.modules[MODULE] = module
    if modules.is_version_1:
        adapt.check_sensors_late(modules, proxy, job)
    return os.path.join(job.folder, f"{MODULE}.py")


def save_name(job: RouteJob) -> str:
    """The name for the agent's saved files, under an evaluator that does not supply one."""
    return f"RouteScenario_{job.route.id}_rep0_{job.route.town}"


class Proxy:
    def __init__(self, modules: EvaluatorModules, job: RouteJob, facts: Facts, tracer: Tracer) -> None:
        self.track = sys.modules["leaderboard.autoagents.autonomous_agent"].Track(job.runner.track)
        self.sensor_interface = modules.sensors.SensorInterface()
        self._modules, self._job, self._facts, self._tracer = modules, job, facts, tracer
        self._model = open_model(job)
        self._save_name = save_name(job)
        self._plans: tuple[Any, Any] | None = None
        self._sensors: list[dict[str, Any]] | None = None

    def set_global_plan(self, gps_plan: Any, world_plan: Any) -> None:
        self._plans = gps_plan, world_plan

    def setup(self, config: str) -> None:
        """Bench2Drive has added `+` and the name under which its tools look for the agent's files."""
        self._save_name = config[len(self._job.agent.config) + 1 :] or self._save_name

    def sensors(self) -> list[dict[str, Any]]:
        if self._sensors is None and self._plans:
            with self._facts.on_error(Cause.EVALUATOR_FAILED):
                sensors = self._model.start(self._route_info(*self._plans))
            # Leaderboard 1.0 reads one angle for both of a radar's.
            self._sensors = [
                {"fov": one["horizontal_fov"], **one} if "horizontal_fov" in one else one for one in sensors
            ]
        return self._sensors or []

    def __call__(self) -> carla.VehicleControl:
        clock = self._modules.main.GameTime
        inputs = self.sensor_interface.get_data(*(() if self._modules.is_version_1 else (clock.get_frame(),)))
        readings = {name: data for name, (_, data) in inputs.items()}
        with self._facts.on_error(Cause.EVALUATOR_FAILED):  # The evaluator calls every error "Agent crashed".
            answer = self._model.step(clock.get_frame(), clock.get_time(), readings, HeroState.of(self._tracer.hero))
        self._tracer.model_seconds, self._tracer.transport_seconds = answer.model_seconds, answer.transport_seconds
        return carla.VehicleControl(*answer.control)

    def destroy(self) -> None:
        self._model.finish()

    def _route_info(self, gps_plan: Any, world_plan: Any) -> RouteInfo:
        route = self._job.route
        return RouteInfo(
            route_id=route.id,
            town=route.town,
            save_name=self._save_name,
            plan=[(*pose_numbers(pose), option.value) for pose, option in world_plan],
            gps_plan=[(point["lat"], point["lon"], point["z"]) for point, _ in gps_plan],
            opendrive=self._modules.provider.get_map().to_opendrive(),
            hero=HeroState.of(self._tracer.hero),
        )
