"""The parts of a condition that need the evaluator's own objects: its weather, and its cameras."""

from __future__ import annotations

from typing import Any

from loopd.contract.causes import Cause
from loopd.contract.conditions import ConditionSpec
from loopd.contract.jobs import RouteJob
from loopd.worker.conditions import weather
from loopd.worker.conditions.sparse_cameras import SparseCameras
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules, Wrapper, after, around
from loopd.worker.evaluator.facts import Facts
from loopd.worker.evaluator.tracing import Tracer


def install(modules: EvaluatorModules, job: RouteJob, facts: Facts, tracer: Tracer) -> None:
    if job.condition.sets_weather:
        _change_the_weather(modules, job.condition)
    if job.condition.may_skip_pictures:
        _skip_pictures(modules, SparseCameras(job), facts, tracer)


def _change_the_weather(modules: EvaluatorModules, condition: ConditionSpec) -> None:
    weather.impose_weather(condition)

    def in_the_routes_config(method: Wrapper, *args: Any, **kwargs: Any) -> Any:
        """Change the weather in the route's config too. Evaluators use it for the record and for the cars' lights."""
        for config in (each for each in (*args, *kwargs.values()) if hasattr(each, "weather")):
            if isinstance(config.weather, list):
                config.weather = [[percent, weather.under(condition, own)] for percent, own in config.weather]
            else:
                config.weather = weather.under(condition, config.weather)
        return method(*args, **kwargs)

    if hasattr(modules.evaluator, "_load_and_run_scenario"):
        around(modules.evaluator, "_load_and_run_scenario")(in_the_routes_config)

    @after(modules.routes.RouteScenario, "__init__")
    def _(_: Any) -> None:
        """A fork may set no weather of its own."""
        world = modules.provider.get_world()
        world.set_weather(world.get_weather())


def _skip_pictures(modules: EvaluatorModules, cameras: SparseCameras, facts: Facts, tracer: Tracer) -> None:
    interface = modules.sensors.SensorInterface

    @around(interface, "register_sensor")
    def _(register: Wrapper, instance: Any, tag: str, kind: str, sensor: Any) -> None:
        register(instance, tag, kind, sensor)
        cameras.add(tag, sensor)

    @around(interface, "get_data")
    def _(get_data: Wrapper, instance: Any, *args: Any, **kwargs: Any) -> Any:
        """The evaluator waits for every sensor on every frame, so repeat the latest image on a skipped frame."""
        frame = tracer.frame
        with facts.on_error(Cause.SIMULATOR_LOST):
            for tag, picture in cameras.pictures(frame).items():
                instance.update_sensor(tag, picture, frame)
        inputs = get_data(instance, *args, **kwargs)
        with facts.on_error(Cause.SIMULATOR_LOST):
            cameras.advance(frame, tracer.step, {tag: data for tag, (_, data) in inputs.items()})
        return inputs
