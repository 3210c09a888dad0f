"""Logs, times and records each call that a route process makes to the agent's host."""

from __future__ import annotations

import socket
import time
from functools import partial
from typing import Any, Callable

import numpy as np

from loopd.contract.jobs import RouteJob
from loopd.contract.lines import STEP, Asking
from loopd.contract.words import Wait
from loopd.worker import report
from loopd.worker.conditions import ConditionFilter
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
from loopd.worker.model.words_file import WordsFile


class ModelClient:
    """The model of one attempt. Every failure is a `ModelFailure`."""

    def __init__(self, host: AgentHost | RemoteHost, job: RouteJob) -> None:
        self._host = host
        self._attempt = AttemptInfo.of(job)
        self._load_seconds = job.timeouts.load
        self._words = WordsFile(job.folder, host.new_words)
        self._filter = ConditionFilter(job, self._words, may_overlap=isinstance(host, RemoteHost))
        self.overlaps = bool(self._filter.latency and self._filter.latency.overlaps)
        """Whether the simulator steps while the model computes its answer."""
        self._recorder = Recorder(self._attempt.folder, job.record_ticks, job.record_megabytes)
        host.prepare(Preparation.of(job))

    def start(self, route: RouteInfo) -> list[dict[str, Any]]:
        """Get a fresh instance of the agent ready, and return its validated sensors."""
        with report.waiting(Wait.LOAD, "model", self._load_seconds):
            sensors = self._host.start(route, self._attempt)
        self._filter.fit(sensors)
        self._recorder.start(route, self._attempt)
        return sensors

    def step(
        self,
        frame: int,
        game_time: float,
        readings: dict[str, Any],
        hero: HeroState,
        step: float = STEP,
        handed: Callable[[], Packed | None] = lambda: None,
    ) -> ModelAnswer:
        """The answer that is due on this frame. `handed` is called only if the agent is asked."""
        given = self._filter.readings_for_agent(frame, readings)
        if given is None:
            return self._filter.due_answer(frame, step, None)
        if self.overlaps:
            given = {name: self._lasting(data) for name, data in given.items()}
        think = partial(self._think, Observation(frame, game_time, given, hero, handed()))
        return self._filter.due_answer(frame, step, think)

    def _lasting(self, data: Any) -> Any:
        """Copy an array, because a runner's arrays may be views of memory that its next tick frees."""
        if not isinstance(data, np.ndarray):
            return data
        shared = self.shared_copy(data)
        return data.copy() if shared is None else shared

    def _think(self, observation: Observation) -> ModelAnswer:
        self._recorder.ask(observation)
        if not self.overlaps:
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
        if self._filter.latency:
            self._filter.latency.wait_until_idle()
        return self._host.read(name, handed)

    def finish(self, handed: Packed | None = None) -> None:
        """Let the agent clean up. Safe to call after any failure, and more than once. Errors become notes."""
        if self._filter.latency:
            self._filter.latency.finish()
        had_agent = self._host.has_agent
        try:
            with report.waiting(Wait.DESTROY, "model", self._load_seconds):
                error = self._host.finish(handed)
        except ModelFailure as failure:
            error = str(failure)
        save_profile(self._attempt.folder, self._host.new_profile())
        self._words.end()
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
