"""Bench2Drive's five abilities: the success rates of groups of scenario types, as its release 0.0.4 defines them."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

from loopd.contract.words import StampKind
from loopd.results.sources.result_set import Result, ResultSet
from loopd.results.traits import route_traits
from loopd.text import count, some

SIGNS = "Traffic_Signs"

_OBSTACLES = ("Accident", "ConstructionObstacle", "HazardAtSideLane", "ParkedObstacle")
_TURNS = ("LeftTurn", "RightTurn", "LeftTurnEnterFlow")
_JUNCTION_TURNS = [f"{junction}Junction{turn}" for junction in ("Signalized", "NonSignalized") for turn in _TURNS]

GROUPS = {
    "Overtaking": {*_OBSTACLES, *(f"{obstacle}TwoWays" for obstacle in _OBSTACLES), "VehicleOpensDoorTwoWays"},
    "Merging": {
        *_JUNCTION_TURNS,
        "CrossingBicycleFlow", "EnterActorFlow", "HighwayCutIn", "HighwayExit", "InterurbanActorFlow",
        "InterurbanAdvancedActorFlow", "MergerIntoSlowTraffic", "MergerIntoSlowTrafficV2", "ParkingExit",
        "SequentialLaneChange",
    },
    "Emergency_Brake": {
        "BlockedIntersection", "ControlLoss", "DynamicObjectCrossing", "HardBreakRoute",
        "OppositeVehicleRunningRedLight", "OppositeVehicleTakingPriority", "ParkingCrossingPedestrian", "ParkingCutIn",
        "PedestrianCrossing", "StaticCutIn", "VehicleTurningRoute", "VehicleTurningRoutePedestrian",
    },
    "Give_Way": {"InvadingTurn", "YieldToEmergencyVehicle"},
    SIGNS: {
        *_JUNCTION_TURNS, "BlockedIntersection", "CrossingBicycleFlow", "EnterActorFlow",
        "OppositeVehicleRunningRedLight", "OppositeVehicleTakingPriority", "PedestrianCrossing", "T_Junction",
        "VanillaNonSignalizedTurn", "VanillaNonSignalizedTurnEncounterStopsign",
        "VanillaSignalizedTurnEncounterGreenLight", "VanillaSignalizedTurnEncounterRedLight", "VehicleTurningRoute",
        "VehicleTurningRoutePedestrian",
    },
}  # fmt: skip


@dataclass(frozen=True)
class Ability:
    success_rate: float
    results: int
    """The denominator of `success_rate`. As in Bench2Drive's tool, a route with no result is left out."""
    over_planned: float
    """The rate if a route with no result is a failure, as it is in the driving score."""
    planned: int


@dataclass(frozen=True)
class MeanAbility:
    success_rate: float
    over_planned: float


def abilities(results: ResultSet) -> dict[str, Ability]:
    """Each ability that has a result. Traffic_Signs is left out if any of its results needs a map to be decided."""
    traits, found = route_traits(results), {}
    for group, kinds in GROUPS.items():
        passed = [outcome for _, outcome in _outcomes(results, group)]
        if passed and None not in passed:
            planned = len(passed) + sum(traits[key.route].scenario in kinds for key in results.missing)
            points = 100 * passed.count(True)
            found[group] = Ability(points / len(passed), len(passed), points / planned, planned)
    return found


def mean_ability(found: dict[str, Ability]) -> MeanAbility | None:
    """The mean of all five abilities, as papers print it. None if any is missing."""
    if found.keys() != GROUPS.keys():
        return None
    five = found.values()
    return MeanAbility(fmean(each.success_rate for each in five), fmean(each.over_planned for each in five))


def unmeasured_routes(results: ResultSet) -> list[str]:
    """The routes for which Traffic_Signs still needs a map."""
    return list(dict.fromkeys(route for route, outcome in _outcomes(results, SIGNS) if outcome is None))


def map_note(results: ResultSet) -> str | None:
    if not (routes := unmeasured_routes(results)):
        return None
    traits = route_traits(results)
    towns = sorted({traits[route].group("town") for route in routes})
    how = "Export the run, and report on the export with" if results.run else "Give"
    return (
        f"{SIGNS} and the mean ability need the maps of {some(towns, 12)}, for {count(len(routes), 'failed route')}. "
        f"{how} --maps and --routes."
    )


def _outcomes(results: ResultSet, group: str) -> Iterator[tuple[str, bool | None]]:
    traits = route_traits(results)
    for (route, _), result in results.counted.items():
        ran = all(stamp.kind is not StampKind.SCENARIOS for stamp in result.stamps)
        if ran and traits[route].scenario in GROUPS[group]:
            yield route, results.succeeded(result) or (group == SIGNS and _obeyed(result, results.junctions.get(route)))


def _obeyed(result: Result, junction: float | None) -> bool | None:
    """Whether a route that failed still got past its first junction without running a red light or a stop sign."""
    record = result.record
    if not record or not record.scores.score_route:
        return False
    if record.infractions.get("red_light") or record.infractions.get("stop_infraction"):
        return False
    return None if junction is None else record.scores.score_route > junction
