import json
from pathlib import Path

COLLISION_PEDESTRIAN = 0.5
COLLISION_VEHICLE = 0.6
COLLISION_STATIC = 0.65
TRAFFIC_LIGHT_INFRACTION = 0.7
STOP_INFRACTION = 0.8
SCENARIO_TIMEOUT = 0.7
YIELD_TO_EMERGENCY_VEHICLE = 0.7
MIN_SPEED_INFRACTION = "min_speed_infractions"
UNPENALISED = {MIN_SPEED_INFRACTION: [0.7, "unused"]}


class StatisticsManager:
    def __init__(self, path):
        self._path, self._records = Path(path), []

    def add(self, route_id, save_name, completion, failure, seconds):
        record = {
            "index": 0,
            "route_id": f"RouteScenario_{route_id}_rep0",
            "save_name": save_name,
            "status": "Completed" if completion == 100 else f"Failed - {failure}",
            "infractions": {},
            "scores": {"score_route": completion, "score_penalty": 1, "score_composed": completion},
            "meta": {"route_length": 6, "duration_game": seconds, "duration_system": seconds},
        }
        self._records.append(record)

    def write_statistics(self):
        checkpoint = {"global_record": {}, "progress": [len(self._records), 1], "records": self._records}
        self._path.write_text(json.dumps({"_checkpoint": checkpoint, "entry_status": "Started"}))
