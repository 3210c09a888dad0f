"""Decides whether traffic or the model is the reason that the ego vehicle stands still. This never changes a score."""

import math
from collections import defaultdict

from loopd.contract.lines import Tick
from loopd.journal.values import Stall, StallKind
from loopd.judge.stall_scene import STANDING, Reading, read_scene
from loopd.text import duration

STALL_SECONDS = 15.0
"""Game seconds of standing that make a stall. Time at red lights is not counted."""
FREE_SECONDS = 8.0
"""The model is to blame once the car has stood on a free road for this long without a break, whatever comes later."""
BRIEFLY_FREE_SECONDS = 3.0
"""If the car stood on a free road for this long, traffic is not blamed: the car may itself have caused the jam."""
HELD_SHARE = 0.8
LONGEST_RED = 120.0
DRIVEN_OFF = 2.0
"""Metres that the car must move to end a stall, so that rocking on the spot does not end it."""

ADVICE: dict[StallKind, str] = {
    "traffic": "If background traffic blocks the car, reduce the traffic for every agent that you compare, and rerun. "
    "If a scenario's obstacle blocks it and the model should pass that obstacle, accept the result.",
    "model": "Accept the result: the model caused this stall. Changing the traffic would hide that.",
    "unclear": "Watch the attempt with `loopd show` before you change anything.",
}


class _Standstill:
    """The evidence of one stretch of standing."""

    def __init__(self, first: Tick) -> None:
        self.first = self.last = first
        self.kind: StallKind | None = None
        self._read_at = first.game
        self._seconds: dict[str, float] = defaultdict(float)
        self._latest: dict[str, Reading] = {}
        self._free_in_a_row = self._longest_free = self._red_in_a_row = 0.0

    def see(self, tick: Tick) -> None:
        self.last = tick
        if tick.around is None or self.kind == "model":
            return
        reading = read_scene(tick, tick.around)
        seconds, self._read_at = tick.game - self._read_at, tick.game
        self._seconds[reading.holder] += seconds
        self._latest[reading.holder] = reading
        if reading.holder == "light":
            self._red_in_a_row += seconds
        else:
            self._red_in_a_row = 0
            self._free_in_a_row = self._free_in_a_row + seconds if reading.holder == "model" else 0
            self._longest_free = max(self._longest_free, self._free_in_a_row)
        self.kind = self._triage()

    def _triage(self) -> StallKind | None:
        unexcused = sum(self._seconds.values()) - self._seconds["light"]
        if unexcused < STALL_SECONDS:
            return "unclear" if self._red_in_a_row >= LONGEST_RED else self.kind
        if self._longest_free >= FREE_SECONDS:
            return "model"
        held = self._seconds["traffic"] >= HELD_SHARE * unexcused and self._longest_free < BRIEFLY_FREE_SECONDS
        # A stall stays labelled `traffic` while the queue dissolves.
        return "traffic" if held or self.kind == "traffic" else "unclear"

    def report(self, kind: StallKind) -> Stall:
        reading = self._latest[kind] if kind != "unclear" else self._mixed()
        return Stall(
            kind=kind,
            first_tick=self.first.tick,
            game_seconds=self.last.game - self.first.game,
            wall_seconds=self.last.mono - self.first.mono,
            x=self.first.x,
            y=self.first.y,
            evidence=reading.evidence,
            advice=ADVICE[kind],
            cycle=list(reading.cycle),
            actors=list(dict.fromkeys(reading.actors)),
        )

    def _mixed(self) -> Reading:
        longest = sorted(self._latest, key=lambda holder: -self._seconds[holder])[:2]
        parts = [f"for {duration(self._seconds[holder])}, {self._latest[holder].evidence}" for holder in longest]
        actors = tuple(actor for holder in longest for actor in self._latest[holder].actors)
        return Reading("unclear", "; and ".join(parts), actors)


class StallWatch:
    """Follows one attempt, tick by tick."""

    def __init__(self) -> None:
        self._standstill: _Standstill | None = None

    @property
    def standing_since(self) -> int | None:
        """The first tick of the present standstill, which may yet become a stall."""
        return self._standstill.first.tick if self._standstill else None

    def see(self, tick: Tick) -> Stall | None:
        """The stall, if it was recognised, changed its kind or ended with this tick."""
        standstill = self._standstill
        if standstill is None:
            if tick.speed < STANDING:
                self._standstill = _Standstill(tick)
            return None
        first = standstill.first
        if tick.speed >= STANDING and math.dist((tick.x, tick.y), (first.x, first.y)) > DRIVEN_OFF:
            return self.close()
        before = standstill.kind
        standstill.see(tick)
        return self.so_far() if standstill.kind != before else None

    def so_far(self) -> Stall | None:
        """The current stall, or None."""
        standstill = self._standstill
        return standstill.report(standstill.kind) if standstill and standstill.kind else None

    def close(self) -> Stall | None:
        """End the current stall and return it with its full duration. None if there is no stall."""
        stall, self._standstill = self.so_far(), None
        return stall.model_copy(update={"over": True}) if stall else None
