"""The short words that logs and messages use for outcomes, stamps and waits."""

from __future__ import annotations

import enum


class Word(str, enum.Enum):
    """Prints as its value on every Python."""

    def __str__(self) -> str:
        return str(self.value)


class Outcome(Word):
    SCORED = "scored"
    AGENT_FAULT = "agent_fault"
    INFRA_FAULT = "infra_fault"
    VOID = "void"
    INTERRUPTED = "interrupted"

    @property
    def counts(self) -> bool:
        return self in (Outcome.SCORED, Outcome.AGENT_FAULT)


class StampKind(Word):
    """How a result differs from the benchmark's rules. A note of the level `stamp` has its kind as its topic."""

    PRACTICE = "practice"
    SCENARIOS = "scenarios"
    FORK = "fork"
    OVERRIDE = "override"
    GNSS = "gnss"
    BLUEPRINT = "blueprint"
    ACCESS = "access"
    BUNDLED = "bundled"
    WARM = "warm"
    UNCHECKED = "unchecked"
    ACCEPTED = "accepted"
    NATIVE = "native"
    CONDITION = "condition"
    ENGINE = "engine"
    LIDAR = "lidar"
    DEBUG = "debug"
    BIASED = "biased"
    RERUN = "rerun"
    SKIPPED = "skipped"
    OTHER = "other"
    """Of a kind that this version does not know."""


class Wait(Word):
    """What a process can wait for."""

    QUEUE = "queue"
    TURN = "turn"
    GPU = "gpu"
    PULL = "pull"
    LAUNCH = "launch"
    CONNECT = "connect"
    REDIAL = "redial"
    ROUTE = "route"
    START_UP = "start_up"
    IMPORT = "import"
    WORLD_LOAD = "world_load"
    SET_UP = "set_up"
    LAY_OUT = "lay_out"
    LOAD = "load"
    CONSTRUCTOR = "constructor"
    SENSORS = "sensors"
    WARM_UP = "warm_up"
    TICK = "tick"
    SIMULATOR = "simulator"
    DESTROY = "destroy"
    CLEAN_UP = "clean_up"
    REPLAY = "replay"
    OUTAGE = "outage"
    DISK = "disk"
    MEMORY = "memory"
