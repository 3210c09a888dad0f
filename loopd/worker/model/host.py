"""Runs a user's agent as its evaluator would: the file imported once, and a new instance for each route."""

from __future__ import annotations

import gc
import sys
import traceback
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Iterator

import numpy as np

from loopd.contract.causes import Cause
from loopd.contract.inputs import KnownInputs
from loopd.contract.jobs import AgentSpec
from loopd.contract.words import Wait
from loopd.worker import report
from loopd.worker.inputs.watch import watch_of_this_process
from loopd.worker.model import loader, speech, terminal
from loopd.worker.model.children import Children
from loopd.worker.model.errors import describe
from loopd.worker.model.handed import Packed, pack
from loopd.worker.model.keep import KeptCalls
from loopd.worker.model.messages import (
    AttemptInfo,
    AttributeValue,
    ContractError,
    HeroState,
    InvalidSensors,
    ModelAnswer,
    ModelFailure,
    Observation,
    Preparation,
    RouteInfo,
    WronglyKept,
)
from loopd.worker.model.profiler import Profiler

if TYPE_CHECKING:
    from loopd.worker.model.instance import Instance
    from loopd.worker.model.worlds import RealWorld, StandInWorld

_WHERE_TO_FIND = {
    "leaderboard": "Add the folder that holds the leaderboard package to the agent's path",
    "srunner": "Add ScenarioRunner's folder to the agent's path",
    "agents": "Set CARLA_ROOT, or add CARLA's PythonAPI/carla to the agent's path",
    "carla": "Install it in the agent's interpreter, or add its egg to the agent's path",
}


