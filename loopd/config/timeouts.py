"""The [timeouts] table, and the rules for which timeout must be longer than which."""

from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from loopd.config.table import ConfigTable

Seconds = Annotated[float, Field(gt=0, le=10_000_000, strict=True)]


class Ordering(NamedTuple):
    """The timeout `outer` must be at least the sum of the timeouts `inner`, and longer than it if `strictly`."""

    outer: str
    inner: tuple[str, ...]
    why: str
    strictly: bool = True

    def breach(self, seconds: dict[str, float]) -> str | None:
        total = sum(seconds[key] for key in self.inner)
        if seconds[self.outer] > total or (seconds[self.outer] == total and not self.strictly):
            return None
        inner = " + ".join(f"{key} ({seconds[key]:g})" for key in self.inner)
        return (
            f"{self.outer} = {seconds[self.outer]:g} must be {'more than' if self.strictly else 'at least'} {inner}: "
            f"{self.why}. For example, {self.outer} = {2 * total:.10g} works"
        )


ORDER = (
    Ordering(
        "redial",
        ("connect", "load"),
        "otherwise the model server may stop trying to connect before the daemon is ready",
    ),
    Ordering("world_load", ("simulator",), "loading a town is the slowest of the simulator's calls", strictly=False),
    Ordering("launch", ("simulator",), "a new simulator must have time to answer a call", strictly=False),
    Ordering("attempt", ("world_load", "load", "tick"), "an attempt includes each of these waits"),
)


class Timeouts(ConfigTable):
    connect: Seconds = 300
    """Seconds that the daemon waits for the model server to connect."""
    load: Seconds = 300
    """Seconds that the agent may take to get ready for a route, from its constructor to the end of `sensors()`."""
    tick: Seconds = 300
    """Seconds that the agent may take to return one control. The default is the official limit. It is long because many
    agents finish loading during their first step."""
    simulator: Seconds = 60
    """Seconds that one call to the simulator may take. Default: 60, or `world_load` or `launch` if one of them is
    less."""
    world_load: Seconds = 300
    """Seconds that the simulator may take to load a town. Default: 300, or `simulator` if that is more."""
    launch: Seconds = 300
    """Seconds that a newly launched simulator may take to deliver its first frame, or an external simulator to come
    back. Default: 300, or `simulator` if that is more."""
    redial: Seconds = 1200
    """Seconds for which the model server keeps trying to connect to the daemon. Default: 2 × (`connect` + `load`)."""
    attempt: Seconds | None = None
    """Seconds of wall time that a whole attempt may take. Default: no limit, because the rules already limit each
    route's game time."""
    exit: Seconds = 30
    """Seconds that a model server may take to run its exit hooks and close its files."""
    kill: Seconds = 5
    """Seconds that a process may take to exit after SIGTERM. It then gets SIGKILL."""

    def for_debugging(self) -> Self:
        """Timeouts for debugging: an agent may stay at a debugger's prompt for days, but Ctrl-C must end it quickly."""
        days = dict.fromkeys(("connect", "load", "tick", "redial", "exit"), 1_000_000)
        return self.model_copy(update=days | {"attempt": None, "kill": 0.5})

    @model_validator(mode="after")
    def _derive_and_check(self) -> Self:
        slowest_call = max(300.0, self.simulator)
        derived = {
            "redial": 2.0 * (self.connect + self.load),
            "simulator": min(60.0, self.world_load, self.launch),
            "world_load": slowest_call,
            "launch": slowest_call,
        }
        vars(self).update({key: seconds for key, seconds in derived.items() if key not in self.model_fields_set})
        table = self.model_dump(exclude_none=True)
        if breaches := [breach for ordering in ORDER if ordering.outer in table and (breach := ordering.breach(table))]:
            raise ValueError("; ".join(breaches))
        return self
