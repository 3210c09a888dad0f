"""The agent that the evaluator is given: a proxy of the model, or the user's own agent with timeouts added."""

from __future__ import annotations

import importlib
import os
import signal
import sys
import time
import traceback
from contextlib import contextmanager
from types import FrameType
from typing import Any, Iterator, NoReturn

import carla

from loopd.contract.causes import Cause
from loopd.contract.jobs import RouteJob
from loopd.contract.lines import Asking
from loopd.contract.words import Wait
from loopd.worker import report
from loopd.worker.conditions import ConditionFilter
from loopd.worker.evaluator import proxy
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules, Wrapper, around
from loopd.worker.evaluator.facts import Facts
from loopd.worker.evaluator.standalone import StandaloneRelay
from loopd.worker.evaluator.tracing import Tracer
from loopd.worker.inputs.watch import watch_of_this_process
from loopd.worker.model import loader, speech, terminal
from loopd.worker.model.children import Children
from loopd.worker.model.client import ModelClient, open_model, report_destroyed
from loopd.worker.model.conventions import BENCH2DRIVE
from loopd.worker.model.environment import filled
from loopd.worker.model.errors import describe
from loopd.worker.model.handed import call_with_what_fits
from loopd.worker.model.instance import checked_control
from loopd.worker.model.messages import ModelAnswer, ModelFailure, Preparation
from loopd.worker.model.profiler import Profiler, save_profile
from loopd.worker.model.words_file import WordsFile


def export_environment(job: RouteJob) -> None:
    """Set the variables that the evaluator's launch script would export. Bench2Drive reads `SAVE_PATH` at import."""
    variables = {"ROUTES": "{routes_file}", **dict(BENCH2DRIVE.env if job.rules == "bench2drive" else ())}
    variables.update(job.agent.env if job.agent.in_process else job.runner.env)
    os.environ.update(filled(variables, proxy.placeholders(job)))
    if job.agent.in_process and variables.get("SAVE_PATH"):
        os.makedirs(os.environ["SAVE_PATH"], exist_ok=True)


def install(modules: EvaluatorModules, job: RouteJob, facts: Facts, tracer: Tracer, model: ModelClient | None) -> str:
    """Returns the agent file to pass to the evaluator. `model` is None for an agent in this process."""
    # Only the proxy can change how an agent is called, or write its metrics.
    if job.agent.in_process and not job.agent.convention and not job.agent.lacks_save_path:
        inputs = watch_of_this_process(job.agent)
        inputs.begin(Preparation.of(job))
        with inputs.calling():
            agent_class = _import(job, facts)
        inputs.read_settings(proxy.agent_config(job))
        # An evaluator calls the agent's instance, so a class without `__call__` has to go through the proxy.
        if any("__call__" in vars(ancestor) for ancestor in agent_class.__mro__):
            _TimedAgent(modules, job, facts, tracer).install(agent_class)
            return job.agent.file
        return proxy.install(StandaloneRelay(modules, job, facts, tracer, open_model(job), agent_class), modules, job)
    return proxy.install(proxy.Relay(modules, job, facts, tracer, model or open_model(job)), modules, job)


def _import(job: RouteJob, facts: Facts) -> Any:
    """Import the agent before the evaluator does, so that the agent's load timeout applies."""
    loader.enter(job.agent)
    try:
        with report.waiting(Wait.LOAD, "model", job.timeouts.load), terminal.showing_errors(job.agent):
            module = importlib.import_module(os.path.basename(job.agent.file).split(".")[0])
            return getattr(module, module.get_entry_point())
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        facts.abandon(Cause.LOAD_FAILED, describe(error))


