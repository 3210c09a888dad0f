"""CARLA 0.9.16 reverses the latitude of its GNSS, and the evaluators' plans do not."""

from __future__ import annotations

from typing import Any

import carla

from loopd.worker import report
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules, after
from loopd.worker.geo import Correction, Origin, reference_places


def install(modules: EvaluatorModules, correct: bool) -> None:
    @after(modules.routes.RouteScenario, "__init__")
    def _(route: Any) -> None:
        correction = _measure(
            modules.provider.get_map(), [(pose.location.x, pose.location.y) for pose, _ in route.route]
        )
        data = {"reversed": correction.reversed, "corrected": correct and correction.needed}
        if data["corrected"]:
            modules.change_readings("sensor.other.gnss", correction.apply)
            report.note("gnss", "GNSS readings are corrected to agree with the plan", "stamp", **data)
        elif correction.needed:
            report.note("gnss", "GNSS readings disagree with the plan, as correct_gnss is off", "stamp", **data)
        else:
            report.note("gnss", "GNSS readings agree with the plan", "info", **data)


def _measure(town: carla.Map, route: list[tuple[float, float]]) -> Correction:
    """Use the client's projection, which is the simulator's. Spawning sensors would change the route's actor ids."""
    origin = Origin.of(town.to_opendrive())
    places = reference_places(route)
    read = [town.transform_to_geolocation(carla.Location(x, y, 0)) for x, y in places]
    return Correction([(fix.latitude, fix.longitude) for fix in read], [origin.gps(x, y) for x, y in places])
