"""How late an agent's answers reached the car: over many drives, and tick by tick."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from loopd.contract.lines import Control, Tick
from loopd.journal.facts import ControlRate
from loopd.journal.state import Attempt
from loopd.text import count


class LateAnswer(NamedTuple):
    asked: int
    """The tick whose sensor readings the agent answered."""
    arrived: int
    """The first tick on which the answer was due."""
    seconds: float
    """The game time between the two."""
    control: Control


def pooled_rate(attempts: Iterable[Attempt]) -> ControlRate | None:
    """The attempts' rates, as if they were one drive. None without a latency."""
    rates = [rate for attempt in attempts for rate in attempt.stated(ControlRate) if rate.answers > 0 < rate.seconds]
    if not rates:
        return None
    answers, seconds = sum(rate.answers for rate in rates), sum(rate.seconds for rate in rates)
    delay = sum(rate.mean_delay * rate.answers for rate in rates) / answers
    return ControlRate(answers, round(seconds, 4), round(delay, 4), max(rate.longest_delay for rate in rates))


def late_answers(ticks: Sequence[Tick]) -> list[LateAnswer]:
    """The answers that arrive within `ticks`, which may be only the end of a trace. Empty without a latency."""
    if len(ticks) < 2 or not ticks[-1].asked_at:
        return []
    step = (ticks[-1].game - ticks[0].game) / (ticks[-1].frame - ticks[0].frame or 1)
    numbers = {tick.frame: tick.tick for tick in ticks}  # A scenario may step the world between two ticks.
    answers = []
    for before, tick in zip([None, *ticks], ticks, strict=False):
        is_new = tick.asked_at != before.asked_at if before else tick.tick == 1
        if tick.asked_at and tick.control and is_new:
            late = tick.frame - tick.asked_at
            asked = numbers.get(tick.asked_at, tick.tick - late)
            answers.append(LateAnswer(asked, tick.tick, round(late * step, 3), tick.control))
    return answers


def delay_in_words(ticks: Sequence[Tick]) -> str | None:
    """Where the last tick's control comes from. None without a latency."""
    if not ticks or ticks[-1].asked_at is None:
        return None
    if ticks[-1].asked_at == 0:
        return "the car brakes until the first answer arrives"
    if not (answers := late_answers(ticks)):
        return f"the control is the answer to frame {ticks[-1].asked_at}"
    asked, arrived, seconds, _ = answers[-1]
    return (
        f"the answer to tick {asked} arrived on tick {arrived}, {seconds:g} s ({count(arrived - asked, 'tick')}) late"
    )
