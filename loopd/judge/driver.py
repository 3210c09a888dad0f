"""The driver verdict: who drove the ego vehicle. It depends only on the trace, so live and stored ticks agree."""

import math
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from loopd.contract.lines import Control, Tick
from loopd.journal.trace import TraceHeader, read_trace
from loopd.journal.values import Driver, DriverVerdict
from loopd.judge.signature import FLOAT32, Signature, manager_could_send
from loopd.text import count

FALLBACK = "fallback.txt"
"""A file in an attempt's folder. It exists if a program's output said that the model was not driving."""
LATE_TICKS = 3
"""How many ticks late the simulator may apply the model's control."""
NAMED_TICKS = 20
PACE_WINDOW = 5.0
"""Game seconds over which wall ÷ game is taken."""
PACE_MARGIN = 2.0
"""How many times faster than its expected range an agent must run to be suspect."""
LEARN_FROM = 3


class _Sent(NamedTuple):
    frame: int
    forms: tuple[Control, ...]
    """The model's control and, if a scenario altered it, the altered control."""


def echoes(applied: Control, sent: Control) -> bool:
    """Whether a simulator that was given `sent` may report `applied`.

    The gear and `reverse` are left out: CARLA reports the gear that is engaged, and not what it was sent.
    """
    return (
        _same(applied.steer, sent.steer, lowest=-1)
        and _same(applied.throttle, sent.throttle, lowest=0)
        and _same(applied.brake, sent.brake, lowest=0)
        and applied.hand_brake == sent.hand_brake
    )


def _same(applied: float, sent: float, lowest: float) -> bool:
    return (
        math.isclose(applied, sent, rel_tol=FLOAT32, abs_tol=FLOAT32)
        or abs(applied - min(max(sent, lowest), 1)) <= FLOAT32
        or (math.isnan(applied) and math.isnan(sent))
    )


def _difference(applied: Control, due: Control) -> str:
    """Describe the part of the control that differs most."""
    part = max(range(4), key=lambda part: abs(applied[part] - due[part]))
    got, sent = (f"{float(control[part]):.2f}" for control in (applied, due))
    name = Control._fields[part].replace("_", " ")
    return f"{name} {got} in place of {sent}" if got != sent else "a small difference"


class _Proof:
    """Compares each applied control with those that the model returned just before."""

    def __init__(self, delay: int) -> None:
        self.judged = self.late = self.foreign = 0
        self.foreign_ticks: list[int] = []
        self.first_mismatch = ""
        self._delay = delay
        self._sent: deque[_Sent] = deque(maxlen=delay + LATE_TICKS)
        self._last_applied: Control | None = None
        self._warm_up: Control | None = None
        self._all_held = self._all_like_manager = True
        self._foreign_steer = 0.0

    def see(self, tick: Tick, control: Control) -> None:
        due = next((sent for sent in reversed(self._sent) if sent.frame <= tick.frame - self._delay), None)
        if due is None:
            self._warm_up = tick.applied
        else:
            self._judge(tick, due)
        self._last_applied = tick.applied
        # Record the control after judging. Otherwise an agent that copies the autopilot's control from this tick's
        # snapshot would make that control look like its own.
        self._sent.append(_Sent(tick.frame, (control, tick.altered) if tick.altered else (control,)))

    def _judge(self, tick: Tick, due: _Sent) -> None:
        self.judged += 1
        shown = next(
            (sent for sent in (due, *self._sent) if any(echoes(tick.applied, form) for form in sent.forms)), None
        )
        if shown:
            self.late += shown.frame < due.frame
            self._warm_up = None
        elif self._warm_up and echoes(tick.applied, self._warm_up) and self.judged <= LATE_TICKS:
            self.late += 1
        else:
            self._note_foreign(tick, due.forms[-1])

    def _note_foreign(self, tick: Tick, due: Control) -> None:
        self.foreign += 1
        if self.foreign == 1:
            self.first_mismatch = f"first at tick {tick.tick}, with {_difference(tick.applied, due)}"
        if self.foreign <= NAMED_TICKS:
            self.foreign_ticks.append(tick.tick)
        self._all_held &= self._last_applied is not None and echoes(tick.applied, self._last_applied)
        self._all_like_manager &= manager_could_send(tick.applied, self._foreign_steer)
        self._foreign_steer = tick.applied.steer

    def likely_driver(self) -> str:
        if self._all_held:
            return "nobody: the simulator kept an old control"
        return "the Traffic Manager" if self._all_like_manager else "another client of the simulator"


