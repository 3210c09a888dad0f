"""Adapts an evaluator to a CARLA version that it was not written for, beyond the stand-ins that every runner gets."""

from __future__ import annotations

from typing import Any

import carla

from loopd.contract.jobs import RouteJob
from loopd.worker import engine
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules


def install(modules: EvaluatorModules, job: RouteJob) -> None:
    engine.install(job)
    _call_a_town_by_the_routes_name()
    modules.change_readings("sensor.lidar.ray_cast", _without_misses)
    if hasattr(modules.provider, "create_blueprint") and not modules.checkout.chooses_blueprints:
        _accept_another_generation(modules.provider)


def _call_a_town_by_the_routes_name() -> None:
    """Evaluators compare the map's name with the route's town, and agents use the name to find their own files."""
    real_name = carla.Map.name.fget
    carla.Map.name = property(lambda town: engine.plain_town_name(real_name(town)))


def _without_misses(reading: Any) -> Any:
    is_sweep = getattr(reading, "shape", ())[1:] == (4,)
    return engine.finite_points(reading) if is_sweep else reading


def _accept_another_generation(provider: Any) -> None:
    """Scenarios ask for cars of generation 2, which were the newest in CARLA 0.9. Those of UE5 have generation 3."""
    create = provider.create_blueprint

    def for_this_catalogue(value: Any) -> Any:
        if not (isinstance(value, dict) and "generation" in value):
            return value
        cars = provider.get_world().get_blueprint_library().filter("vehicle.*")
        there = {car.get_attribute("generation").as_int() for car in cars if car.has_attribute("generation")}
        if value["generation"] in there or not there:
            return value
        engine.stamp(f"car of generation {value['generation']}", f"generation {max(there)}")
        return {**value, "generation": max(there)}

    def create_blueprint(*args: Any, **kwargs: Any) -> Any:
        named = {name: for_this_catalogue(value) for name, value in kwargs.items()}
        return create(*map(for_this_catalogue, args), **named)

    provider.create_blueprint = staticmethod(create_blueprint)
