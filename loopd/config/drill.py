"""The [drill] table, which makes a config a drill: an incident, and what the log must show of loopd's response."""

from typing import Annotated

from pydantic import Field

from loopd.config.table import ConfigTable


class Expectation(ConfigTable):
    says: str
    """A description of what loopd should do."""
    event: str
    """The kind of log event that shows that loopd did it."""
    where: dict[str, str | bool | int | float] = {}
    """Values that the event's fields must have, with dots for nested fields. A string is a regular expression. Any
    other value must be equal."""
    times: Annotated[int, Field(ge=0)] | None = None
    """How many events must match. Default: at least one."""


class Drill(ConfigTable):
    incident: str
    """A description of what goes wrong in this drill."""
    companions: list[list[str]] = []
    """Programs that run alongside the daemon. Each must print a line when it is ready, and exit with status 0 when its
    input ends."""
    expect: Annotated[list[Expectation], Field(min_length=1)]
    """What the log must show."""