class _Pace:
    """Measures wall ÷ game over the whole route, and over its fastest `PACE_WINDOW`."""

    def __init__(self) -> None:
        self.route: float | None = None
        self.fastest = math.inf
        self._first: Tick | None = None
        self._window: deque[tuple[float, float]] = deque()

    def see(self, tick: Tick) -> None:
        first = self._first = self._first or tick
        if tick.game > first.game:
            self.route = (tick.mono - first.mono) / (tick.game - first.game)
        if not self._window or tick.game > self._window[-1][0]:
            self._window.append((tick.game, tick.mono))
        while tick.game - self._window[0][0] >= PACE_WINDOW:
            game, mono = self._window.popleft()
            self.fastest = min(self.fastest, (tick.mono - mono) / (tick.game - game))


class DriverJudge:
    """Judges one attempt, tick by tick. A verdict of `foreign` or `suspect` is never withdrawn."""

    def __init__(self, header: TraceHeader) -> None:
        self._expected = header.wall_game
        self._proof = _Proof(header.echo.delay or 1)
        self._pace = _Pace()
        self._signature = Signature(header.echo.delay or 1)
        self._why_no_proof = ""
        if header.echo.delay is None:
            self._why_no_proof = header.echo.reason or "the simulator does not report the controls that it applies"
        self._hints: dict[str, str] = {}
        self._verdict: Driver = "unverified"

    def see(self, tick: Tick) -> bool:
        """Take the next tick, and return whether the verdict changed."""
        self._pace.see(tick)
        if tick.control is None:
            self._why_no_proof = self._why_no_proof or "loopd cannot see the model's controls"
        elif not self._why_no_proof:
            self._proof.see(tick, tick.control)
        if self._why_no_proof:
            self._add_hint("signature", self._signature.see(tick))
            self._add_hint("pace", self._pace_hint())
        before, self._verdict = self._verdict, self._decide()
        return self._verdict != before

    def hear(self, evidence: str) -> None:
        """Record a program's message that the model is not driving. It may arrive at any tick, with the same result."""
        self._add_hint("output", evidence)
        self._verdict = self._decide()

    def verdict(self) -> DriverVerdict:
        proof = self._proof
        suspected = "the Traffic Manager" if "signature" in self._hints else "an autopilot"
        return DriverVerdict(
            verdict=self._verdict,
            reason=self._reason(),
            judged=proof.judged,
            late=proof.late,
            foreign_ticks=list(proof.foreign_ticks),
            likely_driver={"foreign": proof.likely_driver(), "suspect": suspected}.get(self._verdict),
            wall_game=self._pace.route,
        )

    def _add_hint(self, kind: str, evidence: str) -> None:
        if evidence:
            self._hints.setdefault(kind, evidence)

    def _pace_hint(self) -> str:
        if self._expected is None or self._pace.fastest * PACE_MARGIN >= self._expected[0]:
            return ""
        low, high = self._expected
        return f"wall ÷ game fell to {self._pace.fastest:.2g}, but this agent's range is {low:.3g} to {high:.3g}"

    def _decide(self) -> Driver:
        if self._proof.foreign:
            return "foreign"
        if self._proof.judged and not self._why_no_proof:
            return "verified"
        return "suspect" if self._hints else "unverified"

    def _reason(self) -> str:
        proof = self._proof
        match self._verdict:
            case "foreign":
                return f"on {count(proof.foreign, 'tick')} the control was not the model's, {proof.first_mismatch}"
            case "verified":
                late = f", {proof.late} of them late" if proof.late else ""
                return f"the simulator applied the model's control on {count(proof.judged, 'tick')}{late}"
            case "suspect":
                return "; ".join(self._hints[kind] for kind in sorted(self._hints))
        return self._why_no_proof or "no tick was judged"


def who_drove(driver: DriverVerdict) -> str:
    """Name the likely driver of a `foreign` verdict. The evidence is in the verdict's `reason`."""
    return f"the likely driver was {driver.likely_driver or 'another client'}"


def judge_trace(folder: Path) -> DriverVerdict:
    header, ticks = read_trace(folder)
    judge = DriverJudge(header)
    for tick in ticks:
        judge.see(tick)
    if (folder / FALLBACK).exists():
        judge.hear((folder / FALLBACK).read_text(encoding="utf-8"))
    return judge.verdict()


def learned_range(ratios: Sequence[float]) -> tuple[float, float] | None:
    """The expected wall ÷ game, from an agent's verified attempts. The range is wide, as towns and host load vary."""
    usable = [ratio for ratio in ratios if 0 < ratio < math.inf]
    return (min(usable) / 2, max(usable) * 2) if len(usable) >= LEARN_FROM else None
