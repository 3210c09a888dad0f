"""What a route child does around each call to the agent's host: it logs, times and records it."""

from __future__ import annotations

import socket
import time
from typing import Any

from loopd.contract.jobs import RouteJob
from loopd.contract.lines import Asking
from loopd.contract.words import Wait
from loopd.worker import report
from loopd.worker.model.camera import CameraCopies
from loopd.worker.model.handed import Packed
from loopd.worker.model.host import AgentHost
from loopd.worker.model.messages import (
    AttemptInfo,
    AttributeValue,
    HeroState,
    ModelAnswer,
    ModelFailure,
    Observation,
    Preparation,
    RouteInfo,
)
from loopd.worker.model.profiler import save_profile
from loopd.worker.model.recording import Recorder
from loopd.worker.model.remote import RemoteHost
from loopd.worker.sight import DaylightCheck


class ModelClient:
    """The model of one attempt. Every failure is a `ModelFailure`."""

    def __init__(self, host: AgentHost | RemoteHost, job: RouteJob) -> None:
        self._host = host
        self._attempt = AttemptInfo.of(job)
        self._load_seconds = job.timeouts.load
        self._camera = CameraCopies(job.folder, job.frames_fd, DaylightCheck(job).see)
        self._recorder = Recorder(self._attempt.folder, job.record_ticks, job.record_megabytes)
        host.prepare(Preparation.of(job))

    def start(self, route: RouteInfo) -> list[dict[str, Any]]:
        """Get a fresh instance of the agent ready, and return its validated sensors."""
        with report.waiting(Wait.LOAD, "model", self._load_seconds):
            sensors = self._host.start(route, self._attempt)
        self._camera.choose(sensors)
        self._recorder.start(route, self._attempt)
        return sensors

    def step(
        self, frame: int, game_time: float, readings: dict[str, Any], hero: HeroState, handed: Packed | None = None
    ) -> ModelAnswer:
        self._camera.offer(frame, readings)
        observation = Observation(frame, game_time, readings, hero, handed)
        self._recorder.ask(observation)
        report.emit(Asking())
        began = time.perf_counter()
        answer = self._host.step(observation)
        transport_seconds = max(0.0, time.perf_counter() - began - answer.model_seconds)
        self._recorder.answer(answer.control)
        save_profile(self._attempt.folder, self._host.new_profile())
        return answer._replace(transport_seconds=transport_seconds)

    def shared_copy(self, array: Any) -> Any:
        """A copy in memory that the model server shares, or None."""
        return self._host.shared_copy(array) if isinstance(self._host, RemoteHost) else None

    def read(self, name: str, handed: Packed) -> AttributeValue:
        return self._host.read(name, handed)

    def finish(self, handed: Packed | None = None) -> None:
        """Let the agent clean up. Safe to call after any failure, and more than once. Errors become notes."""
        had_agent = self._host.has_agent
        try:
            with report.waiting(Wait.DESTROY, "model", self._load_seconds):
                error = self._host.finish(handed)
        except ModelFailure as failure:
            error = str(failure)
        save_profile(self._attempt.folder, self._host.new_profile())
        if error:
            report.note("destroy", f"The agent's destroy() failed: {error}", "warning")
        elif had_agent:
            report_destroyed()


def report_destroyed() -> None:
    report.note("destroyed", "The agent's destroy() has finished")


def open_model(job: RouteJob) -> ModelClient:
    """The model server on the job's `model_fd` or, if that is null, the agent in this process."""
    if job.model_fd is None:
        return ModelClient(AgentHost(job.agent, in_process=True), job)
    connection = socket.socket(fileno=job.model_fd)
    connection.set_inheritable(False)
    return ModelClient(RemoteHost(connection, job.timeouts), job)
