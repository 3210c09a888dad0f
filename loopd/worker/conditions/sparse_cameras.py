"""Renders only the images that the agent gets.

CARLA gives `sensor_tick` to Unreal Engine as the camera's tick interval. The camera renders on the first frame after it
is spawned. Then a cooldown runs in float32, and any overrun is carried into the next one. Two things follow:

- An interval of exactly n ticks ends on the boundary between two frames, so rounding decides which of them renders.
  A slightly shorter interval renders every n-th frame, until the shortfall adds up to a whole tick.
- The moment of the spawn decides which frames those are. A runner spawns its cameras some ticks before the drive.
  So loopd spawns a copy of each camera (its twin) at the right moment. Once the twins have rendered the expected
  frames in a trial, they replace the runner's cameras.
"""

from __future__ import annotations

import queue
from typing import Any, NamedTuple

import carla
import numpy as np

from loopd.contract.causes import Cause
from loopd.contract.conditions import CAMERAS
from loopd.contract.jobs import RouteJob
from loopd.worker import report
from loopd.worker.clients import wrap
from loopd.worker.model.messages import ModelFailure

SHORTFALL = 4e-6
"""The fraction by which the interval is shortened.

It is larger than the rounding error of float32, and adds up to a tick only after 250,000 frames.
"""
TRIAL_SECONDS = 5.0
"""How long to wait for a twin's image during the trial. The ordinary camera has already sent the same frame."""


class OutOfStep(Exception):
    """A camera did not render the frames that it was asked to."""


class SparseCamera:
    """A camera that renders the frame after its spawn, and from then on one frame in every `period`."""

    def __init__(self, world: carla.World, blueprint: carla.ActorBlueprint, period: int, *args: Any, **kwargs: Any):
        """The other arguments are those of `spawn_actor`."""
        now = world.get_snapshot().timestamp
        blueprint.set_attribute("sensor_tick", repr(period * now.delta_seconds * (1 - SHORTFALL)))
        self.actor = world.spawn_actor(blueprint, *args, **kwargs)
        self.first_frame, self._period = now.frame + 1, period
        self._arrived: queue.SimpleQueue[carla.Image] = queue.SimpleQueue()
        self._image: Any = None
        self._pixels: Any = None
        self.actor.listen(self._arrived.put)

    def latest_picture(self, frame: int, timeout: float) -> Any:
        """Do not ask for the first image, because before CARLA 0.9.14 a sensor can miss its first frame."""
        due = frame - (frame - self.first_frame) % self._period
        while self._image is None or self._image.frame < due:
            try:
                self._image, self._pixels = self._arrived.get(timeout=timeout), None
            except queue.Empty:
                raise OutOfStep(f"a camera sent no image of frame {due} in {timeout:g} s") from None
            if (self._image.frame - self.first_frame) % self._period or self._image.frame > due:
                raise OutOfStep(f"a camera rendered frame {self._image.frame}, but frame {due} was expected")
        if self._pixels is None:
            image = self._image
            self._pixels = np.frombuffer(image.raw_data, np.uint8).reshape(image.height, image.width, 4).copy()
        return self._pixels

    def destroy(self) -> None:
        self.actor.stop()
        self.actor.destroy()


class _Spawn(NamedTuple):
    world: carla.World
    blueprint: carla.ActorBlueprint
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class SparseCameras:
    """Replaces the agent's cameras with twins that skip frames.

    Create it before the agent's cameras are spawned. On each tick, a runner calls `pictures`, and then `advance`.
    """

    def __init__(self, job: RouteJob) -> None:
        self._job = job
        self._spawns: dict[int, _Spawn] = {}
        self._cameras: dict[str, carla.Sensor] = {}
        self._twins: dict[str, SparseCamera] = {}
        self._in_place_of: dict[int, carla.Sensor] = {}
        self._first_frame: int | None = None
        self._is_settled = not job.condition.may_skip_pictures
        if not self._is_settled:
            wrap(carla.World, "spawn_actor", self._remember)

    def add(self, name: str, sensor: Any) -> None:
        """Call this for each of the agent's sensors. `name` is the sensor's id."""
        if getattr(sensor, "id", None) in self._spawns:
            self._cameras[name] = sensor

    def pictures(self, frame: int) -> dict[str, Any]:
        """The latest image of each camera that a twin has replaced. The runner reads all other sensors itself."""
        twins = self._twins if self._is_settled else {}
        try:
            return {name: twin.latest_picture(frame, self._job.timeouts.simulator) for name, twin in twins.items()}
        except OutOfStep as error:
            raise ModelFailure(Cause.PICTURE_MISSED, str(error)) from None

    def advance(self, frame: int, step: float, readings: dict[str, Any]) -> None:
        """Call this after the frame's readings have arrived, and before the next tick."""
        if self._is_settled:
            return
        self._first_frame = frame if self._first_frame is None else self._first_frame
        period = self._job.condition.picture_period(step)
        if self._twins:
            self._try_twins(frame, period, readings)
        elif not self._cameras or period == 1 or self._job.renders_all_because:
            self._render_all(self._job.renders_all_because if period > 1 else self._why_no_period())
        elif (frame + 1 - self._first_frame) % period == 0:
            for name, camera in self._cameras.items():
                world, blueprint, args, kwargs = self._spawns[camera.id]
                self._twins[name] = SparseCamera(world, blueprint, period, *args, **kwargs)

    def _remember(self, spawn: Any, world: carla.World, blueprint: Any, *args: Any, **kwargs: Any) -> Any:
        actor = spawn(world, blueprint, *args, **kwargs)
        if blueprint.id.startswith(CAMERAS):
            self._spawns[actor.id] = _Spawn(world, blueprint, args, kwargs)
        return actor

    def _try_twins(self, frame: int, period: int, readings: dict[str, Any]) -> None:
        first_frames = {twin.first_frame for twin in self._twins.values()}
        if frame < max(first_frames) + period:
            return
        try:
            if any((first - (self._first_frame or 0)) % period for first in first_frames):
                raise OutOfStep("a scenario ticked the world while a camera was spawned")
            for name, twin in self._twins.items():
                picture, usual = twin.latest_picture(frame, TRIAL_SECONDS), readings.get(name)
                if (picture.shape, picture.dtype) != (getattr(usual, "shape", None), getattr(usual, "dtype", None)):
                    raise OutOfStep(f"the evaluator decodes the images of {name} in a non-standard way")
        except OutOfStep as error:
            self._render_all(str(error))
        else:
            self._hand_over()
            report.note("pictures", f"From frame {frame}, cameras render one frame in {period}", period=period)

    def _hand_over(self) -> None:
        """Destroy the runner's cameras, and redirect its later `stop` and `destroy` calls to the twins."""
        self._is_settled = True
        for name, camera in self._cameras.items():
            self._in_place_of[camera.id] = self._twins[name].actor
            camera.stop()
            camera.destroy()
        for owner, method in ((carla.Sensor, "stop"), (carla.Actor, "destroy")):
            wrap(owner, method, lambda call, actor: call(self._in_place_of.get(actor.id, actor)))

    def _why_no_period(self) -> str | None:
        condition = self._job.condition
        return "the delay differs from step to step" if condition.is_measured or len(condition.delays) > 1 else None

    def _render_all(self, reason: str | None) -> None:
        self._is_settled = True
        while self._twins:
            self._twins.popitem()[1].destroy()
        if reason and self._cameras:
            report.note("pictures", f"Cameras render every frame, because {reason}", period=1)
