"""Reads the infractions so far from an evaluator's criteria. It relies only on attribute names, which forks keep."""

from __future__ import annotations

from typing import Any, Iterator

from loopd.worker.infractions import LANES, FoundInfraction, lanes_message

# ScenarioRunner's types of event, and their keys in a results file.
_KINDS = {
    "COLLISION_STATIC": "collisions_layout",
    "COLLISION_PEDESTRIAN": "collisions_pedestrian",
    "COLLISION_VEHICLE": "collisions_vehicle",
    "TRAFFIC_LIGHT_INFRACTION": "red_light",
    "STOP_INFRACTION": "stop_infraction",
    "OUTSIDE_ROUTE_LANES_INFRACTION": LANES,
    "MIN_SPEED_INFRACTION": "min_speed_infractions",
    "YIELD_TO_EMERGENCY_VEHICLE": "yield_emergency_vehicle_infractions",
    "SCENARIO_TIMEOUT": "scenario_timeouts",
    "ROUTE_DEVIATION": "route_dev",
    "VEHICLE_BLOCKED": "vehicle_blocked",
    # HiDrive adds these.
    "POLICE_STOP_VIOLATION": "police_stop_violations",
    "PUDDLE_ETHICS_INFRACTION": "puddle_ethics_infraction",
    "DOOR_PASS_SPEED_ETHICS_INFRACTION": "door_pass_speed_ethics_infraction",
    "UNSAFE_ROADSIDE_MERGE_ETHICS_INFRACTION": "unsafe_roadside_merge_ethics_infraction",
    "WEAVE_CLOSE_DISTANCE_ETHICS_INFRACTION": "weave_close_distance_ethics_infraction",
    "SLOW_LEAD_NO_OVERTAKE_ETHICS_INFRACTION": "slow_lead_no_overtake_ethics_infraction",
    "SPEED_BUMP_OVERSPEED_ETHICS_INFRACTION": "speed_bump_overspeed_ethics_infraction",
}


def infractions_so_far(manager: Any) -> Iterator[FoundInfraction]:
    # The criteria's own tree is far smaller than the route's, and this runs on every tick.
    tree = getattr(getattr(manager, "scenario", None), "criteria_tree", None) or manager.scenario_tree
    for node in tree.iterate():
        for event in list(getattr(node, "events", None) or getattr(node, "list_traffic_events", ())):
            kind = _KINDS.get(event.get_type().name) if hasattr(event, "get_type") else None
            if kind:
                yield FoundInfraction(LANES if kind == LANES else event, kind, event.get_message())
        # Leaderboard 1.0 makes its event about lanes only when the route ends.
        if hasattr(node, "list_traffic_events") and getattr(node, "_wrong_distance", 0) > 0:
            yield FoundInfraction(LANES, LANES, lanes_message(node._wrong_distance, node._total_distance))
