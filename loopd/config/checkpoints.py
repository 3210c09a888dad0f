"""An agent's `checkpoints`: one agent for each file that matches."""

import glob
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationInfo, ValidatorFunctionWrapHandler

from loopd.config.expansion import expand_path
from loopd.config.table import beside_config

PLACEHOLDER = "{checkpoint}"
GONE = Path("/a checkpoint that was deleted")
"""The path for a checkpoint that was deleted during a run, as training often keeps only the best few. Its agent keeps
its results, but cannot drive again."""


def one_agent_each(tables: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
    """Validate the [agents] tables. A table with `checkpoints` is replaced by one table for each matching file."""
    if not isinstance(tables, dict):
        return validate(tables)
    found: dict[str, tuple[Any, Path | None]] = {}
    for name, table in tables.items():
        has_many = isinstance(table, dict) and isinstance(table.get("checkpoints"), str)
        for full_name, path in _matches(name, table, info) if has_many else [(name, None)]:
            if full_name in found:
                raise ValueError(
                    f"two agents would be named {full_name}. Rename one, or make checkpoints match fewer files"
                )
            found[full_name] = with_checkpoint(table, path) if path else table, path
    agents = validate({name: table for name, (table, _) in found.items()})
    for name, (_, path) in found.items():
        agents[name]._match = path
    return agents


def _matches(name: str, table: dict[str, Any], info: ValidationInfo) -> list[tuple[str, Path]]:
    if "checkpoint" in table:
        raise ValueError(f"{name} has both checkpoint and checkpoints. Remove one")
    if not table.get("profile") and with_checkpoint(table, Path()) == table:
        raise ValueError(f"{name} would not be told which checkpoint to load. Put {PLACEHOLDER} in its config or env")
    pattern, folder = Path(expand_path(table["checkpoints"])), beside_config(Path(), info)
    found = sorted(map(Path, glob.glob(str(pattern), root_dir=folder)), key=_by_number)
    agents = [("-".join([name, *_label(path, pattern)]), beside_config(path, info)) for path in found]
    earlier = ((info.context or {}).get("earlier") or {}).items()
    known = dict.fromkeys(
        old.get("condition", {}).get("agent", full) for full, old in earlier if old.get("checkpoints")
    )
    gone = [(full, GONE) for full in known if full.startswith(f"{name}-") and full not in dict(agents)]
    if not agents and not gone:
        raise ValueError(f"no file matches {folder / pattern}. Correct the checkpoints of {name}")
    return gone + agents


def _label(path: Path, pattern: Path) -> list[str]:
    """The parts of the agent's name: each folder that a wildcard matched, then the file's stem. They do not depend on
    which other files match."""
    folders = zip(path.parent.parts, pattern.parent.parts, strict=True)
    return [*(part for part, stated in folders if glob.has_magic(stated)), path.stem]


def _by_number(path: Path) -> list[str]:
    """A sort key that puts epoch2 before epoch10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]


def with_checkpoint(table: dict[str, Any], path: Path) -> dict[str, Any]:
    def fill(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: fill(each) for key, each in value.items()}
        return value.replace(PLACEHOLDER, str(path)) if isinstance(value, str) else value

    told = {key: fill(table[key]) for key in ("config", "env") if key in table}
    return table | told | ({"checkpoint": str(path)} if table.get("profile") else {})
