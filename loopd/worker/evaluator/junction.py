"""Notes where the route first meets a junction, so that a report of Bench2Drive's abilities needs no map."""

from __future__ import annotations

import sys
from typing import Any

from loopd.worker import report
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules, Wrapper, around
from loopd.worker.junction import completion_past_junction


def install(modules: EvaluatorModules) -> None:
    """The evaluator keeps only the positions of its waypoints, so collect the waypoints from CARLA's planner."""
    planner: Any = sys.modules.get("agents.navigation.global_route_planner")
    if modules.is_version_1 or not planner or not hasattr(modules.routes, "interpolate_trajectory"):
        return  # Bench2Drive has both. For an evaluator without them, the report asks for maps.

    @around(modules.routes, "interpolate_trajectory")
    def _(interpolate: Wrapper, *args: Any, **kwargs: Any) -> Any:
        waypoints: list[Any] = []
        original = planner.GlobalRoutePlanner.trace_route

        @around(planner.GlobalRoutePlanner, "trace_route")
        def _(trace: Wrapper, *args: Any, **kwargs: Any) -> Any:
            leg = trace(*args, **kwargs)
            waypoints.extend(waypoint for waypoint, _ in leg)
            return leg

        try:
            route = interpolate(*args, **kwargs)
        finally:
            planner.GlobalRoutePlanner.trace_route = original
        completion = completion_past_junction(waypoints)
        if completion is not None:
            report.note("junction", f"The first junction is passed at {completion:.1f}%", completion=completion)
        return route
