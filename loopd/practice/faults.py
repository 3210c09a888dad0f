"""Faults for drills and tests. The simulator only calls the hooks of `Faults`, and has no fault logic itself."""

import math
import os
import random
import re
import signal
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from loopd.errors import InputError, did_you_mean
from loopd.practice.actors import Actor, Vehicle
from loopd.practice.camera import Camera
from loopd.practice.protocol import CallError, VehicleControl
from loopd.practice.sensors import Payload, Sensor
from loopd.practice.town import pose_of, straight_on
from loopd.practice.world import World

if TYPE_CHECKING:
    from loopd.practice.simulator import PracticeSimulator

DEFAULT_TICK = 30
HIJACKER = VehicleControl(throttle=0.371, steer=0.213)
PROFILE = "post_process_profile"
QUEUE_LENGTH, QUEUE_SPACING = 3, 7.0

_DARKEN = bytes(level // 32 for level in range(255)) + b"\xff"  # Lamps still glow.
_CONDITIONS = (
    "empty-pool", "late-echo", "no-echo", "bare-map-names", "map-files", "no-render", "flat-picture", "no-sensor-tick",
)  # fmt: skip
_TIMED = r"(@(?P<tick>[1-9][0-9]{0,8}))?(?P<always>:always)?", "[@TICK][:always], with TICK from 1"
# For each kind, a pattern for what may follow it, and that pattern in words.
_SYNTAX = {
    **dict.fromkeys(("crash", "freeze", "sync-rollback", "hijack", "blocker", "early-picture"), _TIMED),
    **dict.fromkeys(("double-spawn", "short-file"), (r"(?P<always>:always)?", "[:always]")),
    **dict.fromkeys(_CONDITIONS, ("", "")),
    "stale-tm": (r"=(?P<value>[1-9][0-9]{0,4})", "=PORT"),
    "fatal-town": (r"=(?P<value>.+)", "=NAME"),
    "late-controls": (r"=(?P<value>100|[0-9]{1,2})", "=PERCENT"),
    "large-map": (r"=(?P<value>[1-9][0-9]{0,4})", "=METRES"),
    "slow-map": (r"=(?P<value>[1-9][0-9]{0,3})", "=SECONDS"),
    "camera-ms": (r"=(?P<value>[0-9]{1,4})", "=MILLISECONDS"),
    "version": (r"=(?P<value>.+)", "=TEXT"),
    "black-picture": (r"(=(?P<value>.+))?", "[=TOWN]"),
    **dict.fromkeys(("no-call", "fatal-call"), (r"=(?P<value>\w+)", "=NAME")),
}
_EVENTS = {kind for kind, (_, usage) in _SYNTAX.items() if ":always" in usage}


@dataclass(frozen=True)
class InjectedFault:
    kind: str
    tick: int
    always: bool
    value: str

    @classmethod
    def parse(cls, text: str) -> "InjectedFault":
        kind = re.split("[@:=]", text := text.strip())[0]
        if kind not in _SYNTAX:
            raise InputError(
                f"--fault {text}: no such fault.{did_you_mean(kind, _SYNTAX)} The kinds are {', '.join(_SYNTAX)}."
            )
        pattern, usage = _SYNTAX[kind]
        match = re.fullmatch(pattern, text.removeprefix(kind))
        if match is None:
            raise InputError(f"--fault {text}: write this fault as {kind}{usage}.")
        found = match.groupdict("")
        tick = int(found["tick"] or DEFAULT_TICK) if "tick" in found else 0
        return cls(kind, tick, bool(found.get("always")), found.get("value", ""))


class Faults:
    def __init__(self, texts: list[str], state: Path | None) -> None:
        self._planned = Counter(map(InjectedFault.parse, texts))  # an event that is given twice fires on two routes
        self._kinds = {fault.kind for fault in self._planned}
        self._state = state
        self._fired: set[str] = set()
        self._hero: Vehicle | None = None
        self._tick = 0  # ticks since the ego vehicle was spawned
        self._queue: list[Actor] = []
        self._chance = random.Random(0)
        self._overtaken: dict[Vehicle, VehicleControl] = {}
        if state:
            try:
                state.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"{state}: cannot make the --fault-state folder: {error.strerror}.") from error

    def at_start(self, simulator: "PracticeSimulator") -> None:
        simulator.traffic_managers.update(map(int, self._values("stale-tm")))
        if "empty-pool" in self._kinds:
            simulator.library = {id: one for id, one in simulator.library.items() if not id.startswith("vehicle.")}
        if self.holds("black-picture"):
            camera = simulator.library["sensor.camera.rgb"]
            simulator.library[camera.id] = replace(camera, attributes=camera.attributes | {PROFILE: "default"})
        for kind in sorted(self._kinds - _EVENTS - {"fatal-town", "fatal-call"}):
            print(f"fault: {kind} is in force", flush=True)

    def holds(self, condition: str) -> bool:
        return condition in self._kinds

    def value(self, kind: str) -> str | None:
        return next(iter(self._values(kind)), None)

    def lists_files(self) -> bool:
        return self.holds("map-files") or self.holds("short-file")

    def as_sent(self, file: bytes) -> bytes:
        """The fault `short-file` sends half of the file, as if the client had been killed while writing its cache."""
        return file[: len(file) // 2] if self._fires("short-file", timed=False) else file

    def answers(self, call: str) -> bool:
        if call in self._values("fatal-call"):
            _crash()
        return call not in self._values("no-call")

    def measure(self, sensor: Sensor, world: World) -> list[Payload]:
        """A slow camera blocks the whole server, so it also delays the next tick, as in CARLA."""
        began = time.monotonic()
        payloads = [self._as_rendered(sensor, world.name, payload) for payload in sensor.measure(world)]
        if isinstance(sensor, Camera) and (milliseconds := self.value("camera-ms")):
            time.sleep(max(began + int(milliseconds) / 1000 - time.monotonic(), 0))
        return payloads

    def _as_rendered(self, sensor: Sensor, town: str, payload: Payload) -> Payload:
        """Some CARLA builds render nearly black unless a camera uses the map's post-process profile.

        A town may have no such profile.
        """
        has_profile = sensor.attributes.get(PROFILE) == town and town not in self._values("black-picture")
        is_black = self.holds("black-picture") and not has_profile
        if type(sensor) is not Camera or not (is_black or self.holds("flat-picture")):
            return payload
        header, pixels = payload
        return header, bytes(pixels).translate(_DARKEN) if is_black else b"\x80" * len(pixels)

    def while_reading_the_map(self) -> None:
        """The fault `slow-map` blocks the whole server, as reading a map blocks CARLA's game thread."""
        time.sleep(int(self.value("slow-map") or 0))

    def deliver(self, vehicle: Vehicle, control: VehicleControl) -> None:
        """A client does not wait for the reply to a control, so its next tick can arrive before the control does."""
        vehicle.command = self._overtaken.pop(vehicle, vehicle.command)
        if self._chance.random() * 100 < int(self.value("late-controls") or 0):
            self._overtaken[vehicle] = control
        else:
            vehicle.command = control

    def after_tick(self, world: World, spectator_as_ego: bool) -> None:
        while self._overtaken:
            vehicle, control = self._overtaken.popitem()
            vehicle.command = control
        if reach := self.value("large-map"):
            has_hero = self._hero and world.actors.get(self._hero.id) is self._hero
            centre = self._hero if has_hero else world.spectator if spectator_as_ego else None
            for actor in world.actors.values():
                is_far = not centre or math.dist(actor.carrier.pose.location, centre.pose.location) > int(reach)
                actor.is_dormant = is_far and actor.id > world.last_fixture

    def before_load(self, town: str) -> None:
        if town in self._values("fatal-town"):
            print(f"fault: fatal-town on loading {town}", flush=True)
            _crash()

    def after_hero_spawn(self, hero: Vehicle) -> None:
        self._hero, self._tick = hero, 0
        self._chance.seed(0)  # so that a route gives the same result each time
        self.while_reading_the_map()
        if self._fires("double-spawn"):
            raise CallError("Spawn failed because of collision at spawn position")

    def before_tick(self, simulator: "PracticeSimulator") -> None:
        actors = simulator.world.actors
        hero = self._hero if self._hero and actors.get(self._hero.id) is self._hero else None
        if hero is None or self._tick == 0:  # remove the blocker's queue when its route has ended
            while self._queue:
                if actors.get((vehicle := self._queue.pop()).id) is vehicle:
                    simulator.destroy(vehicle)
        if hero is None:
            return
        self._tick += 1
        if self._fires("crash"):
            _crash()
        if self._fires("freeze"):
            _freeze()
        if self._fires("sync-rollback"):
            simulator.settings = simulator.settings._replace(synchronous=False)
        if self._fires("blocker"):
            self._queue += _block(simulator, hero)
        if self._fires("hijack"):
            hero.command = HIJACKER
        if self._fires("early-picture"):
            for camera in simulator.world.all(Camera):
                camera.cooldown = None

    def controls(self, vehicle: Vehicle) -> tuple[VehicleControl, VehicleControl]:
        """The control that drives a vehicle in this tick, and the one that is reported."""
        applied = vehicle.command
        if "no-echo" in self._kinds:
            return applied, VehicleControl()
        return applied, vehicle.applied if "late-echo" in self._kinds else applied

    def _values(self, kind: str) -> list[str]:
        return [fault.value for fault in self._planned if fault.kind == kind]

    def _fires(self, kind: str, timed: bool = True) -> bool:
        for fault, times in self._planned.items():
            if fault.kind == kind and (fault.tick == self._tick or not timed):
                names = (f"{kind}@{fault.tick}.{number}" for number in range(1, times + 1))
                if fault.always or any(map(self._claim, names)):
                    print(f"fault: {kind} at tick {self._tick}", flush=True)
                    return True
        return False

    def _claim(self, name: str) -> bool:
        """Claim the event, and return whether this simulator is the first to fire it."""
        if name in self._fired:
            return False
        self._fired.add(name)
        if self._state:
            try:
                (self._state / name).touch(exist_ok=False)
            except FileExistsError:
                return False
        return True


def _crash() -> NoReturn:
    print("LowLevelFatalError [File:Unknown] [Line: 803] \nThe render thread was lost", flush=True)
    print("Signal 11 caught.\nSegmentation fault (core dumped)", flush=True)
    os._exit(128 + signal.SIGSEGV)


def _freeze() -> NoReturn:
    for number in (signal.SIGTERM, signal.SIGINT):  # their handlers need the event loop, which stops here
        signal.signal(number, signal.SIG_DFL)
    while True:
        signal.pause()


def _block(simulator: "PracticeSimulator", hero: Vehicle) -> list[Actor]:
    """Park a queue of vehicles in the ego vehicle's lane, far enough ahead that the ego vehicle can stop."""
    description = simulator.library[hero.type_id].description(simulator.dialect, role_name="background")
    lane = simulator.world.town.waypoint(hero.pose)
    queue: list[Actor] = []
    for place in range(QUEUE_LENGTH):
        ahead = straight_on(lane, 12 + abs(hero.speed) + place * QUEUE_SPACING)
        if ahead is None:
            break
        try:
            vehicle = simulator.spawn(description, pose_of(ahead))
        except CallError:
            print(f"fault: place {place + 1} of the blocker's queue is taken already", flush=True)
        else:
            assert isinstance(vehicle, Vehicle)
            vehicle.command, vehicle.constant_speed = VehicleControl(brake=1.0), 0.0
            queue.append(vehicle)
    return queue
