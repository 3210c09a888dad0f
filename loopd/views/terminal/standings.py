"""Each agent's score, or the estimate of it, and what a race has decided."""

import math

from rich.text import Text

from loopd.results.standing import Partial, Scored, Standing, StoppedByRace
from loopd.sampling.estimate import ScoreEstimate
from loopd.text import count
from loopd.views.terminal.words import figure, plain, word

BAR = 21  # cells for the scores from 0 to 100
SCALE = f"0{'100':>{BAR - 1}}"
ESTIMATE = "Estimate (95%)"
HEADINGS = ("Agent", "Counted", "Score", "Success", ESTIMATE, SCALE, "Race")
FIGURES = HEADINGS[1:5]
_STATES = {Scored: ("finished", "green"), Partial: ("running", "cyan"), StoppedByRace: ("stopped", "dim")}


def standing_cells(name: str, agent: Standing, *, racing: bool) -> dict[str, Text]:
    """By heading. A figure that does not apply is left out."""
    cells = {"Agent": plain(name), "Counted": Text(f"{agent.counted} of {agent.planned}")}
    state, style = _STATES[type(agent)]
    span = None
    if isinstance(agent, Scored):
        cells |= {"Score": figure(agent.driving_score), "Success": figure(agent.success_rate, "{:.0f}%")}
        span = (agent.driving_score,) * 3
    elif estimate := agent.estimate:
        span = low, middle, high = estimate.low, estimate.driving_score, estimate.high
        cells[ESTIMATE] = Text(f"~{middle:.0f} ({math.floor(low)} to {math.ceil(high)})")
    else:
        cells[ESTIMATE] = figure(None)
    if racing:
        cells.pop("Success", None)  # There is no room for it beside the bar in 80 columns.
        cells |= {"Race": word(state)} | ({SCALE: interval_bar(*span, style)} if span else {})
    return cells


def interval_bar(low: float, middle: float, high: float, style: str) -> Text:
    first, mark, last = (round(min(max(score, 0), 100) / 100 * (BAR - 1)) for score in (low, middle, high))
    span = "━" * (mark - first) + "●" + "━" * (last - mark)
    return Text.assemble(("┄" * first, "dim"), (span, style), ("┄" * (BAR - 1 - last), "dim"))


def standing_sentence(agent: Standing) -> str:
    said = f"{agent.counted} of {agent.planned} tasks counted, {agent}"
    return f"{said}; {_estimate_sentence(agent.estimate)}" if agent.estimate else said


def _estimate_sentence(estimate: ScoreEstimate) -> str:
    zeros = f", of which {estimate.set_aside} set aside and so 0" if estimate.set_aside else ""
    return (
        f"estimate {estimate.driving_score:.0f} ({math.floor(estimate.low)} to {math.ceil(estimate.high)}) "
        f"from {count(estimate.routes, 'route')}{zeros}"
    )
