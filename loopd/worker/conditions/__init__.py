"""The one filter between a runner's sensors and its agent. Without a condition, it changes nothing."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, Callable

from loopd.contract.causes import Cause
from loopd.contract.jobs import RouteJob
from loopd.worker.conditions.latency import Latency, LidarCheck
from loopd.worker.conditions.sensor_faults import SensorFaults
from loopd.worker.model.camera import CameraCopies, forward_camera
from loopd.worker.model.messages import ModelAnswer, ModelFailure
from loopd.worker.model.words_file import WordsFile
from loopd.worker.sight import DaylightCheck


class ConditionFilter:
    """On each tick, a runner calls `readings_for_agent`, and then `due_answer`."""

    def __init__(self, job: RouteJob, words: WordsFile, *, may_overlap: bool = False) -> None:
        """`may_overlap` means that the agent cannot use the simulator, so the world may advance during its step."""
        self._job, self._words, self._ticks = job, words, 0
        self.latency = Latency(job.condition, job.folder, may_overlap) if job.condition.has_latency else None
        self._steering_power = (job.condition.linear_steering and job.steering) or 1
        self.changes_controls = bool(self.latency) or self._steering_power != 1
        self._copies, self._daylight = CameraCopies(job.folder, job.frames_fd), DaylightCheck(job)
        self._forward_camera: str | None = None
        self._faults: SensorFaults | None = None
        self._lidar_check = LidarCheck([])

    def fit(self, sensors: list[dict[str, Any]]) -> None:
        job = self._job
        missing = job.condition.missing_sensor([sensor["type"] for sensor in sensors])
        if missing:
            raise ModelFailure(Cause.SENSOR_MISSING, missing)
        self._forward_camera, self._lidar_check = forward_camera(sensors), LidarCheck(sensors)
        self._words.begin(next((sensor for sensor in sensors if sensor["id"] == self._forward_camera), {}))
        if job.condition.faulty_sensors():
            self._faults = self._faults or SensorFaults(job.condition, sensors, f"{job.route.id} {job.seed}")

    def asks_agent(self, frame: int) -> bool:
        return not self.latency or self.latency.takes_question(frame)

    def readings_for_agent(self, frame: int, readings: dict[str, Any]) -> dict[str, Any] | None:
        """Return the readings with the condition's faults applied, or None if the agent is not called on this tick."""
        if self._forward_camera in readings:
            self._daylight.see(readings[self._forward_camera])
        if self._faults:
            self._faults.see(frame, readings)
        if not self.asks_agent(frame):
            return None
        given = self._faults.apply(frame, readings) if self._faults else readings
        if self._forward_camera in given:
            self._copies.offer(frame, given[self._forward_camera])
        return given

    def due_answer(self, frame: int, step: float, think: Callable[[], ModelAnswer] | None) -> ModelAnswer:
        """Return the answer to apply on this frame.

        `think` calls the agent, and is None if the agent is not called on this tick. `step` is the length of a tick.
        """
        self._ticks += 1
        if think:
            think = partial(self._words.during, self._ticks, think)
        if self.latency:
            if think:
                self._lidar_check.see_question(frame, step)
            return self._straightened(self.latency.due_answer(frame, step, think))
        assert think
        return self._straightened(think())

    def _straightened(self, answer: ModelAnswer) -> ModelAnswer:
        if self._steering_power == 1:
            return answer
        steer = math.copysign(abs(answer.control.steer) ** (1 / self._steering_power), answer.control.steer)
        return answer._replace(control=answer.control._replace(steer=steer))
