"""An attempt's plan and its infractions, for the map and the list beside it."""

from pathlib import Path
from typing import NamedTuple

from loopd.journal.attempt_files import RoutePlan, read_plan
from loopd.journal.state import Attempt
from loopd.journal.trace import TRACE, read_trace
from loopd.journal.values import PlannedRoute
from loopd.results.failures.incidents import Incident, infractions, lacks_times


class Places(NamedTuple):
    plan: RoutePlan
    infractions: list[Incident]


def read_places(attempt: Attempt, route: PlannedRoute, folder: Path) -> Places:
    plan = read_plan(folder)
    ticks = list(read_trace(folder)[1]) if lacks_times(attempt) and (folder / TRACE).exists() else []
    return Places(plan, infractions(attempt, route, plan.points, ticks))
