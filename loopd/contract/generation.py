"""The job and the result of the worker `routes`, which makes new routes for `loopd routes`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from loopd.contract.jobs import RouteJob

PROGRESS = "progress"
"""The topic of the worker's note after each route, whose data is `made` and `rejected`."""
NO_SCENARIO = ""
"""Used as the scenario type of a route that has no scenario."""


@dataclass(frozen=True)
class Placement:
    """Where one type of scenario may stand. `loopd/generation/placement.toml` explains the fields."""

    needs: list[str] = field(default_factory=list)
    road: int = 0
    lead: int = 12
    behind: int = 12
    parameters: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class RoutesWanted:
    """What the user asked for."""

    town: str
    map_file: str
    count: int
    metres: tuple[int, int]
    seed: int
    placements: dict[str, Placement]
    both_engines: bool


@dataclass(frozen=True)
class RoutesJob(RoutesWanted):
    result: str
    features: dict[str, str]
    """A description of each road feature that a placement can need."""
    weathers: list[dict[str, float]]
    trial: RouteJob | None = None
    """How the evaluator tries a route. None if the routes have no scenario."""


@dataclass(frozen=True)
class NewRoutes:
    xml: str = ""
    lanes: list[list[tuple[float, float]]] = field(default_factory=list)
    """The centre lines of the town's driving lanes."""
    absent: dict[str, str] = field(default_factory=dict)
    """For each scenario type that cannot be placed in the town, the reason."""
    rejected: dict[str, list[str]] = field(default_factory=dict)
    """For each type, what went wrong at each site that failed its trial."""
    error: str | None = None
