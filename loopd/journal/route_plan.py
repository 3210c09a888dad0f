"""An attempt's dense route, and the lanes near it."""

from pathlib import Path

from pydantic import ValidationError

from loopd.errors import InputError
from loopd.journal.facts import Fact

PLAN = "plan.json"

Point = tuple[float, float]


class Lane(Fact):
    kind: str
    """`driving`, `junction`, `shoulder` or `sidewalk`."""
    left: list[Point]
    right: list[Point]


class RoutePlan(Fact):
    points: list[Point] = []
    lanes: list[Lane] = []
    """The first release wrote none."""


def read_plan(folder: Path) -> RoutePlan:
    """It is empty until the route has been laid out."""
    try:
        return RoutePlan.model_validate_json((folder / PLAN).read_bytes())
    except FileNotFoundError:
        return RoutePlan()
    except (OSError, ValidationError) as error:
        raise InputError(f"{folder / PLAN}: not a plan that this version reads.") from error
