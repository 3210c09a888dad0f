"""What a run is to do: the config, its routes, and what must stay the same for it to resume."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loopd.config.load import load_config
from loopd.config.settings import Config
from loopd.errors import InputError
from loopd.formats.routes import Route, read_routes, select_routes

MAX_TASKS = 100_000


@dataclass(frozen=True)
class Plan:
    path: Path
    config: Config
    routes: dict[str, Route]

    @property
    def task_count(self) -> int:
        return len(self.config.agents) * len(self.routes) * len(self.config.routes.seeds)

    def fingerprint(self) -> dict[str, str]:
        """What must stay the same for a run to resume. Interpreters, ports, slots and timeouts may change."""
        config = self.config
        parts = {
            "the kind of simulator": "practice" if config.simulator.kind == "practice" else "CARLA",
            "routes.seeds": str(sorted(config.routes.seeds)),
            **{f"route {route.id}": digest(route.model_dump_json()) for route in self.routes.values()},
            **_settings("runner", config.runner.model_dump(mode="json", exclude_defaults=True, exclude={"python"})),
        }
        for name, agent in config.agents.items():
            stated = agent.model_dump(mode="json", exclude_defaults=True, exclude={"python", "file", "wall_game"})
            parts |= _settings(f"agents.{name}", stated)
            parts[f"the file of agent {name}"] = digest(agent.file.read_bytes() if agent.file.is_file() else b"")
        return parts


def digest(content: str | bytes) -> str:
    return "sha256:" + hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()[:16]


def _settings(table: str, values: dict[str, Any]) -> dict[str, str]:
    """Keys at their defaults are left out, so that a release that adds a key resumes older runs."""
    texts = {key: json.dumps(value, sort_keys=True) for key, value in values.items()}
    return {f"{table}.{key}": digest(text) if isinstance(values[key], dict) else text for key, text in texts.items()}


def differences(then: dict[str, str], now: dict[str, str]) -> list[str]:
    def describe(key: str) -> str:
        if key not in then or key not in now:
            return f"{key} was {'added' if key in now else 'removed'}"
        return f"{key} changed" if now[key].startswith("sha256:") else f"{key} was {then[key]}, and is now {now[key]}"

    return [describe(key) for key in then | now if then.get(key) != now.get(key)]


def load_plan(path: Path) -> Plan:
    config = load_config(path)
    routes = select_routes(read_routes(config.routes.file), config.routes.only, config.routes.file)
    plan = Plan(path.absolute(), config, {route.id: route for route in routes})
    if plan.task_count > MAX_TASKS:
        raise InputError(
            f"{path}: agents × routes × seeds make {plan.task_count:,} tasks, over the limit of {MAX_TASKS:,}. "
            "Split the run."
        )
    return plan
