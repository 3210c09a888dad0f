"""The [drill] table, which makes a config a drill: an incident, and what the log must show of loopd's response."""

from typing import Annotated

from pydantic import Field

from loopd.config.table import ConfigTable


class Expectation(ConfigTable):
    says: str
    """What loopd does, in words."""
    event: str
    """The kind of event that shows it."""
    where: dict[str, str | bool | int | float] = {}
    """The event's fields, with dots for nested ones. Text is a regular expression; anything else must be equal."""
    times: Annotated[int, Field(ge=0)] | None = None
    """How many events fit. Default: at least one."""


class Drill(ConfigTable):
    incident: str
    """What goes wrong."""
    companions: list[list[str]] = []
    """Programs that run beside the daemon. Each prints a line when it is ready, and exits 0 when its input ends."""
    expect: Annotated[list[Expectation], Field(min_length=1)]
    """What the log must show."""
