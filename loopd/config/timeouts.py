"""The one table of timeouts, and the order that they must keep."""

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
            f"{self.why}. {self.outer} = {2 * total:.10g} works"
        )


ORDER = (
    Ordering("redial", ("connect", "load"), "with windows that close together, the two sides can miss each other"),
    Ordering("world_load", ("simulator",), "loading a town is the slowest of the simulator's calls", strictly=False),
    Ordering("launch", ("simulator",), "a new simulator must have time to answer a call", strictly=False),
    Ordering("attempt", ("world_load", "load", "tick"), "an attempt includes each of these waits"),
)


class Timeouts(ConfigTable):
    connect: Seconds = 300
    """The daemon waits for the model server to dial."""
    load: Seconds = 300
    """The model gets ready for a route, from construction through `sensors()`."""
    tick: Seconds = 300
    """The model returns one control. This is the official budget, as agents initialise lazily."""
    simulator: Seconds = 60
    """One simulator call. Default: 60, or `world_load` or `launch` if less."""
    world_load: Seconds = 300
    """The simulator loads a town. Default: 300, or `simulator` if that is more."""
    launch: Seconds = 300
    """A launched simulator delivers its first frame, or an external one comes back. Default: 300, or `simulator`
    if that is more."""
    redial: Seconds = 1200
    """The model server keeps dialling. Default: twice `connect` + `load`."""
    attempt: Seconds | None = None
    """A whole attempt, on the wall clock. Default: no limit, as the rules end every route in game time."""
    exit: Seconds = 30
    """A model server runs its exit hooks and closes its files."""
    kill: Seconds = 5
    """A process ends after SIGTERM, before it gets SIGKILL."""

    def for_debugging(self) -> Self:
        """An agent at a prompt may take days, and Ctrl-C does not wait for it."""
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
