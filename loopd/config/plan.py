"""What a run is to do: the config, its routes, and what must stay the same for it to resume."""

import hashlib
import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from loopd.config.load import load_config
from loopd.config.settings import Config
from loopd.contract.secrets import MASK, Mask
from loopd.errors import InputError
from loopd.formats.route_sets import narrow, read_route_set
from loopd.formats.routes import Route

MAX_TASKS = 100_000

_AS_READ = {"id", "town", "dialect", "keypoints", "weathers", "scenarios"}
_XML = "the XML of route "
_WHOLE_FILE = "the route file"


@dataclass(frozen=True)
class Plan:
    path: Path
    config: Config
    routes: dict[str, Route]
    set_size: int = 0
    """How many routes the set has before it is narrowed."""
    notes: list[str] = field(default_factory=list)

    @property
    def task_count(self) -> int:
        return len(self.config.agents) * len(self.routes) * len(self.config.routes.seeds)

    def fingerprint(self) -> dict[str, str]:
        """What must stay the same for a run to resume. Interpreters, ports, slots, timeouts and secrets may change."""
        config, routes = self.config, self.routes.values()
        parts = {
            "the kind of simulator": "practice" if config.simulator.kind == "practice" else "CARLA",
            "routes.seeds": str(sorted(config.routes.seeds)),
            **{f"route {route.id}": digest(route.model_dump_json(include=_AS_READ)) for route in routes},
            **{_XML + route.id: route.digest for route in routes},
            **self._settings(config.mask()),
        }
        if config.routes.order_seed:
            parts["routes.order_seed"] = str(config.routes.order_seed)
        for name, agent in config.agents.items():
            parts[f"the file of agent {name}"] = digest(agent.file.read_bytes() if agent.file.is_file() else b"")
        return parts

    def _settings(self, mask: Mask | None) -> dict[str, str]:
        """Keys at their defaults are left out, so that a release that adds a key resumes older runs."""
        free = {"python", "file", "wall_game", "checkpoints", "debug_output"}
        tables = {"runner": self.config.runner.model_dump(mode="json", exclude_defaults=True, exclude={"python"})}
        for name, agent in self.config.agents.items():
            tables[f"agents.{name}"] = agent.model_dump(mode="json", exclude_defaults=True, exclude=free)
        parts = {}
        for table, values in tables.items():
            for key, value in (_without_secrets(values, mask) if mask else values).items():
                text = json.dumps(value, sort_keys=True)
                parts[f"{table}.{key}"] = digest(text) if isinstance(value, dict) else text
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
        """Gain its agents, routes and seeds. It is done in place, as every part of a live run holds this plan."""
        self.config.agents.update(larger.config.agents | self.config.agents)
        self.config.routes.seeds[:] = larger.config.routes.seeds
        self.routes.update(larger.routes)

    def in_terms_of(self, stored: dict[str, str], fingerprint: dict[str, str]) -> dict[str, str]:
        """This plan's fingerprint, in a form that can be compared with a stored one.

        The first release stored no digest of a route's XML. Under an evaluator it stored one of the whole route file.
        It masked no secret.
        """
        undigested = [name for name in self.routes if f"route {name}" in stored and _XML + name not in stored]
        left_out = {_XML + name for name in undigested}
        parts = {key: value for key, value in fingerprint.items() if key not in left_out}
        mask = self.config.mask()
        for key, now in self._settings(None).items():
            if key in stored and (stored[key] == now or _differs_only_in_secrets(stored[key], now, mask)):
                parts[key] = stored[key]
        if _WHOLE_FILE in stored:
            files = dict.fromkeys(self.routes[name].file for name in undigested)
            parts[_WHOLE_FILE] = digest(b"".join(file.read_bytes() for file in files))
        return parts


def with_route_digests(stored: dict[str, str], config: dict[str, Any]) -> dict[str, str]:
    """A first release's fingerprint with a digest for each route in place of its file's, if that file is unchanged.

    The run's routes are then recognised in any other file.
    """
    if _WHOLE_FILE not in stored:
        return stored
    file = Path(config["routes"]["file"])
    if not file.is_file() or digest(file.read_bytes()) != stored[_WHOLE_FILE]:
        return stored
    routes = (route for route in read_route_set([file]).routes if f"route {route.id}" in stored)
    rest = {key: value for key, value in stored.items() if key != _WHOLE_FILE}
    return rest | {_XML + route.id: route.digest for route in routes}


def digest(content: str | bytes) -> str:
    return "sha256:" + hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()[:16]


def _without_secrets(table: dict[str, Any], mask: Mask) -> dict[str, Any]:
    """A secret variable is left out, so that it may also be added, or moved to the shell."""
    masked: dict[str, Any] = mask.within(table)
    env = {name: value for name, value in masked.pop("env", {}).items() if value != MASK}
    return masked | ({"env": env} if env else {})


def _differs_only_in_secrets(stored: str, now: str, mask: Mask) -> bool:
    """What was masked then may not be recognised now, as when its variable is no longer set."""
    if stored.startswith("sha256:"):
        return False
    then = json.dumps(mask.within(json.loads(stored)))
    return bool(re.fullmatch(r"""[^\s"&,;]+""".join(map(re.escape, then.split(MASK))), now))


def differences(then: dict[str, str], now: dict[str, str]) -> list[str]:
    def describe(key: str) -> str:
        if key not in then or key not in now:
            return f"{key} was {'added' if key in now else 'removed'}"
        return f"{key} changed" if now[key].startswith("sha256:") else f"{key} was {then[key]}, and is now {now[key]}"

    return [describe(key) for key in then | now if then.get(key) != now.get(key)]


def load_plan(path: Path) -> Plan:
    config = load_config(path)
    stated, whole = config.routes, read_route_set(config.routes.file)
    try:
        routes = narrow(whole.routes, stated.only, stated.skip, stated.towns, stated.scenarios)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    plan = Plan(path.absolute(), config, {route.id: route for route in routes}, len(whole.routes), whole.notes)
    if plan.task_count > MAX_TASKS:
        raise InputError(
            f"{path}: agents × routes × seeds make {plan.task_count:,} tasks, over the limit of {MAX_TASKS:,}. "
            "Split the run."
        )
    return plan
