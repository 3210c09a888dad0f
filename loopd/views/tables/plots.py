"""The page's plots, as SVG. Each has a line for each agent."""

import io
import textwrap
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from loopd.results.intervals import Interval, grouped
from loopd.results.report import Report
from loopd.results.report.agent import AgentReport
from loopd.results.report.rows import RouteRow
from loopd.results.stamps import UNDER_A_CONDITION
from loopd.text import some
from loopd.views.names import short_names
from loopd.views.tables import one_line

_VERIFIED, _DOUBTED, _MUTED = "#2563a8", "#c2710c", "#5a6475"
_LONGEST_NAME = 40
_STYLE: dict[Any, object] = {
    "text.parse_math": False,  # a $ in an agent's name must not start a formula
    "svg.fonttype": "none",
    "svg.hashsalt": "loopd",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
}


def plots(report: Report) -> dict[str, bytes]:
    """Return the plots, keyed by their alternative text."""
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        return {
            "Driving score and success rate, with their intervals": _svg(report, _headline),
            "Each route's score and its wall ÷ game time": _svg(report, _each_route),
        }


def _svg(report: Report, draw: Callable[[Report, Axes, Axes], None]) -> bytes:
    short = short_names(report.agents, _LONGEST_NAME)
    figure = Figure(figsize=(11, 1.25 + _line_height(report) * len(report.agents)), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    left.set_yticks(range(len(report.agents)), [one_line(short[name]) for name in report.agents])
    left.set_ylim(len(report.agents) - 0.5, -0.5)
    draw(report, left, right)
    if stamps := grouped((stamp, short[name]) for name, agent in report.agents.items() for stamp in _stamps(agent)):
        driven = sum(bool(agent.counted) for agent in report.agents.values())
        said = "; ".join(stamp + f" ({some(names, 1)})" * (len(names) < driven) for stamp, names in stamps.items())
        figure.supxlabel(textwrap.fill(one_line(f"Stamps: {said}"), 140, max_lines=2), color=_DOUBTED, size=9)
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return image.getvalue()


def _line_height(report: Report) -> float:
    """The height of one agent's line, in inches. An estimated score needs more height, for its label."""
    is_scored = not any(agent.under_way or agent.stopped for agent in report.agents.values())
    return 0.25 if is_scored and len(report.agents) > 10 else 0.5


def _stamps(agent: AgentReport) -> list[str]:
    return [UNDER_A_CONDITION] * (UNDER_A_CONDITION in agent.remarks) + list(agent.other_stamps)


def _headline(report: Report, left: Axes, right: Axes) -> None:
    for line, (name, agent) in enumerate(report.agents.items()):
        colour = _VERIFIED if agent.trust.drivers["verified"] == agent.counted else _DOUBTED
        if agent.under_way or agent.stopped:
            why = "stopped by the race" if agent.stopped else report.pauses.get(name, "not finished")
            _no_score(agent, why, line, colour, left, right)
        else:
            _bar(left, line, agent.driving_score, agent.intervals.driving_score_over_routes, colour)
            _bar(right, line, agent.success_rate, agent.intervals.success_rate_over_routes, colour)
    left.set(title="Driving score", xlim=(0, 100))
    right.set(title="Success rate, %", xlim=(0, 100))


def _bar(axes: Axes, line: int, value: float | None, interval: Interval | None, colour: str) -> None:
    axes.barh(line, value or 0, height=0.55, color=colour, alpha=0.75)
    if interval:
        axes.plot(interval, (line, line), "|-", color="black", linewidth=1, clip_on=False)


def _no_score(agent: AgentReport, why: str, line: int, colour: str, left: Axes, right: Axes) -> None:
    """An estimated score gets no bar, so that it cannot be mistaken for a final score."""
    right.text(1, line, f"{why}: {agent.counted} of {agent.planned} tasks have a result", color=_MUTED, va="center")
    if estimate := agent.estimate:
        left.plot((estimate.low, estimate.high), (line + 0.15,) * 2, "|--", color=colour, linewidth=1, clip_on=False)
        left.plot(estimate.driving_score, line + 0.15, "D", color=colour, markerfacecolor="white", clip_on=False)
    said = f"estimate {estimate.in_short}, not a score" if estimate else "no score"
    left.text(1, line - 0.18 * bool(estimate), said, color=_MUTED, va="center")


def _each_route(report: Report, left: Axes, right: Axes) -> None:
    _dots(left, report, lambda row: row.score)
    left.set(title="Score of each route", xlim=(-2, 102))
    ratios = [row.wall_game for row in report.routes if row.wall_game and row.wall_game > 0]
    right.set(title="Wall ÷ game time of each route", xscale="log")
    right.set_xlim(min([*ratios, 1]) / 1.5, max([*ratios, 1]) * 1.5)
    right.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    right.xaxis.set_major_formatter("{x:g}")
    right.xaxis.set_minor_formatter(NullFormatter())
    right.axvline(1, color="grey", linewidth=0.5)
    _dots(right, report, lambda row: row.wall_game)


def _dots(axes: Axes, report: Report, value: Callable[[RouteRow], float | None]) -> None:
    lines = {name: line for line, name in enumerate(report.agents)}
    rows = [row for row in report.routes if value(row) is not None]
    heights = np.random.default_rng(0).uniform(-0.3, 0.3, len(rows)) + [lines[row.agent] for row in rows]
    colours = [_VERIFIED if row.driver == "verified" else _DOUBTED for row in rows]
    axes.scatter(np.array([value(row) for row in rows]), heights, s=12, c=colours, alpha=0.55, linewidths=0)
