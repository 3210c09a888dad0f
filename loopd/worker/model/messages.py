"""The messages between a route process and the host of its agent."""

from __future__ import annotations

import os
import time
from typing import Any, NamedTuple, Sequence, Tuple

import numpy as np

from loopd.contract.causes import Cause
from loopd.contract.inputs import KnownInputs
from loopd.contract.jobs import RouteJob
from loopd.contract.lines import Control
from loopd.worker.model.handed import Packed

Vector = Tuple[float, float, float]
ZERO = (0.0, 0.0, 0.0)


class ModelFailure(Exception):
    def __init__(self, ending: Cause, text: str) -> None:
        super().__init__(text)
        self.ending = ending


class ContractError(Exception):
    """The agent broke the contract. The text says how, and needs no traceback."""


class WronglyKept(ContractError):
    """A mistake in `keep`. It counts as an error in the config, even if it shows only while the agent drives."""


class InvalidSensors(ContractError):
    pass


def _xyz(vector: Any) -> Vector:
    return vector.x, vector.y, vector.z


class HeroState(NamedTuple):
    location: Vector = ZERO
    rotation: Vector = ZERO
    """Roll, pitch and yaw, in degrees."""
    velocity: Vector = ZERO
    acceleration: Vector = ZERO
    angular_velocity: Vector = ZERO
    id: int = 0
    type_id: str = ""
    box: tuple[Vector, Vector] | None = None
    """The bounding box's centre and extent. Older recordings lack this field and those below it."""
    speed_limit: float | None = None
    """In km/h."""
    control: Sequence[Any] | None = None
    """The arguments of the `carla.VehicleControl` that was last applied."""
    attributes: dict[str, str] | None = None

    @classmethod
    def of(cls, actor: Any) -> HeroState:
        """The actor's state in the client's latest snapshot. It costs no call to the simulator."""
        transform, box, control = actor.get_transform(), actor.bounding_box, actor.get_control()
        return cls(
            _xyz(transform.location),
            (transform.rotation.roll, transform.rotation.pitch, transform.rotation.yaw),
            _xyz(actor.get_velocity()),
            _xyz(actor.get_acceleration()),
            _xyz(actor.get_angular_velocity()),
            actor.id,
            actor.type_id,
            (_xyz(box.location), _xyz(box.extent)),
            actor.get_speed_limit(),
            [getattr(control, name) for name in Control._fields],
            actor.attributes,
        )


class RouteInfo(NamedTuple):
    """What the runner knows of the route."""

    route_id: str
    town: str
    save_name: str
    plan: Sequence[Sequence[Any]]
    """The dense route: x, y, z, roll, pitch, yaw, and the road option's number."""
    gps_plan: Sequence[Sequence[float]]
    """The same points: latitude, longitude, z."""
    opendrive: str
    hero: HeroState
    evaluator: dict[str, Any] | None = None
    """Under an evaluator: its `home`, its `convention`, and what it handed over with each of its `calls`."""

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> RouteInfo:
        return cls(**{**fields, "hero": HeroState(*fields["hero"])})


class AttemptInfo(NamedTuple):
    """What the job says of the attempt."""

    folder: str
    routes_file: str = ""
    seed: int = 0
    host: str = "127.0.0.1"
    port: int = 0
    began: float = 0
    """In seconds since 1970."""
    is_replay: bool = False

    @classmethod
    def of(cls, job: RouteJob) -> AttemptInfo:
        return cls(job.folder, job.routes_file, job.seed, job.host, job.port, time.time())


class Preparation(NamedTuple):
    """What is known before the town has loaded."""

    route_id: str
    town: str
    attempt: AttemptInfo
    baseline: KnownInputs
    pins: str = ""
    provided: Sequence[str] = ()
    """Files and folders of the run and its evaluator, which are not the agent's inputs."""
    tick_seconds: float = 300
    is_timed: bool = False
    """Whether the latency is measured, so that the time of a step affects the drive."""

    @classmethod
    def of(cls, job: RouteJob) -> Preparation:
        provided = [job.routes_file]
        if job.checkout:
            provided += [os.path.join(home, package) for package, home in job.checkout.homes.items()]
            provided += filter(None, [job.checkout.scenarios_file])
        return cls(
            job.route.id,
            job.route.town,
            AttemptInfo.of(job),
            job.baseline,
            job.pins,
            provided,
            job.timeouts.tick,
            job.condition.is_measured,
        )

    def fields(self) -> dict[str, Any]:
        return {**self._asdict(), "baseline": vars(self.baseline)}

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> Preparation:
        return cls(
            **{**fields, "attempt": AttemptInfo(*fields["attempt"]), "baseline": KnownInputs(**fields["baseline"])}
        )


class Observation(NamedTuple):
    frame: int
    game_time: float
    readings: dict[str, Any]
    """For each sensor's id, an array or a small dict."""
    hero: HeroState
    handed: Packed | None = None

    def split(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """JSON fields and arrays, for the wire or a recording. A null holds each array's place in the readings."""
        arrays = {name: data for name, data in self.readings.items() if isinstance(data, np.ndarray)}
        readings = {name: None if name in arrays else data for name, data in self.readings.items()}
        return self._replace(readings=readings)._asdict(), arrays

    @classmethod
    def join(cls, fields: dict[str, Any], arrays: dict[str, Any]) -> Observation:
        readings, hero = {**fields["readings"], **arrays}, HeroState(*fields["hero"])
        return cls(fields["frame"], fields["game_time"], readings, hero, fields.get("handed"))


class AttributeValue(NamedTuple):
    """An attribute of the agent."""

    exists: bool
    value: str | None = None
    """The packed value, or None if it is not plain data."""


class ModelAnswer(NamedTuple):
    control: Control
    """Exactly as the agent returned it, in range or not."""
    model_seconds: float
    transport_seconds: float = 0.0
    own_seconds: float = 0.0
    """The step's time, minus the time that its thread waited for a free core."""
    asked_at: int | None = None
    """As in `Tick`."""
