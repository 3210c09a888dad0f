"""Bench2Drive's ability scores, for the four groups that need no map."""

from dataclasses import dataclass

from loopd.contract.words import StampKind
from loopd.results.sources.files import BENCH2DRIVE_ROUTES
from loopd.results.sources.result_set import Result, ResultSet

_OBSTACLES = ("Accident", "ConstructionObstacle", "HazardAtSideLane", "ParkedObstacle")
_TURNS = ("LeftTurn", "RightTurn", "LeftTurnEnterFlow")

GROUPS = {
    "Overtaking": {*_OBSTACLES, *(f"{obstacle}TwoWays" for obstacle in _OBSTACLES), "VehicleOpensDoorTwoWays"},
    "Merging": {
        *(f"{junction}Junction{turn}" for junction in ("Signalized", "NonSignalized") for turn in _TURNS),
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
}  # fmt: skip


@dataclass(frozen=True)
class Ability:
    success_rate: float
    results: int
    """Its denominator. As in Bench2Drive's tool, a route with no result is left out."""


def abilities(results: ResultSet) -> dict[str, Ability]:
    tested = [
        (scenario_type(results, result), result.success)
        for result in results.counted.values()
        if all(stamp.kind is not StampKind.SCENARIOS for stamp in result.stamps)
    ]
    outcomes = {group: [success for kind, success in tested if kind in kinds] for group, kinds in GROUPS.items()}
    return {group: Ability(100 * sum(each) / len(each), len(each)) for group, each in outcomes.items() if each}


def scenario_type(results: ResultSet, result: Result) -> str | None:
    """The route's only scenario. A record names only the first, which is enough only for Bench2Drive-220."""
    if route := results.routes.get(result.key.route):
        return route.scenarios[0] if len(route.scenarios) == 1 else None
    if result.record and result.record.scenario_name and results.planned == BENCH2DRIVE_ROUTES * len(results.seeds):
        return result.record.scenario_name.rpartition("_")[0]
    return None
