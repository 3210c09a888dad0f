"""The agent presets: ready-made settings for published agents. Each TOML file in this folder is one."""

import re
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from loopd.config.expansion import escape_path

_FOLDER = Path(__file__).parent


class AgentProfile(BaseModel, frozen=True, extra="forbid"):
    """An agent preset. Any text in it may use `{checkout}` and `{checkpoint}`."""

    checkout: str
    """What the user's `checkout` must be."""
    checkpoint: str
    """What the user's `checkpoint` must be."""
    splits_config: bool = False
    """The agent splits its config at each `+`, so no path in it may hold one."""
    imports: list[str]
    """Modules that the agent's interpreter must have. A missing one shows that the wrong environment was named."""
    agent: dict[str, Any]
    """Defaults for the agent's table."""
    needs: dict[str, str]
    """Paths that must exist, and how to get each. The last part of a path may be a pattern."""

    def at(self, checkout: Path, checkpoint: Path) -> "AgentProfile":
        places = {"checkout": str(checkout), "checkpoint": str(checkpoint)}
        filled = _filled(self.model_dump(), places)
        # These keys are then read as the config's own paths, and must not be expanded a second time.
        escaped = {name: escape_path(path) for name, path in places.items()}
        filled["agent"] |= {
            key: _filled(self.agent[key], escaped) for key in self.agent.keys() & {"file", "cwd", "path"}
        }
        return AgentProfile.model_validate(filled)


def profile_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def load_profile(name: str) -> AgentProfile:
    return AgentProfile.model_validate(tomllib.loads((_FOLDER / f"{name}.toml").read_text("utf-8")))


def _filled(value: Any, places: dict[str, str]) -> Any:
    match value:
        case str():
            return re.sub(r"\{(checkout|checkpoint)\}", lambda match: places[match[1]], value)
        case list():
            return [_filled(item, places) for item in value]
        case dict():
            return {_filled(key, places): _filled(item, places) for key, item in value.items()}
    return value
