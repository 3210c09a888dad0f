"""The proxy for an in-process agent that does not inherit from an evaluator's base class, such as a bundled agent.

A fork may call methods of its own base class, or read attributes that only its own agents have. This agent lacks them,
so an instance of the base class answers in its place.
"""

from __future__ import annotations

import re
import sys
import traceback
from contextlib import suppress
from typing import Any

from loopd.contract.jobs import RouteJob
from loopd.worker import report
from loopd.worker.evaluator.evaluator_modules import EvaluatorModules
from loopd.worker.evaluator.facts import Facts
from loopd.worker.evaluator.proxy import Relay, agent_config
from loopd.worker.evaluator.tracing import Tracer
from loopd.worker.model.client import ModelClient
from loopd.worker.model.handed import call_with_what_fits


def _nothing(*_: Any, **__: Any) -> None:
    pass


class StandaloneRelay(Relay):
    def __init__(
        self, modules: EvaluatorModules, job: RouteJob, facts: Facts, tracer: Tracer, model: ModelClient, agent: type
    ) -> None:
        super().__init__(modules, job, facts, tracer, model)
        base = getattr(sys.modules[modules.tracks.__module__], "AutonomousAgent", object)
        stand_in: Any = type("Base", (base,), {"setup": _nothing})
        stand_in.__abstractmethods__ = frozenset()
        self._agent_class, self._base = agent, object.__new__(stand_in)
        self._owed: list[tuple[str, Any, dict[str, Any]]] = []
        """Calls that are replayed on the base instance when it is first needed. Most evaluators never need it."""
        self._lacked: set[str] = set()

    def construct(self, *args: Any, **kwargs: Any) -> None:
        self._owed.append(("__init__", args, kwargs))
        super().construct(*args, **kwargs)

    def set_global_plan(self, *args: Any, **kwargs: Any) -> None:
        self._owed.append(("set_global_plan", args, kwargs))
        super().set_global_plan(*args, **kwargs)

    def setup(self, config: Any, *args: Any, **kwargs: Any) -> None:
        """Ignore a fork's changes to the config, because they are meant for the fork's own agents."""
        own = agent_config(self._job)
        super().setup(config if str(config).startswith(f"{own}+") else own, *args, **kwargs)

    def write(self, name: str, value: Any) -> None:
        self._owed = [call for call in self._owed if call[0] != "__setattr__" or call[1][0] != name]
        self._owed.append(("__setattr__", (name, value), {}))
        super().write(name, value)

    def read(self, name: str) -> Any:
        if name in ("track", *self._unsent) or name.startswith("__") or hasattr(self._agent_class, name):
            return super().read(name)
        if not self._is_destroyed and self._start_if_ready():
            with suppress(AttributeError):
                return super().read(name)
        while self._owed:
            method, args, kwargs = self._owed.pop(0)
            call_with_what_fits(getattr(self._base, method, _nothing), args, kwargs)
        return getattr(self._base, name) if hasattr(self._base, name) else self._empty(name)

    def _empty(self, name: str) -> Any:
        """Return None, or a method that does nothing, for an attribute that the agent lacks.

        Raise AttributeError if the evaluator only tests whether the attribute exists.
        """
        line = traceback.extract_stack(limit=3)[0].line or ""
        used = re.search(rf"\.{re.escape(name)}\b(\()?", line)
        if not used or re.search(rf"['\"]{re.escape(name)}['\"]", line):
            raise AttributeError(f"the agent has no attribute {name!r}")
        if name not in self._lacked:
            self._lacked.add(name)
            text = f"The evaluator uses the agent's {name}, which this agent lacks. loopd gives it an empty value"
            report.note("adaptation", text, adaptation="empty_attribute")
        return _nothing if used[1] else None
