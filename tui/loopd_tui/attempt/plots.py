"""The model's controls, drawn over those that the simulator applied. Where they agree, one line hides the other.

Under a latency, a third line has each of the model's controls at the tick on which it was requested.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from rich.text import Text
from textual_plotext import PlotextPlot

from loopd.contract.lines import Control, Tick
from loopd.results.latency import late_answers
from loopd.views.terminal.words import figure
from loopd_tui.theme import CYAN, MAGENTA, RED, YELLOW, rgb


class Channel(NamedTuple):
    title: str
    of: Callable[[Control], float]


_SCALES = (0.1, 0.2, 0.5, 1)

STEER = Channel("Steer", lambda control: control.steer)
PEDALS = Channel("Throttle − brake", lambda control: control.throttle - control.brake)


class ControlPlot(PlotextPlot):
    def __init__(self, channel: Channel) -> None:
        super().__init__(classes="panel")
        self.border_title = channel.title
        self._channel = channel
        self._drawn: object = None

    def show(self, ticks: list[Tick], foreign_ticks: list[int], delay: int) -> None:
        """A control is drawn at the tick that reports it as applied, `delay` ticks after it was due."""
        wanted = (ticks[-1:], foreign_ticks)
        if wanted == self._drawn:
            return
        self._drawn = wanted
        first, last = (ticks[0].tick, ticks[-1].tick) if ticks else (0, 1)
        echoes = list(zip(ticks, ticks[delay:], strict=False))
        model = self._values({later.tick: tick.control for tick, later in echoes})
        applied = self._values({later.tick: later.applied for _, later in echoes})
        answers = self._values({one.asked: one.control for one in late_answers(ticks) if one.asked >= first})
        self.plt.clear_data()
        self.plt.frame(False)
        self.plt.xlim(first, max(last, first + 1))
        largest = max(map(abs, [*model.values(), *applied.values(), *answers.values()]), default=1)
        scale = next(scale for scale in _SCALES if scale >= largest)
        foreign = {tick: -scale for tick in foreign_ticks if first <= tick <= last}
        self.plt.ylim(-scale, scale)
        self.plt.yticks([-scale, 0, scale], [f"{value:4g} " for value in (-scale, 0, scale)])
        self.plt.xticks([first, last], [f"tick {first}", str(last)])
        self._draw(self.plt.plot, answers, "braille", MAGENTA)
        self._draw(self.plt.plot, applied, "braille", YELLOW)
        self._draw(self.plt.plot, model, "braille", CYAN)
        self._draw(self.plt.scatter, foreign, "x", RED)
        is_late = bool(ticks) and ticks[-1].asked_at is not None
        legend = _legend(model.get(last), applied.get(last), bool(foreign), is_late)
        self.border_subtitle = legend if ticks else "no tick yet"
        self.refresh()

    def _values(self, controls: dict[int, Control | None]) -> dict[int, float]:
        values = {tick: self._channel.of(control) for tick, control in controls.items() if control}
        return {tick: min(max(value, -1), 1) for tick, value in values.items() if math.isfinite(value)}

    def _draw(self, plot: Callable[..., None], values: dict[int, float], marker: str, colour: str) -> None:
        if values:
            plot(list(values), list(values.values()), marker=marker, color=rgb(colour))


def _legend(model: float | None, applied: float | None, any_foreign: bool, is_late: bool) -> Text:
    lines = (("due " if is_late else "model ", model, CYAN), ("applied ", applied, YELLOW))
    parts = [Text.assemble(name, figure(value, "{:+.2f}"), style=colour) for name, value, colour in lines]
    return Text(" ").join(
        [*([Text("answer", MAGENTA)] if is_late else []), *parts, *([Text("x foreign", RED)] if any_foreign else [])]
    )
