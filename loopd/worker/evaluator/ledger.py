"""The notes that say what an attempt ran on, for `loopd compare`."""

from __future__ import annotations

import json
import re
from typing import Any

import carla

from loopd.contract.jobs import RouteJob
from loopd.contract.stand_ins import HERO
from loopd.contract.words import StampKind
from loopd.worker import engine, report
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules, Wrapper, after, around
from loopd.worker.evaluator.facts import Facts
from loopd.worker.world import existing, has_weather, vehicles_in_role

_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$")


def install(modules: EvaluatorModules, job: RouteJob, facts: Facts) -> None:
    @after(modules.routes.RouteScenario, "__init__")
    def _(route: Any) -> None:
        facts.add(imported=modules.imported())
        _note_world(modules, job, route.ego_vehicles[0].type_id)
        _note_traffic(modules, job)

    @around(modules.evaluator, "_register_statistics")
    def _(register: Wrapper, *args: Any, **kwargs: Any) -> Any:
        facts.add(imported=modules.imported())  # Again, for what was imported while driving.
        return register(*args, **kwargs)

    around(modules.wrapper, "setup_sensors")(_note_sensors)
    if hasattr(carla.TrafficManager, "set_random_device_seed"):
        _stamp_a_seed_of_its_own(job.evaluator_seed)


def _stamp_a_seed_of_its_own(given: int) -> None:
    """Add a stamp if the evaluator chooses its own traffic seed.

    Otherwise a run with several seeds could get the same traffic each time, and nothing would show it.
    """

    @around(carla.TrafficManager, "set_random_device_seed")
    def _(set_seed: Wrapper, manager: Any, value: int) -> None:
        if value != given:
            text = "The evaluator chose its own seed for the traffic, so routes.seeds may have no effect on it"
            report.note(StampKind.FORK, text, "stamp", seed=value)
        set_seed(manager, value)


def _note_world(modules: EvaluatorModules, job: RouteJob, hero: str) -> None:
    world, town = modules.provider.get_world(), job.route.town
    step, weather = round(world.get_settings().fixed_delta_seconds or 0, 6), has_weather(world, job.lacks)
    report.note(
        "world", f"{town} in steps of {step:g} s, with {hero}", town=town, step=step, weather=weather, hero=hero
    )
    if not weather:
        engine.stamp("weather", engine.NOTHING)
    if modules.checkout.chooses_blueprints or modules.is_version_1 or hero == HERO:
        return
    if not existing(world.get_blueprint_library(), [HERO]):
        engine.stamp(HERO, hero)  # A fork may have chosen its stand-in itself.


def _note_traffic(modules: EvaluatorModules, job: RouteJob) -> None:
    facts: dict[str, Any] = {"placement_seeded": True, "manager_seeded": job.can_seed_traffic}
    facts["pool"] = sorted(each.id for each in modules.provider.get_world().get_blueprint_library().filter("vehicle.*"))
    if modules.is_version_1:
        placed = len(vehicles_in_role(modules.provider.get_world(), "background"))
        report.note("traffic", f"The evaluator placed {placed} vehicles", mechanism="fixed", placed=placed, **facts)
    else:
        report.note("traffic", "The evaluator keeps cars around the ego vehicle", mechanism="dynamic", **facts)


def _note_sensors(spawn: Wrapper, *args: Any, **kwargs: Any) -> None:
    attributes: dict[str, dict[str, Any]] = {}
    set_attribute = carla.ActorBlueprint.set_attribute

    def recording(blueprint: carla.ActorBlueprint, name: str, value: str) -> None:
        set_attribute(blueprint, name, value)
        attributes.setdefault(blueprint.id, {}).setdefault(name, json.loads(value) if _NUMBER.match(value) else value)

    carla.ActorBlueprint.set_attribute = recording
    try:
        spawn(*args, **kwargs)
    finally:
        carla.ActorBlueprint.set_attribute = set_attribute
    report.note("sensors", "The evaluator spawned the agent's sensors", attributes=attributes, missing=[])
