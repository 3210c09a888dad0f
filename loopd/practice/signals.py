"""Traffic lights and stop signs, with the trigger volumes that the official criteria read."""

import struct
from collections.abc import Iterator

from loopd.practice.actors import GREEN, RED, YELLOW, Actor, Vehicle
from loopd.practice.geometry import Box, Pose, angle_between, near_pairs, turned
from loopd.practice.protocol import Tag
from loopd.practice.town import STOP_SIGN, Approach, Town, Waypoint, pose_of

POLE = (0.12, 0.12, 1.5)
KERB_GAP = 1.2  # metres between the roadway and a pole
SECONDS = {GREEN: 5.0, YELLOW: 1.5, RED: 0.5}  # RED is the gap in which every light of a junction is red

_LIGHT_DETAIL = struct.Struct("<32s4fI?B")


class Signal(Actor):
    """A pole at the kerb. As in CARLA, its bounding box is its trigger volume, and its x axis lies across the lanes."""

    kind: str
    setback: float  # metres from the stop line back to the trigger volume

    def __init__(self, number: int, signal_id: str, lanes: list[Waypoint], town: Town) -> None:
        line = pose_of(lanes[0])
        pose = line.carry(Pose(y=_to_kerb(line, town) + KERB_GAP, yaw=90))
        super().__init__(number, [0, self.kind, []], pose, POLE)
        self.signal_id = signal_id.encode()
        self.is_solid = not town.is_roadway(pose)
        self.heading = line.yaw

        spots = [pose_of(_before(lane, self.setback)) for lane in lanes]
        across, along = zip(*(turned(spot.x - pose.x, spot.y - pose.y, -pose.yaw) for spot in spots), strict=True)
        centre = Pose((min(across) + max(across)) / 2, sum(along) / len(along), spots[0].z - pose.z + 1)
        self.bounding_box = Box(centre, ((max(across) - min(across)) / 2 + min(1.5, lanes[0].lane_width / 2), 1.5, 1.0))

    def detail(self) -> bytes:
        return self.signal_id


def _to_kerb(lane: Pose, town: Town) -> float:
    """Metres from the lane to the kerb. Two points 10 cm apart are tested, as a seam between lanes is not roadway."""
    for metres in (step / 4 for step in range(4, 80)):
        if not any(town.is_roadway(lane.carry(Pose(y=metres + gap))) for gap in (0, 0.1)):
            return metres
    return 20


def _before(waypoint: Waypoint, distance: float) -> Waypoint:
    """Return the waypoint `distance` metres back along the lane, but stop before the previous junction."""
    for _ in range(round(2 * distance)):
        behind = waypoint.previous(0.5)
        if not behind or behind[0].is_junction:
            break
        waypoint = behind[0]
    return waypoint


class StopSign(Signal):
    kind, semantic_tag, setback = "traffic.stop", Tag.TRAFFIC_SIGN, 3.0


class TrafficLight(Signal):
    kind, semantic_tag, setback = "traffic.traffic_light", Tag.TRAFFIC_LIGHT, 4.0

    def __init__(self, number: int, approach: Approach, town: Town, cycle: "Cycle") -> None:
        super().__init__(number, approach.signal_id, approach.lanes, town)
        self.trigger = self.bounding_box.at(self.pose)
        self.colour = RED
        self.seconds = dict(SECONDS)
        self.cycle = cycle
        self.pole_index = len(cycle.lights)
        cycle.join(self)

    def detail(self) -> bytes:
        times = self.seconds[GREEN], self.seconds[YELLOW], self.seconds[RED], self.cycle.elapsed
        return _LIGHT_DETAIL.pack(self.signal_id, *times, self.pole_index, self.cycle.is_frozen, self.colour)


class Cycle:
    """The lights of one junction. Each direction has its turn: green, yellow, then red."""

    def __init__(self) -> None:
        self.lights: list[TrafficLight] = []
        self.is_frozen = False
        self.elapsed = 0.0
        self._turns: list[list[TrafficLight]] = []
        self._turn, self._colour = 0, GREEN

    def join(self, light: TrafficLight) -> None:
        self.lights.append(light)
        for turn in self._turns:
            if angle_between(turn[0].heading, light.heading) < 20:
                turn.append(light)
                break
        else:
            self._turns.append([light])
        self.restart()

    def restart(self) -> None:
        for light in self.lights:
            light.colour = RED
        self._show(0, GREEN)

    def advance(self, seconds: float) -> None:
        if self.is_frozen:
            return
        self.elapsed += seconds
        if self.elapsed >= self._turns[self._turn][0].seconds[self._colour]:
            if self._colour == RED:
                self._show((self._turn + 1) % len(self._turns), GREEN)
            else:
                self._show(self._turn, YELLOW if self._colour == GREEN else RED)

    def _show(self, turn: int, colour: int) -> None:
        self._turn, self._colour, self.elapsed = turn, colour, 0.0
        for light in self._turns[turn]:
            light.colour = colour


class TownSignals:
    """All the signals of a town."""

    def __init__(self, town: Town, ids: Iterator[int]) -> None:
        self.lights: list[TrafficLight] = []
        self.signs: list[StopSign] = []
        cycles: dict[int | str, Cycle] = {}
        for approach in town.approaches:
            if approach.signal_type == STOP_SIGN:
                # Each lane gets its own sign, because the official criterion ignores a trigger volume's rotation.
                self.signs += [StopSign(next(ids), approach.signal_id, [lane], town) for lane in approach.lanes]
            else:
                cycle = cycles.setdefault(approach.junction if approach.junction >= 0 else approach.signal_id, Cycle())
                self.lights.append(TrafficLight(next(ids), approach, town, cycle))
        self.cycles = list(cycles.values())

    def advance(self, seconds: float, vehicles: list[Vehicle]) -> None:
        """Run the cycles, and tell each vehicle which light it is at."""
        for cycle in self.cycles:
            cycle.advance(seconds)
        for vehicle in vehicles:
            vehicle.light_id, vehicle.light_state = 0, GREEN
        triggers = [light.trigger.centre for light in self.lights]
        for vehicle_index, light_index in near_pairs([vehicle.pose for vehicle in vehicles], triggers, 10):
            vehicle, light = vehicles[vehicle_index], self.lights[light_index]
            if angle_between(vehicle.pose.yaw, light.heading) < 60 and vehicle.box.overlap(light.trigger):
                vehicle.light_id, vehicle.light_state = light.id, light.colour
