"""Making workers' jobs from the config's tables, and reading their results."""

from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_jsonable_python

from loopd.config.agent import Agent
from loopd.config.runner import RunnerSettings
from loopd.contract import jobs
from loopd.formats.routes import Route
from loopd.process.children import fill_values

T = TypeVar("T")

_adapter: Any = cache(TypeAdapter)


def make_job(kind: type[T], **fields: object) -> T:
    """Build a job. A field may be given as a config table, and only the keys that the job declares are then used."""
    job: T = _adapter(kind).validate_python(to_jsonable_python(fields))
    return job


def agent_job(name: str, agent: Agent) -> jobs.AgentSpec:
    return make_job(jobs.AgentSpec, name=name, terminal=agent.terminal, **dict(agent))


def route_job(route: Route) -> jobs.RouteSpec:
    return make_job(jobs.RouteSpec, scenario_names=[scenario.name for scenario in route.scenarios], **dict(route))


def placeholders(route: Route, folder: object, seed: int) -> dict[str, object]:
    """Return the values of all placeholders except `save_name`, which only a worker knows."""
    return {"folder": folder, "route": route.id, "town": route.town, "seed": seed, "routes_file": route.file}


def runner_environment(runner: RunnerSettings, route: Route, folder: object, seed: int) -> dict[str, str]:
    return fill_values(runner.environment, **placeholders(route, folder, seed))


def read_result(kind: type[T], path: Path) -> T | None:
    """Read a worker's result file. Return None if the worker did not write one."""
    return _adapter(kind).validate_json(path.read_bytes()) if path.exists() else None
