"""Emits the trace's `tick` lines. It hooks the evaluator's own call of its agent, so it works with any agent."""

from __future__ import annotations

import time
from typing import Any

import carla

from loopd.contract.causes import Cause
from loopd.contract.lines import Answered, Control
from loopd.worker import report
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules, Wrapper, after, around
from loopd.worker.evaluator.facts import Facts
from loopd.worker.evaluator.infractions import infractions_so_far
from loopd.worker.infractions import InfractionLog
from loopd.worker.model.messages import ModelAnswer
from loopd.worker.observe import Observer, write_plan
from loopd.worker.world import NotSynchronous, chosen_step, control_of, is_step, numbers_of, require_synchronous


class Tracer:
    """Creating one wraps the evaluator's methods."""

    def __init__(self, modules: EvaluatorModules, folder: str, facts: Facts) -> None:
        self.answer = ModelAnswer(Control(0, 0, 0), 0.0)
        """The code that calls the agent sets this on each tick, so that the trace gets the step's timings."""
        self._modules, self._folder, self._facts = modules, folder, facts
        self._completion_tests: list[Any] = []
        self._was_altered = False
        self._infractions = InfractionLog()
        after(modules.routes.RouteCompletionTest, "__init__")(self._completion_tests.append)
        after(modules.routes.RouteScenario, "__init__")(self._begin)
        after(modules.manager, "load_scenario")(self._follow)
        after(modules.manager, "stop_scenario")(self._finish)
        around(modules.wrapper, "__call__")(self._ask)

    @property
    def completion(self) -> float:
        """The percentage of the route that is done, by the evaluator's own criterion."""
        attribute = "_percentage_route_completed" if self._modules.is_version_1 else "actual_value"
        return float(getattr(self._completion_tests[0], attribute)) if self._completion_tests else 0.0

    @property
    def frame(self) -> int:
        """The simulator's frame that the agent is being asked about."""
        return int(self._modules.main.GameTime.get_frame())

    def _begin(self, route: Any) -> None:
        self._world = self._modules.provider.get_world()
        self.step = chosen_step(self._world)
        self.hero = route.ego_vehicles[0]
        points = [(pose.location.x, pose.location.y, pose.location.z) for pose, _ in route.route]
        town = self._modules.provider.get_map()
        write_plan(self._folder, town, points)
        self._observer = Observer(self._world, town, self.hero, points)

    def _follow(self, manager: Any) -> None:
        self._manager = manager
        self._snapshot = self._world.get_snapshot()
        self._last_line = time.perf_counter()
        around(manager.scenario_tree, "tick_once")(self._emit_after_scenarios)

    def _finish(self, manager: Any) -> None:
        self._infractions.see(infractions_so_far(manager), self._observer.last)
        self._observer.note_density()

    def _ask(self, call: Wrapper, *args: Any, **kwargs: Any) -> carla.VehicleControl:
        earlier, self._snapshot = self._snapshot, self._world.get_snapshot()
        if self._snapshot.frame > earlier.frame + 1 or not is_step(self._snapshot.timestamp.delta_seconds, self.step):
            self._check_synchronous()
        self._applied = control_of(self.hero)  # read now: a scenario may tick the world before the line is emitted
        try:
            self._control = call(*args, **kwargs)
        finally:
            report.emit(Answered())
        self._returned = numbers_of(self._control)
        return self._control

    def _check_synchronous(self) -> None:
        try:
            require_synchronous(self._world, self.step)
        except NotSynchronous as error:
            self._facts.abandon(Cause.SYNC_LOST, str(error))

    def _emit_after_scenarios(self, tick_scenarios: Wrapper) -> None:
        """Emit only after the scenarios have run, because ControlLoss changes the agent's control and applies it."""
        tick_scenarios()
        altered = numbers_of(self._control)
        extra = {} if altered == self._returned else {"altered": altered}
        if extra and not self._was_altered:
            self._was_altered = True
            tick = self._observer.ticks + 1
            report.note("altered", f"From tick {tick}, a scenario changes the model's control on purpose", tick=tick)
        answer, before, self._last_line = self.answer, self._last_line, time.perf_counter()
        self._observer.tick(
            self._snapshot,
            self._modules.main.GameTime.get_time(),
            self._returned,
            applied=self._applied,
            completion=self.completion,
            simulator_seconds=max(0.0, self._last_line - before - answer.model_seconds - answer.transport_seconds),
            model_seconds=answer.model_seconds,
            transport_seconds=answer.transport_seconds,
            asked_at=answer.asked_at,
            **extra,
        )
        self._infractions.see(infractions_so_far(self._manager), self._observer.last)
