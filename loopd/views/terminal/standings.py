"""Each agent's score, or the estimate of it, and what a race has decided."""

from collections.abc import Iterable, Mapping

from rich.text import Text

from loopd.results.intervals import grouped
from loopd.results.standing import Partial, Scored, Standing, StoppedByRace
from loopd.views.terminal.words import LOOKS, figure, plain, word

BAR = 21  # cells for the scores from 0 to 100
SCALE = f"0{'100':>{BAR - 1}}"
ESTIMATE = "Estimate (95%)"
HEADINGS = ("Agent", "Counted", "Score", "Success", ESTIMATE, SCALE, "Race")
FIGURES = HEADINGS[1:5]
_STATES = {Scored: ("finished", "green"), Partial: ("running", "cyan"), StoppedByRace: ("stopped", "dim")}


def standing_cells(name: str, agent: Standing, *, racing: bool, running: bool = True) -> dict[str, Text]:
    """The agent's cells, keyed by heading. A figure that does not apply is left out."""
    cells = {"Agent": plain(name), "Counted": Text(f"{agent.counted} of {agent.planned}")}
    state, style = _STATES[type(agent)]
    state = "partial" if isinstance(agent, Partial) and not running else state
    span = None
    if isinstance(agent, Scored):
        cells |= {"Score": figure(agent.driving_score), "Success": figure(agent.success_rate, "{:.0f}%")}
        span = (agent.driving_score,) * 3
    elif estimate := agent.estimate:
        span = estimate.low, estimate.driving_score, estimate.high
        cells[ESTIMATE] = Text(f"~{estimate.in_short}")
    else:
        cells[ESTIMATE] = figure(None)
    if racing:
        cells.pop("Success", None)  # This column does not fit beside the bar in 80 columns.
        cells |= {"Race": word(state) if state in LOOKS else Text(state, "yellow")} | (
            {SCALE: interval_bar(*span, style)} if span else {}
        )
    return cells


def interval_bar(low: float, middle: float, high: float, style: str) -> Text:
    first, mark, last = (round(min(max(score, 0), 100) / 100 * (BAR - 1)) for score in (low, middle, high))
    span = "━" * (mark - first) + "●" + "━" * (last - mark)
    return Text.assemble(("┄" * first, "dim"), (span, style), ("┄" * (BAR - 1 - last), "dim"))


def standing_sentence(agent: Standing) -> str:
    return f"{agent.counted} of {agent.planned} tasks counted, {agent}"


def each_remark_once(remarks: Mapping[str, Iterable[str]]) -> list[str]:
    """Return one line for each distinct remark. The line begins with the agents that the remark is about."""
    about = grouped((remark, name) for name, own in remarks.items() for remark in own)
    return [
        f"{'All' if len(names) == len(remarks) > 1 else ', '.join(names)}: {remark}" for remark, names in about.items()
    ]
