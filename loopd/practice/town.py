"""The available towns, and what the simulator reads from a town: ground, spawn points and signal positions."""

import bisect
import tempfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import carla

from loopd import bundled
from loopd.errors import InputError, did_you_mean, read_limited
from loopd.practice.geometry import Pose, angle_between, standing
from loopd.practice.protocol import CallError

BUILT_IN = "Practice"
MAP_LIMIT = 512 * 2**20
TRAFFIC_LIGHT, STOP_SIGN = "1000001", "206"  # OpenDRIVE's signal types
WAYPOINT_SPACING, SPAWN_SPACING = 2.0, 20.0
SPAWN_ROOM = standing((3.0, 1.2, 1.2))  # fits the largest vehicle
NARROW = 2.4  # metres; a narrower lane is beginning or ending, and has no space for a vehicle
ROADWAY = carla.LaneType.Driving | carla.LaneType.Bidirectional | carla.LaneType.Parking

Waypoint = Any


def pose_of(waypoint: Waypoint) -> Pose:
    transform = waypoint.transform
    location = transform.location
    return Pose(location.x, location.y, location.z, yaw=transform.rotation.yaw)


@dataclass(frozen=True)
class Approach:
    """The lanes that one signal controls, each at the last point before the junction."""

    signal_id: str
    signal_type: str
    junction: int
    lanes: list[Waypoint]


class Town:
    def __init__(self, name: str, opendrive: str) -> None:
        self.opendrive = opendrive
        self.map = carla.Map(name, opendrive)
        self.waypoints: list[Waypoint] = self.map.generate_waypoints(WAYPOINT_SPACING)
        origin = self.map.transform_to_geolocation(carla.Location())
        self.origin: tuple[float, float] = origin.latitude, origin.longitude
        self._is_flat = not any(waypoint.transform.location.z for waypoint in self.waypoints)

    def waypoint(self, pose: Pose) -> Waypoint:
        return self.map.get_waypoint(carla.Location(*pose.location))

    def ground(self, pose: Pose) -> float:
        return 0.0 if self._is_flat else float(self.waypoint(pose).transform.location.z)

    def is_roadway(self, pose: Pose) -> bool:
        return self.map.get_waypoint(carla.Location(*pose.location), False, ROADWAY) is not None

    @cached_property
    def digest(self) -> str:
        return f"{zlib.crc32(self.opendrive.encode()):08x}"

    @cached_property
    def cooked(self) -> bytes:
        """The Traffic Manager's map, which CARLA ships for each town."""
        with tempfile.NamedTemporaryFile() as file:
            self.map.cook_in_memory_map(file.name)
            return file.read()

    @cached_property
    def spawn_points(self) -> list[Pose]:
        points = []
        for waypoint in self.map.generate_waypoints(SPAWN_SPACING):
            stretch = [ahead for distance in (4, 8, 12) for ahead in waypoint.next(distance)]
            if stretch and not any(point.is_junction or point.lane_width < NARROW for point in (waypoint, *stretch)):
                points.append(pose_of(stretch[0]).carry(Pose(z=0.5)))
        return _with_room(points)

    @cached_property
    def approaches(self) -> list[Approach]:
        found: dict[tuple[str, str], dict[tuple[int, int], Waypoint]] = {}
        for landmark in self.map.get_all_landmarks():
            if landmark.type in (TRAFFIC_LIGHT, STOP_SIGN):
                for lane in map(_stop_line, self._lanes_under(landmark)):
                    found.setdefault((landmark.id, landmark.type), {})[lane.road_id, lane.lane_id] = lane
        approaches = []
        for (signal_id, signal_type), by_lane in sorted(found.items()):
            lanes = [by_lane[key] for key in sorted(by_lane)]
            junction = max((ahead.junction_id for ahead in lanes[0].next(1.0)), default=-1)
            approaches.append(Approach(signal_id, signal_type, junction, lanes))
        return approaches

    def _lanes_under(self, landmark: Any) -> list[Waypoint]:
        ids = (lane for ends in landmark.get_lane_validities() for lane in range(min(ends), max(ends) + 1) if lane)
        lanes = (self.map.get_waypoint_xodr(landmark.road_id, lane, landmark.s) for lane in ids)
        return [lane for lane in lanes if lane is not None and lane.lane_type == carla.LaneType.Driving]


def _with_room(points: list[Pose]) -> list[Pose]:
    """Drop spawn points that overlap another. Each road gets its own points, so two adjoining roads can overlap."""
    kept: list[Pose] = []
    for point in sorted(points):
        near = kept[bisect.bisect(kept, Pose(point.x - 2 * sum(SPAWN_ROOM.extent))) :]
        if not any(SPAWN_ROOM.at(point).overlap(SPAWN_ROOM.at(other)) for other in near):
            kept.append(point)
    return kept


def _stop_line(start: Waypoint) -> Waypoint:
    """The last point before the junction at or near a signal, or the signal's own point if there is no junction."""
    here = start
    for _ in range(100):
        steps = here.previous(0.5) if start.is_junction else here.next(0.5)
        if not steps:
            break
        if steps[0].is_junction != start.is_junction:
            return steps[0] if start.is_junction else here
        here = steps[0]
    return start


def straight_on(waypoint: Waypoint, distance: float) -> Waypoint:
    """Return the point `distance` metres ahead, turning as little as possible, or None if the lane ends earlier."""
    yaw = pose_of(waypoint).yaw
    return min(waypoint.next(distance), key=lambda ahead: angle_between(pose_of(ahead).yaw, yaw), default=None)


class Towns:
    """The built-in town and those in a folder. Each is parsed once, when it is first loaded."""

    def __init__(self, folder: Path | None, *, with_plain_twins: bool = True) -> None:
        """On UE4, a town whose name ends in `_Opt` is also available under the name without that suffix."""
        files = _map_files(folder) if folder else []
        self._files = {
            BUILT_IN: bundled.ROUTES / f"{BUILT_IN}.xodr",
            **{file.stem.removesuffix("_Opt"): file for file in files if with_plain_twins},
            **{file.stem: file for file in files},
        }
        self._parsed: dict[Path, Town] = {}
        self.names = sorted(self._files)

    def load(self, name: str) -> Town:
        if name not in self.names:
            raise CallError(f"map {name!r} not found.{did_you_mean(name, self.names)}")
        file = self._files[name]
        if file not in self._parsed:
            self._parsed[file] = _parse(name, file)
        return self._parsed[file]


def _map_files(folder: Path) -> list[Path]:
    files = sorted(folder.glob("*.xodr"))
    if not files:
        problem = "holds no .xodr file" if folder.is_dir() else "is not a folder"
        raise InputError(f"{folder}: the maps folder {problem}. Name a folder of <Town>.xodr files.")
    return files


def _parse(name: str, file: Path) -> Town:
    try:
        town = Town(name, read_limited(file, "map", MAP_LIMIT).decode("utf-8-sig"))
    except InputError as error:
        raise CallError(str(error)) from error
    except (RuntimeError, UnicodeDecodeError) as error:
        raise CallError(f"{file} is not an OpenDRIVE map in UTF-8: {error}") from error
    if not town.waypoints:
        raise CallError(f"{file} has no driving lane")
    return town
