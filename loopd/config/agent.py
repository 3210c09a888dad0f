"""The [agents.NAME] tables."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from loopd import bundled
from loopd.config.table import OWN_PYTHON, Program, Table, beside_config

BUNDLED = "loopd:"


def _agent_file(path: Path, info: ValidationInfo) -> Path:
    if str(path).startswith(BUNDLED):
        return bundled.AGENTS / f"{str(path).removeprefix(BUNDLED)}.py"
    return beside_config(path, info)


class Agent(Table):
    file: Annotated[Path, AfterValidator(_agent_file)] = bundled.AGENTS / "route_follower.py"
    """The agent's file, which has `get_entry_point()`. Default: the bundled `loopd:route_follower`."""
    config: str = ""
    """Text for `setup()`, passed as it is, plus the convention's suffix. It need not be a path."""
    python: Program = OWN_PYTHON
    """The interpreter of the model server. Default: loopd's own."""
    in_process: bool = False
    """Run the agent inside the route child, where it can reach the simulator, and not in a model server."""
    env: dict[str, str] = {}
    """Environment variables for the agent. The log holds their names, not their values."""
    wall_game: tuple[Annotated[float, Field(gt=0)], Annotated[float, Field(gt=0)]] | None = None
    """The expected range of wall ÷ game time, as `[low, high]`. Default: learned from verified attempts."""

    @field_validator("wall_game")
    @classmethod
    def _is_a_range(cls, bounds: tuple[float, float] | None) -> tuple[float, float] | None:
        if bounds and bounds[0] > bounds[1]:
            raise ValueError(f"the low end comes first. Write [{bounds[1]:g}, {bounds[0]:g}]")
        return bounds
