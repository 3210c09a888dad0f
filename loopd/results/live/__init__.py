"""A run at one moment: how far it is, and what each slot is doing."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import PlainSerializer

from loopd.contract.lines import Tick
from loopd.contract.words import Outcome
from loopd.journal.baselines import edited_code
from loopd.journal.events import WaitBegan
from loopd.journal.state import Attempt, RunState, SlotState
from loopd.journal.values import Driver, HostReading, Role, StallKind, Task
from loopd.journal.waits import shown_as
from loopd.results.failures.stalls import patterns, stalls_at
from loopd.results.live.alerts import Alert, alerts
from loopd.results.output import Output
from loopd.results.sources.runs import standings
from loopd.results.stamps import counted_stamps
from loopd.results.standing import Standing
from loopd.schedule import eta

Status = Literal["running", "finished", "stopped", "halted", "lost"]
RecentTicks = Callable[[Attempt], Sequence[Tick]]
STALE_READING = 150
"""Seconds after which a host's reading is no longer shown. An active host is read every minute."""


@dataclass(frozen=True, slots=True)
class OpenWait:
    slot: int | None
    who: Role
    on: Role
    what: str
    waited: float
    left: float | None
    """Seconds until the wait times out. None if it has no timeout."""


@dataclass(frozen=True, slots=True)
class SlotNow:
    slot: int
    state: str
    phase: str
    attempt: int | None = None
    task: Annotated[Task, PlainSerializer(Task._asdict, return_type=dict[str, str | int])] | None = None
    """In JSON, an object with `agent`, `route` and `seed`."""
    driver: Driver | None = None
    stall: StallKind | None = None
    speed: float | None = None
    completion: float | None = None
    wall_game: float | None = None
    stall_seconds: float | None = None
    """The wall time that the stall has cost until now."""


class RunNow(Output):
    run: str
    status: Status
    planned: int
    counted: int
    set_aside: int
    skipped: int
    """How many of `set_aside` the user skipped. The tasks of an agent that was stopped by the race are left out."""
    outcomes: dict[Outcome, int]
    eta: tuple[float, float] | None
    """The least and the most seconds that are likely to be left."""
    agents: dict[str, Standing]
    racing: bool
    spared: int
    """How many tasks are not needed, because the race stopped their agent."""
    stamps: list[str]
    """The ways in which some counted score differs from the benchmark's rules."""
    slots: list[SlotNow]
    hosts: list[HostReading]
    """The latest reading of each active host that has GPUs."""
    waits: list[OpenWait]
    alerts: list[Alert]
    stall_patterns: list[str]
    edited: dict[str, list[str]]
    """By agent, the files that were edited after they were pinned. The run does not use the edits."""

    @property
    def all_is_well(self) -> bool:
        return not self.alerts and (
            self.status == "running" or self.counted + self.spared + self.skipped == self.planned
        )


def status_of(state: RunState, live: bool) -> Status:
    return state.stopped.reason if state.stopped else "running" if live else "lost"


def run_now(state: RunState, live: bool, now: float, recent_ticks: RecentTicks) -> RunNow:
    status = status_of(state, live)
    running = status == "running"
    agents = standings(state)
    waits = [_open_wait(wait.began, now) for wait in state.open_waits.values()] if running else []
    slots = sorted(state.slots.items()) if running else []
    counted = sum(agent.counted for agent in agents.values())
    return RunNow(
        run=state.header.name,
        status=status,
        planned=len(state.tasks),
        counted=counted,
        set_aside=len(state.set_aside),
        skipped=sum(task.agent not in state.agents_stopped for task in state.skipped()),
        outcomes=dict(Counter(outcome for attempt in state.attempts.values() if (outcome := attempt.outcome))),
        eta=eta(state, now) if running and counted < len(state.tasks) else None,
        agents=agents,
        racing=state.race is not None,
        spared=sum(agent.planned - agent.counted for agent in agents.values() if agent.stopped),
        stamps=counted_stamps(state),
        slots=[_slot_now(number, slot, waits, now, recent_ticks) for number, slot in slots],
        hosts=[read.host for read in state.hosts.values() if running and now - read.utc < STALE_READING],
        waits=waits,
        alerts=alerts(state, live),
        edited=edited_since_pinned(state),
        stall_patterns=patterns(state, now if running else None),
    )


def edited_since_pinned(state: RunState) -> dict[str, list[str]]:
    """The code files that were edited after they were pinned, for each agent that still has tasks to drive."""
    tasks = len(state.routes) * len(state.header.seeds)
    unfinished = (name for name in state.header.agents if len(state.scores[name]) < tasks)
    return {name: files for name in unfinished if (files := edited_code(state.baselines[name]))}


def wall_game(ticks: Sequence[Tick]) -> float | None:
    """Wall ÷ game time across these ticks."""
    if not ticks or ticks[-1].game <= ticks[0].game:
        return None
    return (ticks[-1].mono - ticks[0].mono) / (ticks[-1].game - ticks[0].game)


def _open_wait(began: WaitBegan, now: float) -> OpenWait:
    waited = max(now - began.utc, 0)
    left = None if began.budget is None else max(began.budget - waited, 0)
    return OpenWait(began.slot, began.source, began.on, began.what, waited, left)


def _slot_now(number: int, slot: SlotState, waits: list[OpenWait], now: float, recent_ticks: RecentTicks) -> SlotNow:
    state = slot.changed.state if slot.changed else "open"
    # The model server waits whenever it is idle, which delays nothing.
    holding = [wait.what for wait in waits if wait.slot == number and wait.who != "model"]
    phase = shown_as(holding[-1]).phase if holding else None
    attempt = slot.attempt
    if attempt is None:
        return SlotNow(number, state, phase or ("idle" if state == "open" else state))
    ticks = recent_ticks(attempt)
    stall = next((stall for stall in stalls_at(attempt, now) if not stall.over), None)
    return SlotNow(
        number,
        state,
        phase or ("driving" if ticks else "setting up"),
        attempt.id,
        attempt.task,
        attempt.driver.verdict,
        stall.kind if stall else None,
        speed=ticks[-1].speed if ticks else None,
        completion=ticks[-1].completion if ticks else None,
        wall_game=wall_game(ticks),
        stall_seconds=stall.wall_seconds if stall else None,
    )
