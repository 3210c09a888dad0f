"""Imports an agent's file, with the paths and the environment that its evaluator would have given it."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from loopd.contract.jobs import AgentSpec
from loopd.contract.placeholders import fill_text
from loopd.contract.secrets import secrets_in
from loopd.worker import report
from loopd.worker.model import conventions, terminal
from loopd.worker.model.conventions import Convention
from loopd.worker.model.environment import CurrentFolder, filled, named_at_import, placeholders
from loopd.worker.model.errors import PRIVATE_VALUES
from loopd.worker.model.messages import AttemptInfo, ContractError, RouteInfo
from loopd.worker.model.replay_output import redirected

BASE_MODULE = "leaderboard.autoagents.autonomous_agent"
METHODS = ("setup", "sensors", "set_global_plan", "run_step", "destroy")


class LoadedAgent(NamedTuple):
    module: ModuleType
    agent_class: type
    convention: Convention
    evidence: str

    def under(self, home: str, convention: str) -> LoadedAgent:
        """An agent on an evaluator's own base class is called as that evaluator calls it."""
        file = getattr(sys.modules.get(conventions.base_of(self.agent_class).__module__), "__file__", None) or ""
        if convention == self.convention.name or not file.startswith(os.path.join(home, "leaderboard", "")):
            return self
        return self._replace(convention=conventions.CONVENTIONS[convention], evidence="its evaluator calls it that way")


def enter(agent: AgentSpec) -> None:
    """Move to the agent's working directory, put its folders on the import path, and listen to what it prints."""
    terminal.set_up(agent)
    PRIVATE_VALUES.update(secrets_in(agent.config))
    PRIVATE_VALUES.update(value for value in agent.env.values() if len(value) >= 8 and not {"/", "{"} & set(value))
    if agent.cwd:
        os.chdir(agent.cwd)
    first = [os.path.dirname(agent.file), *agent.path]
    sys.path[:] = first + [entry for entry in sys.path if entry not in first]
    carla_root = agent.env.get("CARLA_ROOT") or os.environ.get("CARLA_ROOT")
    if carla_root and os.path.join(carla_root, "PythonAPI", "carla") not in sys.path:
        sys.path.append(os.path.join(carla_root, "PythonAPI", "carla"))


def if_installed(name: str) -> Any:
    """Import one of the evaluator's modules, or return None if it is not available. Some agents do not need it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            # No warning is needed: an agent that uses the module fails at its own import of it.
            report.note("import", f"{name} is installed, but cannot be imported: {error}")
        return None


class Loader:
    def __init__(self, agent: AgentSpec) -> None:
        self._agent = agent
        self._folder = CurrentFolder()
        self._loaded: LoadedAgent | None = None
        self._replay: AttemptInfo | None = None
        self._read_at_import: dict[str, str | None] = {}

    def load(self, route: RouteInfo, attempt: AttemptInfo) -> LoadedAgent:
        """Set the attempt's environment. The file is imported once, and again if a variable it read changes."""
        os.makedirs(attempt.folder, exist_ok=True)
        self._folder.point_at(attempt.folder)
        self._replay = attempt if attempt.is_replay else None
        values = placeholders(route, attempt)
        lasting = {**values, "folder": self._folder.path}
        if self._loaded is None:
            os.environ.update(self._variables(conventions.LEADERBOARD_2, lasting))
            self._loaded = self._import(self._variables(self._expected(), lasting))
        variables = self._variables(self._loaded.convention, lasting)
        stale = [name for name, value in variables.items() if self._read_at_import.get(name, value) != value]
        if stale:
            text = f"The agent's file is imported again, as {', '.join(stale)} changed after the import read it."
            report.note("import", f"{text} Its own imports are not reloaded.", "warning", variables=stale)
            self._loaded = self._import(variables)
        self._export(self._variables(self._loaded.convention, values))
        return self._loaded

    def config(self, route: RouteInfo, attempt: AttemptInfo) -> str:
        """Fill in the config's placeholders.

        With `keep`, `{folder}` is the same path in every attempt, because a kept call may take the whole config as an
        argument.
        """
        values = placeholders(route, attempt)
        is_warm = self._agent.keep and not self._agent.in_process
        return fill_text(self._agent.config, {**values, "folder": self._folder.path} if is_warm else values)

    def _expected(self) -> Convention:
        """Guess the convention before the import, because agents read `SAVE_PATH` while they are imported."""
        if self._agent.convention:
            return conventions.CONVENTIONS[self._agent.convention]
        base = getattr(if_installed(BASE_MODULE), "AutonomousAgent", None)
        return conventions.BENCH2DRIVE if hasattr(base, "get_hero") else conventions.LEADERBOARD_2

    def _variables(self, convention: Convention, values: dict[str, str]) -> dict[str, str]:
        templates = {"ROUTES": "{routes_file}", **dict(convention.env), **self._agent.env}
        if self._agent.lacks_save_path:
            templates.pop("SAVE_PATH", None)
        variables, replay = filled(templates, values), self._replay
        return redirected(templates, variables, replay.folder, replay.began) if replay else variables

    def _export(self, variables: dict[str, str]) -> None:
        os.environ.update(variables)
        # The user's shell may have set SAVE_PATH, or loopd may have set it for an evaluator in this process.
        if self._agent.lacks_save_path:
            os.environ.pop("SAVE_PATH", None)
        if variables.get("SAVE_PATH"):
            os.makedirs(variables["SAVE_PATH"], exist_ok=True)

    def _import(self, variables: dict[str, str]) -> LoadedAgent:
        self._export(variables)
        before = dict(os.environ)
        module, code = _execute(self._agent.file)
        self._read_at_import = {name: before.get(name) for name in named_at_import(code) if isinstance(name, str)}
        agent_class = _entry_point(module)
        if self._agent.convention:
            return LoadedAgent(module, agent_class, self._expected(), "the config says so")
        return LoadedAgent(module, agent_class, *conventions.detect(agent_class))


def _execute(file: str) -> tuple[ModuleType, CodeType]:
    name = os.path.splitext(os.path.basename(file))[0]
    loader = importlib.machinery.SourceFileLoader(name, file)
    spec = importlib.util.spec_from_file_location(name, file, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    code = loader.get_code(name)
    assert code
    exec(code, vars(module))
    return module, code


def _entry_point(module: ModuleType) -> type:
    if not hasattr(module, "get_entry_point"):
        raise ContractError(f"{module.__file__} has no get_entry_point(). Add one that returns the class's name")
    name = module.get_entry_point()
    agent_class = getattr(module, name, None) if isinstance(name, str) else None
    if not isinstance(agent_class, type):
        raise ContractError(f"get_entry_point() returned {name!r:.80}, not the name of a class in {module.__file__}")
    missing = [f"{method}()" for method in METHODS if not hasattr(agent_class, method)]
    if missing:
        raise ContractError(f"{name} in {module.__file__} lacks {', '.join(missing)}. Add what is missing")
    return agent_class
