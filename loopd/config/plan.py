"""What a run is to do: the config, its routes, and what must stay the same for it to resume."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from loopd.config.environment import stated_value
from loopd.config.fingerprint import EACH_VARIABLE, Fingerprint, Part, PartKey, digest, setting
from loopd.config.load import load_config
from loopd.config.options import NO_OPTIONS, RunOptions
from loopd.config.settings import Config
from loopd.contract.secrets import MASK, without_credentials
from loopd.errors import InputError
from loopd.formats.route_sets import narrow, read_route_set, spelled_out
from loopd.formats.routes import Route
from loopd.text import some

MAX_TASKS = 100_000

_AS_READ = {"id", "town", "dialect", "keypoints", "weathers", "scenarios"}


@dataclass(frozen=True)
class Plan:
    path: Path
    config: Config
    routes: dict[str, Route]
    set_size: int = 0
    """How many routes the set has before it is narrowed."""
    notes: list[str] = field(default_factory=list)
    options: RunOptions = NO_OPTIONS

    @property
    def is_debugged(self) -> bool:
        return any(agent.terminal for agent in self.config.agents.values())

    @property
    def task_count(self) -> int:
        return len(self.config.agents) * len(self.routes) * len(self.config.routes.seeds)

    def fingerprint(self) -> Fingerprint:
        """What must stay the same for a run to resume. Interpreters, ports, slots, timeouts and secrets may change."""
        config, routes = self.config, self.routes.values()
        parts = {
            PartKey(Part.SIMULATOR_KIND): "practice" if config.simulator.kind == "practice" else "CARLA",
            setting("routes.seeds"): str(sorted(config.routes.seeds)),
            **{PartKey(Part.ROUTE, route.id): digest(route.model_dump_json(include=_AS_READ)) for route in routes},
            **{PartKey(Part.ROUTE_XML, route.id): route.digest for route in routes},
            **self.settings(),
        }
        if not config.routes.run_scenarios:
            parts[setting("routes.run_scenarios")] = "false"
        if config.routes.order_seed:
            parts[setting("routes.order_seed")] = str(config.routes.order_seed)
        for name, agent in config.agents.items():
            parts[PartKey(Part.AGENT_FILE, name)] = digest(agent.file.read_bytes() if agent.file.is_file() else b"")
        return parts

    def tables(self) -> dict[str, dict[str, Any]]:
        """The runner's and the agents' settings, for the fingerprint. Keys at their defaults are left out, so that
        older runs can still be resumed after loopd gains a key."""
        free = {"python", "file", "wall_game", "checkpoints", "debug_output", "ignore", "show_words", "show_path"}
        tables = {"runner": self.config.runner.model_dump(mode="json", exclude_defaults=True, exclude={"python"})}
        for name, agent in self.config.agents.items():
            tables[f"agents.{name}"] = agent.model_dump(mode="json", exclude_defaults=True, exclude=free)
            tables[f"agents.{name}"] |= {"condition": agent.label.definition} if agent.label else {}
        return tables

    def settings(self) -> Fingerprint:
        """The settings' part of the fingerprint. Credentials are left out, so that the user may replace them or move
        them to the shell. Other values that look secret are digested."""
        parts, mask = {EACH_VARIABLE: "true"}, self.config.mask()
        for table, values in without_credentials(self.tables()).items():
            env = values.pop("env", {}).items()
            parts |= {setting(f"{table}.env.{name}"): stated_value(name, value) for name, value in env if value != MASK}
            for key, value in values.items():
                text, is_shown = json.dumps(value, sort_keys=True), mask.within(value) == value
                parts[setting(f"{table}.{key}")] = text if is_shown and not isinstance(value, dict) else digest(text)
        return parts

    def narrowed(self, agents: Collection[str], routes: Collection[str], seeds: Collection[int]) -> "Plan":
        config = self.config
        kept = {
            "agents": {name: agent for name, agent in config.agents.items() if name in agents},
            "routes": config.routes.model_copy(update={"seeds": [s for s in config.routes.seeds if s in seeds]}),
        }
        kept_routes = {name: route for name, route in self.routes.items() if name in routes}
        return replace(self, config=config.model_copy(update=kept), routes=kept_routes)

    def take_in(self, larger: "Plan") -> None:
        """Add the larger plan's agents, routes and seeds. This plan is changed in place, because every part of a live
        run refers to it."""
        self.config.agents.update(larger.config.agents | self.config.agents)
        self.config.conditions.update(larger.config.conditions)
        self.config.routes.seeds[:] = larger.config.routes.seeds
        self.routes.update(larger.routes)
        vars(self)["options"] = larger.options


def load_plan(path: Path, earlier: Mapping[str, Any] | None = None, options: RunOptions = NO_OPTIONS) -> Plan:
    """To resume or extend a run, pass the agents' tables from its log as `earlier`."""
    config = load_config(path, earlier, options)
    stated, whole = config.routes, read_route_set(config.routes.file, with_flawed=True)
    only = spelled_out("--route", options.routes, whole.routes) if options.routes else stated.only
    try:
        routes = narrow(whole.routes, only, stated.skip, stated.towns, stated.scenarios)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if flawed := [route for route in routes if route.flaw]:
        names = some([route.id for route in flawed])
        raise InputError(
            f"{flawed[0].flaw} To leave out the routes that cannot be read, add them to routes.skip: {names}."
        )
    plan = Plan(path.absolute(), config, {route.id: route for route in routes}, len(whole.routes), whole.notes, options)
    if plan.task_count > MAX_TASKS:
        raise InputError(
            f"{path}: agents × routes × seeds make {plan.task_count:,} tasks, over the limit of {MAX_TASKS:,}. "
            "Split the run."
        )
    return plan
