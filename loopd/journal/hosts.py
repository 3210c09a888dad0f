"""What the log holds about a host's capacity."""

from loopd.journal.facts import Fact

HOST_MEMORY = "the host"


class MemoryReading(Fact):
    """One GPU, or the host's own memory within the job's limit. Sizes are in bytes."""

    name: str
    total: int
    used: int
    model: str = ""
    load: float | None = None
    """The share of the time in which the GPU ran anything."""

    @property
    def free(self) -> int:
        return max(self.total - self.used, 0)


class HostReading(Fact):
    name: str
    memory: MemoryReading
    gpus: list[MemoryReading] = []
    cores: float
    """How many the job may use."""
    free_cores: float

    @property
    def memories(self) -> dict[str, MemoryReading]:
        return {memory.name: memory for memory in (*self.gpus, self.memory)}


class Comparison(Fact):
    """Two numbers of slots on one host, measured on the same routes."""

    fewer: int
    more: int
    gain: float
    """Ticks per second with `more` slots, over those with `fewer`."""
    gpus: int
    """How many GPUs the slots shared."""


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB"