class AgentHost:
    """Every failure is raised as a `ModelFailure`."""

    def __init__(self, agent: AgentSpec, in_process: bool = False) -> None:
        self._agent = agent
        self._in_process = in_process
        self._loader = loader.Loader(agent)
        self._kept_calls = KeptCalls(agent.keep)
        self._world: StandInWorld | RealWorld | None = None
        self._instance: Instance | None = None
        self._inputs = watch_of_this_process(agent)
        self._children = Children()
        self._preparation: Preparation | None = None
        self._profiler: Profiler | None = None
        self._early_failure: ModelFailure | None = None
        self._is_replay = self._has_started = False

    def prepare(self, preparation: Preparation) -> None:
        self._preparation, self._early_failure, self._is_replay = preparation, None, preparation.attempt.is_replay
        self._children.forget()
        if self._world:
            self._world.reaches.clear()

    def import_early(self) -> None:
        """Import the agent while the town loads. `start` raises any failure.

        This is skipped if the agent's `env` needs the save name, which is not known yet.
        """
        known = self._preparation
        needs_name = any("{save_name}" in value for value in self._agent.env.values())
        if known and not (self._world or self._is_replay or needs_name):
            route = RouteInfo(known.route_id, known.town, "", [], [], "", HeroState())
            self._inputs.begin(known)
            try:
                with report.waiting(Wait.IMPORT, "model", None), self._as_failure(Cause.LOAD_FAILED):
                    self._import(route, known.attempt)
            except ModelFailure as failure:
                self._early_failure = failure

    def start(self, route: RouteInfo, attempt: AttemptInfo) -> list[dict[str, Any]]:
        if not self._preparation:
            self.prepare(Preparation(route.route_id, route.town, attempt, KnownInputs()))
        assert self._preparation
        self._profiler = Profiler(self._agent.file, self._preparation.provided)
        self._inputs.begin(self._preparation)
        try:
            with self._ending_at_a_reach():
                if self._early_failure:
                    raise self._early_failure
                return self._start(route, attempt)
        finally:
            self._inputs.report()

    def _import(self, route: RouteInfo, attempt: AttemptInfo) -> loader.LoadedAgent:
        loader.enter(self._agent)
        from loopd.worker.model.worlds import RealWorld, StandInWorld  # carla may be on the agent's own path

        self._world = self._world or (RealWorld() if self._in_process else StandInWorld())
        return self._loader.load(route, attempt)

    def _start(self, route: RouteInfo, attempt: AttemptInfo) -> list[dict[str, Any]]:
        with self._as_failure(Cause.LOAD_FAILED):
            loaded = self._import(route, attempt)
            from loopd.worker.model.instance import Instance  # This module also imports carla.

            assert self._world
            config = self._loader.config(route, attempt)
            self._inputs.read_settings(config)
            first, self._has_started = not self._has_started, True
            if route.evaluator and not self._agent.convention:
                loaded = loaded.under(route.evaluator["home"], route.evaluator["convention"])
            name = loaded.convention.name
            report.note("convention", f"The agent is called as under {name}: {loaded.evidence}.", convention=name)
            self._world.begin_route(route, attempt)
            self._kept_calls.begin_route(loaded.module)
            self._instance = Instance(loaded, self._world, config, route, attempt, speech.ShownAttributes(self._agent))
            return self._instance.start(self._agent.bypass_constructor, first)

    def step(self, observation: Observation) -> ModelAnswer:
        assert self._instance and self._profiler, "step() needs a start() that succeeded"
        if self._in_process:  # the arrays may be views of the client's memory
            readings = observation.readings.items()
            copies = {name: data.copy() if isinstance(data, np.ndarray) else data for name, data in readings}
            observation = observation._replace(readings=copies)
        with self._ending_at_a_reach(), self._as_failure(Cause.AGENT_ERROR):
            self._profiler.begin_step(sys._getframe())
            try:
                answer = self._instance.step(observation)
            finally:
                self._profiler.end_step()
        self._inputs.end_loading()
        return answer._replace(own_seconds=self._profiler.own_seconds)

    def new_profile(self) -> dict[str, Any] | None:
        """The attempt's profile so far, or None if no new one is due."""
        return self._profiler.report() if self._profiler else None

    def new_words(self) -> list[dict[str, Any]]:
        return speech.take()

    def read(self, name: str, handed: Packed) -> AttributeValue:
        assert self._instance is not None, "read() needs a start() that succeeded"
        with self._ending_at_a_reach(), self._as_failure(Cause.AGENT_ERROR):
            try:
                return AttributeValue(True, pack(self._instance.read(name, handed), self._in_process))
            except AttributeError:
                return AttributeValue(False)

    @property
    def has_agent(self) -> bool:
        return self._instance is not None

    def finish(self, handed: Packed | None = None) -> str | None:
        """Destroy the instance, if there is one. Returns what went wrong."""
        instance, self._instance = self._instance, None
        if self._profiler:
            self._profiler.stop()
        try:
            return self._destroy(instance, handed) if instance else None
        finally:
            self._inputs.end()

    def _destroy(self, instance: Instance, handed: Packed | None) -> str | None:
        if instance.has_driven:
            self._kept_calls.warn_of_unused()
            if self._agent.lacks_save_path:
                instance.save_metrics()
        try:
            with self._as_failure(Cause.AGENT_ERROR):
                instance.destroy(handed)
        except ModelFailure as failure:
            return str(failure)
        finally:
            gc.collect()  # free weights held by reference cycles before the next route loads its own
        return None

    @contextmanager
    def _ending_at_a_reach(self) -> Iterator[None]:
        """Fail the attempt if the agent tried to use the simulator.

        Even if the agent caught the error, it would not drive as it does under its evaluator.
        """
        try:
            yield
        finally:
            if self._world and self._world.reaches and not self._is_replay:
                raise ModelFailure(Cause.REACHED, self._world.reaches[0])

    @contextmanager
    def _as_failure(self, ending: Cause) -> Iterator[None]:
        self._children.remember_workers()
        try:
            with self._inputs.calling():
                yield
        except ContractError as error:
            causes: dict[type, Cause] = {InvalidSensors: Cause.INVALID_SENSORS, WronglyKept: Cause.LOAD_FAILED}
            raise ModelFailure(causes.get(type(error), ending), str(error)) from error
        except (Exception, SystemExit) as error:
            sys.stdout.flush()
            was_killed, why = self._children.explain_failure()
            traceback.print_exc()
            # An agent that tried to use the simulator is retried in process, so its error is not shown.
            if not (self._world and self._world.reaches):
                terminal.show_error(self._agent, error)
            cause = Cause.MODEL_KILLED if was_killed else ending
            raise ModelFailure(cause, _describe(error, self._agent.file) + why) from error
        finally:
            self._kept_calls.log()


def _describe(error: BaseException, agent_file: str) -> str:
    if not isinstance(error, ModuleNotFoundError):
        return describe(error, agent_file)
    install = f"Install it in {sys.executable}, or set the agent's `python` or `path`"
    return f"{describe(error, agent_file)}. {_WHERE_TO_FIND.get(error.name or '', install)}"
