"""An agent's `checkpoints`: one agent for each file that matches."""

import glob
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationInfo

from loopd.config.expansion import expand_path
from loopd.config.table import beside_config

PLACEHOLDER = "{checkpoint}"
GONE = Path("/a checkpoint that was deleted")
"""Training keeps only its best few. An agent of a run keeps its results, although it can drive no more."""


def one_agent_each(tables: Any, info: ValidationInfo) -> Any:
    """The [agents] tables, with each that has `checkpoints` replaced by one for each match."""
    if not isinstance(tables, dict):
        return tables
    agents: dict[str, Any] = {}
    for name, table in tables.items():
        has_many = isinstance(table, dict) and isinstance(table.get("checkpoints"), str)
        for full_name, each in _expand(name, table, info) if has_many else [(name, table)]:
            if full_name in agents:
                raise ValueError(f"two agents would be named {full_name}. Rename one, or narrow checkpoints")
            agents[full_name] = each
    return agents


def _expand(name: str, table: dict[str, Any], info: ValidationInfo) -> list[tuple[str, dict[str, Any]]]:
    if "checkpoint" in table:
        raise ValueError(f"{name} has both checkpoint and checkpoints. Remove one")
    if not table.get("profile") and _filled(table, Path()) == table:
        raise ValueError(f"{name} would not be told which checkpoint to load. Put {PLACEHOLDER} in its config or env")
    pattern, folder = Path(expand_path(table["checkpoints"])), beside_config(Path(), info)
    found = sorted(map(Path, glob.glob(str(pattern), root_dir=folder)), key=_by_number)
    agents = [("-".join([name, *_label(path, pattern)]), _filled(table, beside_config(path, info))) for path in found]
    earlier = ((info.context or {}).get("earlier") or {}).items()
    known = [full for full, old in earlier if full.startswith(f"{name}-") and old.get("checkpoints")]
    gone = [(full, _filled(table, GONE)) for full in known if full not in dict(agents)]
    if not agents and not gone:
        raise ValueError(f"no file matches {folder / pattern}. Correct the checkpoints of {name}")
    return gone + agents


def _label(path: Path, pattern: Path) -> list[str]:
    """The stem, after each folder that a wildcard chose. It does not depend on which other files match."""
    folders = zip(path.parent.parts, pattern.parent.parts, strict=True)
    return [*(part for part, stated in folders if glob.has_magic(stated)), path.stem]


def _by_number(path: Path) -> list[str]:
    """So that epoch2 comes before epoch10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]


def _filled(table: dict[str, Any], path: Path) -> dict[str, Any]:
    def fill(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: fill(each) for key, each in value.items()}
        return value.replace(PLACEHOLDER, str(path)) if isinstance(value, str) else value

    told = {key: fill(table[key]) for key in ("config", "env") if key in table}
    return table | told | ({"checkpoint": str(path)} if table.get("profile") else {})
