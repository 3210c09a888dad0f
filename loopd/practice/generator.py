"""The built-in town, as OpenDRIVE: a ring with two lanes each way, around a cross of single-lane streets.

The centre and the north and south junctions have lights. At the east and west ones, the street has a stop sign.
"""

import math
from itertools import permutations
from typing import Any, NamedTuple
from xml.etree import ElementTree

from scenariogeneration import xodr

BLOCK = 90.0  # between the centres of neighbouring junctions
MOUTH = 14.0  # from a junction's centre to where its roads begin
BEND = 25.0  # the radius of the ring's corners
LANE = 3.5
SIDEWALK = 2.5
GEO_REFERENCE = "+proj=tmerc +lat_0=0 +lon_0=0 +k=1 +x_0=0 +y_0=0 +datum=WGS84 +units=m +no_defs"

# Junction ids stay clear of road ids: CARLA cuts the links into a junction that shares its id with a road.
CENTRE, EAST, NORTH, WEST, SOUTH = range(1000, 1005)
RING = (EAST, NORTH, WEST, SOUTH)


class Arm(NamedTuple):
    """One end of a road, at a junction."""

    road: Any
    lanes: int
    side: int  # of the junction, in quarter turns from the east
    is_end: bool  # of the road, as opposed to its start

    def lane(self, number: int, incoming: bool) -> int:
        """The id of a lane, counted from the middle of the road."""
        return -number if incoming == self.is_end else number


def generate() -> str:
    town = xodr.OpenDrive("Practice", geo_reference=GEO_REFERENCE)
    arms: dict[int, list[Arm]] = {junction: [] for junction in (CENTRE, *RING)}
    straight = BLOCK - MOUTH - BEND
    for side, junction in enumerate(RING):
        street = _road(1 + side, 1, _mouth(CENTRE, side), side, [xodr.Line(BLOCK - 2 * MOUTH)])
        corner = [xodr.Line(straight), xodr.Arc(1 / BEND, angle=math.pi / 2), xodr.Line(straight)]
        ring = _road(5 + side, 2, _mouth(junction, side + 1), side + 1, corner)
        arms[CENTRE].append(Arm(street, 1, side, is_end=False))
        arms[junction] += [Arm(street, 1, side + 2, is_end=True), Arm(ring, 2, side + 1, is_end=False)]
        arms[RING[(side + 1) % 4]].append(Arm(ring, 2, side, is_end=True))
        town.add_road(street).add_road(ring)

    lights = {junction: [_signal(arm, "light") for arm in arms[junction]] for junction in (CENTRE, NORTH, SOUTH)}
    for junction in (EAST, WEST):
        _signal(next(arm for arm in arms[junction] if arm.lanes == 1), "stop")
    for junction in arms:
        town.add_junction_creator(_junction(junction, arms[junction]))
    town.adjust_roads_and_lanes()
    root = town.get_element()
    _add_controllers(root, lights)
    _simplify_spirals(root)
    return ElementTree.tostring(root, encoding="unicode")


def _mouth(junction: int, side: int) -> complex:
    centre = 0 if junction == CENTRE else BLOCK * 1j ** RING.index(junction)
    return centre + MOUTH * 1j**side


def _road(number: int, lanes: int, start: complex, side: int, geometry: list[Any]) -> Any:
    plan = xodr.PlanView(start.real, start.imag, side * math.pi / 2)
    for piece in geometry:
        plan.add_geometry(piece)
    plan.adjust_geometries()
    middle = xodr.Lane().add_roadmark(_marking(may_cross=False, colour=xodr.RoadMarkColor.yellow))
    section = xodr.LaneSection(0, middle)
    for add in (section.add_left_lane, section.add_right_lane):
        for lane in range(1, lanes + 1):
            add(xodr.Lane(a=LANE).add_roadmark(_marking(may_cross=lane < lanes, colour=xodr.RoadMarkColor.white)))
        add(xodr.Lane(xodr.LaneType.sidewalk, a=SIDEWALK))
    return xodr.Road(number, plan, xodr.Lanes().add_lanesection(section))


def _marking(may_cross: bool, colour: Any) -> Any:
    if may_cross:
        return xodr.RoadMark(xodr.RoadMarkType.broken, 0.15, color=colour, laneChange=xodr.LaneChange.both)
    return xodr.RoadMark(xodr.RoadMarkType.solid, 0.15, color=colour, laneChange=xodr.LaneChange.none)


def _junction(number: int, arms: list[Arm]) -> Any:
    junction = xodr.CommonJunctionCreator(number, f"junction {number}", startnum=100 * (number - CENTRE + 1))
    for arm in arms:
        mouth, inwards = _mouth(number, arm.side), (arm.side + 2) % 4 * math.pi / 2
        link = "successor" if arm.is_end else "predecessor"
        junction.add_incoming_road_cartesian_geometry(arm.road, mouth.real, mouth.imag, inwards, link)
    for source, target in permutations(arms, 2):
        right, straight, left = [(source.lanes, target.lanes)], [(n + 1, n + 1) for n in range(source.lanes)], [(1, 1)]
        for entry, exit in (right, straight, left)[(target.side - source.side) % 4 - 1]:
            junction.add_connection(source.road.id, target.road.id, source.lane(entry, True), target.lane(exit, False))
    return junction


def _signal(arm: Arm, kind: str) -> str:
    """Put a light or a stop sign on the lanes that enter the junction, and return its id."""
    number = str(2000 + 2 * arm.road.id + arm.is_end)
    signal = xodr.Signal(
        s=arm.road.planview.get_total_length() - 1 if arm.is_end else 1,
        t=arm.lane(1, True) * (arm.lanes * LANE + 1),
        country="OpenDRIVE",
        Type={"light": "1000001", "stop": "206"}[kind],
        id=number,
        name=kind,
        dynamic=xodr.Dynamic.yes if kind == "light" else xodr.Dynamic.no,
        orientation=xodr.Orientation.positive if arm.is_end else xodr.Orientation.negative,
    )
    signal.add_validity(*sorted((arm.lane(1, True), arm.lane(arm.lanes, True))))
    arm.road.add_signal(signal)
    return number


def _add_controllers(root: Any, lights: dict[int, list[str]]) -> None:
    """The client finds a junction's lights through its controllers, which scenariogeneration does not write."""
    for number, signals in lights.items():
        junction = root.find(f"junction[@id='{number}']")
        for sequence, signal in enumerate(signals):
            attributes = {"id": f"1{signal}", "sequence": str(sequence)}
            ElementTree.SubElement(junction, "controller", attributes)
            controller = ElementTree.Element("controller", attributes)
            ElementTree.SubElement(controller, "control", signalId=signal)
            root.insert(list(root).index(root.find("junction")), controller)


def _simplify_spirals(root: Any) -> None:
    """CARLA divides by a spiral's change of curvature, so one with none must be written as the arc or line it is."""
    for spiral in root.iter("spiral"):
        start, end = float(spiral.get("curvStart")), float(spiral.get("curvEnd"))
        if math.isclose(start, end, abs_tol=1e-6):
            spiral.tag, spiral.attrib = ("arc", {"curvature": str(start)}) if abs(start) > 1e-6 else ("line", {})
