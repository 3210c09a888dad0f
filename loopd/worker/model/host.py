"""Runs a user's agent as its evaluator would: the file imported once, and a new instance for each route."""

from __future__ import annotations

import importlib.util
import math
import os
import sys
import time
import traceback
from contextlib import contextmanager
from typing import Any, Iterator

import carla
import numpy as np

from loopd.worker import report
from loopd.worker.model.messages import Answer, Attempt, Briefing, ContractError, Control, ModelFailure, Observation
from loopd.worker.model.plan import plans
from loopd.worker.model.sensors import validated


class AgentHost:
    def __init__(self, agent: dict[str, Any], in_process: bool = False) -> None:
        self._agent = agent
        self._in_process = in_process
        self._class: Any = None
        self._instance: Any = None

    def start(self, briefing: Briefing, attempt: Attempt) -> list[dict[str, Any]]:
        with self._blamed("load_failed"):
            self._class = self._class or self._import()
            with report.waiting("constructor", "agent", None):
                plain = self._class.__init__ is object.__init__
                self._instance = self._class(*(() if plain else (attempt.host, attempt.port, 0)))
            self._instance.set_global_plan(*plans(briefing))
            self._instance.setup(self._agent["config"])
            track = getattr(getattr(self._instance, "track", None), "name", "")
            return validated(self._instance.sensors(), track, few=False, radius=3)

    def step(self, observation: Observation) -> Answer:
        inputs = {
            name: (observation.frame, data.copy() if self._in_process and isinstance(data, np.ndarray) else data)
            for name, data in observation.readings.items()
        }
        with self._blamed("agent_error"):
            began = time.perf_counter()
            control = self._instance.run_step(inputs, observation.game_time)
            return Answer(_checked(control), time.perf_counter() - began)

    def finish(self) -> str | None:
        """Destroy the instance, if there is one. Returns what went wrong."""
        instance, self._instance = self._instance, None
        try:
            with self._blamed("agent_error"):
                if instance is not None:
                    instance.destroy()
        except ModelFailure as failure:
            return str(failure)
        return None

    def _import(self) -> Any:
        folder, name = os.path.split(self._agent["file"])
        sys.path.insert(0, folder)
        spec = importlib.util.spec_from_file_location(os.path.splitext(name)[0], self._agent["file"])
        assert spec is not None and spec.loader is not None
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return getattr(module, module.get_entry_point())

    @contextmanager
    def _blamed(self, ending: str) -> Iterator[None]:
        try:
            yield
        except ContractError as error:
            raise ModelFailure(ending, str(error)) from error
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame[0] == self._agent["file"]]
            place = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
            raise ModelFailure(ending, f"{type(error).__name__}: {error}{place}") from error


def _checked(control: Any) -> Control:
    if not isinstance(control, carla.VehicleControl):
        raise ContractError(f"run_step returned {control!r:.80}, and must return a carla.VehicleControl")
    for name in ("throttle", "steer", "brake"):
        if not math.isfinite(getattr(control, name)):
            raise ContractError(f"run_step returned a control whose {name} is {getattr(control, name)}")
    return Control(control.throttle, control.steer, control.brake, control.hand_brake, control.reverse)