class _TimedAgent:
    """Applies loopd's timeouts to an agent that the evaluator calls directly, and reports as the proxy would."""

    def __init__(self, modules: EvaluatorModules, job: RouteJob, facts: Facts, tracer: Tracer) -> None:
        self._modules, self._timeouts = modules, job.timeouts
        self._facts, self._tracer = facts, tracer
        self._agent, self._words = job.agent, WordsFile(job.folder, speech.take)
        self._shown = speech.ShownAttributes(job.agent)
        self._filter = ConditionFilter(job, self._words)
        self._inputs, self._children = watch_of_this_process(job.agent), Children()
        self._folder = job.folder
        self._profiler = Profiler(job.agent.file, Preparation.of(job).provided)
        self._caller: FrameType | None = None
        self._asked = 0.0

    def install(self, agent_class: Any) -> None:
        modules = self._modules
        for method in ("__init__", "set_global_plan") + (() if modules.is_version_1 else ("setup",)):
            around(agent_class, method)(self._load)
        around(agent_class, "sensors")(self._list_sensors)
        around(agent_class, "destroy")(self._destroy)
        around(agent_class, "__call__")(self._step)
        around(modules.sensors.SensorInterface, "get_data")(self._ask)

    def _load(self, method: Wrapper, *args: Any, **kwargs: Any) -> Any:
        waiting = report.waiting(Wait.LOAD, "model", self._timeouts.load)
        with self._facts.on_error(Cause.LOAD_FAILED), self._calling(Cause.LOAD_FAILED), waiting:
            self._set_alarm(Cause.LOAD_TIMEOUT, "load")
            result = call_with_what_fits(method, args, kwargs)
            self._inputs.report()
            return result

    def _destroy(self, method: Wrapper, *args: Any, **kwargs: Any) -> Any:
        if self._filter.latency:
            self._filter.latency.finish()
        self._profiler.stop()
        save_profile(self._folder, self._profiler.report())
        with report.waiting(Wait.DESTROY, "model", self._timeouts.load):
            try:
                with self._inputs.calling(), terminal.showing_errors(self._agent):
                    result = call_with_what_fits(method, args, kwargs)
            finally:
                self._words.end()
                self._inputs.end()
        report_destroyed()
        return result

    def _list_sensors(self, method: Wrapper, agent: Any) -> Any:
        with self._facts.on_error(Cause.LOAD_FAILED), terminal.showing_errors(self._agent):
            sensors = method(agent)
            self._filter.fit(sensors)
        return sensors

    def _ask(self, get_data: Wrapper, *args: Any, **kwargs: Any) -> Any:
        """Start the agent's clock once it has its sensor data. The wait for that data is the simulator's time."""
        inputs = get_data(*args, **kwargs)
        given = self._filter.readings_for_agent(self._tracer.frame, {name: data for name, (_, data) in inputs.items()})
        if given is None:
            return inputs
        report.emit(Asking())
        self._asked = time.perf_counter()
        self._set_alarm(Cause.AGENT_TIMEOUT, "tick")
        if self._caller:
            self._profiler.begin_step(self._caller)
        return {name: (inputs[name][0], data) for name, data in given.items()}

    def _step(self, call: Wrapper, agent: Any, *args: Any, **kwargs: Any) -> Any:
        frame, returned = self._tracer.frame, []

        def think() -> ModelAnswer:
            self._shown.before_step(agent)
            self._asked = time.perf_counter()
            with self._calling(Cause.AGENT_ERROR):
                self._caller = sys._getframe()
                try:
                    own = call_with_what_fits(call, (agent, *args), kwargs) if args else call(agent, **kwargs)
                finally:
                    self._caller = None
                    self._profiler.end_step()
                returned.append(own)
                self._shown.after_step(agent)
                control = checked_control(own)
            return ModelAnswer(control, time.perf_counter() - self._asked, own_seconds=self._profiler.own_seconds)

        with self._facts.without_retry(), self._facts.on_error(Cause.AGENT_ERROR):
            is_asked = self._filter.asks_agent(frame)
            if not is_asked:  # Discard this tick's readings, or they would pile up.
                self._modules.read_sensors(agent.sensor_interface)
            self._tracer.answer = answer = self._filter.due_answer(
                frame, self._tracer.step, think if is_asked else None
            )
        self._inputs.end_loading()
        save_profile(self._folder, self._profiler.report())
        return carla.VehicleControl(*answer.control) if self._filter.changes_controls else returned[0]

    def _set_alarm(self, ending: Cause, budget: str) -> None:
        """Raise an exception at the timeout, so that the evaluator can still write its record.

        If the alarm cannot interrupt the agent, the daemon ends the process.
        """
        seconds = getattr(self._timeouts, budget)

        def give_up(*_: Any) -> NoReturn:
            raise ModelFailure(ending, f"the agent did not answer within timeouts.{budget} = {seconds:g} s")

        signal.signal(signal.SIGALRM, give_up)
        signal.setitimer(signal.ITIMER_REAL, seconds)

    @contextmanager
    def _calling(self, ending: Cause) -> Iterator[None]:
        self._children.remember_workers()
        with self._inputs.calling():
            try:
                with terminal.showing_errors(self._agent):
                    yield
            except SystemExit as error:  # The evaluator does not catch this, and would write no record.
                raise ModelFailure(ending, describe(error)) from error
            except Exception as error:
                signal.setitimer(signal.ITIMER_REAL, 0)
                was_killed, why = self._children.explain_failure()
                if why:
                    raise ModelFailure(Cause.MODEL_KILLED if was_killed else ending, describe(error) + why) from error
                raise
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
