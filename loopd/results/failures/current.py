"""Reads the driver verdict and the stalls from an attempt's trace, if the log does not have the attempt's end.

The log records a verdict or a stall only when it changes, and again when the attempt ends.
"""

import math
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from loopd.contract.lines import Tick
from loopd.contract.words import Outcome
from loopd.errors import InputError
from loopd.journal.state import Attempt, RunState
from loopd.journal.trace import TICK, TRACE, read_trace
from loopd.journal.values import Stall
from loopd.judge.driver import FALLBACK, DriverJudge
from loopd.judge.stall import StallWatch


def was_cut_off(attempt: Attempt) -> bool:
    """Whether the slot has not reported the attempt's end, so that the log has no tick count and no final verdict."""
    ended = attempt.ended
    return not ended or (
        not ended.ticks and not ended.phase and ended.outcome in (Outcome.INTERRUPTED, Outcome.INFRA_FAULT)
    )


def up_to_date(attempt: Attempt, folder: Path, until: float = math.inf) -> Attempt:
    """Return the attempt, updated with what the trace in `folder` shows up to the time `until`. The original is kept.

    A later call reads only the ticks that were added.
    """
    if not was_cut_off(attempt):
        return attempt
    try:
        trace = _followed(folder, attempt.started.utc)
        trace.read(until)
    except (InputError, OSError):
        return attempt
    if trace.last is None:
        return attempt
    stalls, ended, driver = dict(attempt.stalls), attempt.ended, trace.judge.verdict()
    # The trace is not synced to disk, so it can also be behind the log.
    for stall in filter(None, [*trace.stalls, trace.watch.so_far()]):
        if stall.game_seconds >= stalls.get(stall.first_tick, stall).game_seconds:
            stalls[stall.first_tick] = stall.model_copy(update={"over": True}) if ended else stall
    if driver.judged <= attempt.driver.judged or attempt.driver.verdict == "foreign" != driver.verdict:
        driver = attempt.driver
    if ended:
        ended = ended.model_copy(update={"utc": max(ended.utc, trace.last.utc), "driver": driver})
    return replace(attempt, driver=driver, stalls=stalls, ended=ended)


def bring_up_to_date(state: RunState, run_folder: Path, running: bool = True) -> None:
    """Apply `up_to_date` in place to a run's attempts. If `running` is false, only to those that have ended."""
    for attempt in state.attempts.values():
        if was_cut_off(attempt) and (running or attempt.ended):
            current = up_to_date(attempt, run_folder / attempt.started.folder)
            attempt.driver, attempt.stalls, attempt.ended = current.driver, current.stalls, current.ended


class _FollowedTrace:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._header, _ = read_trace(folder)
        self._rewind()

    def _rewind(self) -> None:
        self.judge, self.watch = DriverJudge(self._header), StallWatch()
        self.stalls: list[Stall] = []
        self.last: Tick | None = None
        self._offset = 0

    def read(self, until: float) -> None:
        if self.last and self.last.utc > until:
            self._rewind()
        with (self._folder / TRACE).open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                with suppress(ValueError):  # the header, or a damaged line
                    tick = TICK.validate_json(line)
                    if tick.utc > until:
                        break
                    self._see(tick)
                self._offset += len(line)
        if (self._folder / FALLBACK).exists():
            self.judge.hear((self._folder / FALLBACK).read_text(encoding="utf-8", errors="replace"))

    def _see(self, tick: Tick) -> None:
        self.last = tick
        self.judge.see(tick)
        if (stall := self.watch.see(tick)) and stall.over:
            self.stalls.append(stall)


@lru_cache(256)
def _followed(folder: Path, began: float) -> _FollowedTrace:
    """`began` tells apart two runs that had the same name."""
    return _FollowedTrace(folder)
