"""One episode: a town, the actors in it, and the step that moves them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import TypeVar

from loopd.practice.actors import MASS, Actor, Mover, Vehicle, Walker
from loopd.practice.geometry import Pose, Vector, near_pairs, turned
from loopd.practice.protocol import CallError
from loopd.practice.signals import TownSignals
from loopd.practice.town import Town

Kind = TypeVar("Kind", bound=Actor)

CONTACT_REACH = 8.0  # no two actors whose origins are further apart can touch within a step
BURIED = 3.0  # scenarios keep actors far underground until they need them


class World:
    def __init__(self, name: str, town: Town, ids: Iterator[int]) -> None:
        self.name = name
        self.town = town
        self.elapsed = 0.0
        self.delta = 0.0
        self.spectator = Actor(next(ids), [0, "spectator", []], Pose())
        self.signals = TownSignals(town, ids)
        self.actors = {actor.id: actor for actor in (self.spectator, *self.signals.lights, *self.signals.signs)}
        self.last_fixture = max(self.actors)  # clients spawned the actors with higher ids
        # For each actor, the actors that it touched in the last step, and the impulse of each contact.
        self.contacts: dict[Actor, dict[Actor, Vector]] = {}

    def find(self, number: int, kind: type[Kind]) -> Kind:
        actor = self.actors.get(number)
        if not isinstance(actor, kind):
            raise CallError(f"there is no {kind.__name__} with id {number}")
        return actor

    def all(self, kind: type[Kind]) -> list[Kind]:
        return [actor for actor in self.actors.values() if isinstance(actor, kind)]

    def solids(self) -> list[Actor]:
        return [actor for actor in self.actors.values() if actor.is_solid]

    def add(self, actor: Actor) -> None:
        if isinstance(actor, Mover):
            box = actor.box
            if any(box.overlap(other.box) for other in self.solids() if isinstance(other, Mover)):
                raise CallError("Spawn failed because of collision at spawn position")
        self.actors[actor.id] = actor

    def step(self, seconds: float) -> None:
        self.elapsed += seconds
        self.delta = seconds
        self.contacts = defaultdict(dict)
        movers = [actor for actor in self.all(Mover) if actor.has_physics and not actor.is_dormant]
        solids = self.solids()
        neighbours: list[list[Actor]] = [[] for _ in movers]
        for mover, solid in near_pairs([one.pose for one in movers], [one.pose for one in solids], CONTACT_REACH):
            if solids[solid] is not movers[mover]:
                neighbours[mover].append(solids[solid])
        for actor, others in zip(movers, neighbours, strict=True):
            self._move(actor, others, seconds)
        for attached in self.actors.values():
            if attached.parent:
                attached.pose = attached.parent.pose.carry(attached.mount)
        self.signals.advance(seconds, self.all(Vehicle))

    def _move(self, mover: Mover, neighbours: list[Actor], seconds: float) -> None:
        pose, speed = mover.propose(seconds)
        height = self.town.ground(pose) + mover.clearance
        if height - BURIED < pose.z != height:
            pose = pose._replace(z=height)
        if speed and mover.is_solid and self._collides(mover, pose, speed, neighbours):
            # Slow down over a few steps, because the official criterion ignores a collision of a standing car.
            pose, speed = mover.pose, mover.speed / 2 if abs(mover.speed) > 0.01 else 0.0
        mover.move(pose, speed, seconds)

    def _collides(self, mover: Mover, pose: Pose, speed: float, neighbours: list[Actor]) -> bool:
        """Record what the move would hit, and return whether that stops it. Leaving an overlap is allowed."""
        box, is_stopped = mover.body.at(pose), False
        for other in neighbours:
            depth = box.overlap(other.box)
            if depth and depth >= mover.box.overlap(other.box):
                x, y = turned(MASS * speed, 0, pose.yaw)
                self.contacts[mover][other], self.contacts[other][mover] = (-x, -y, 0.0), (x, y, 0.0)
                if isinstance(other, Walker) and isinstance(mover, Vehicle):
                    other.is_solid = other.has_physics = False  # run over
                else:
                    is_stopped = True
        return is_stopped
