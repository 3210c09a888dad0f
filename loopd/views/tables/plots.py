"""The page's plots, as SVG. Each has a line for each agent."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from loopd.results.intervals import Interval, grouped
from loopd.results.report import Report
from loopd.results.report.rows import RouteRow
from loopd.text import some
from loopd.views.tables import one_line

_VERIFIED, _DOUBTED = "#2563a8", "#c2710c"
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
    """Keyed by their alternative text."""
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
        return {
            "Driving score and success rate, with their intervals": _svg(report, _headline),
            "Each route's score and its wall ÷ game time": _svg(report, _each_route),
        }


def _svg(report: Report, draw: Callable[[Report, Axes, Axes], None]) -> bytes:
    figure = Figure(figsize=(11, 1.1 + 0.5 * len(report.agents)), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)
    left.set_yticks(range(len(report.agents)), [one_line(name)[-40:] for name in report.agents])
    left.set_ylim(len(report.agents) - 0.5, -0.5)
    draw(report, left, right)
    if stamps := grouped((stamp, name) for name, agent in report.agents.items() for stamp in agent.stamps):
        said = "; ".join(f"{stamp} ({some(names, 3)})" for stamp, names in stamps.items())
        figure.supxlabel(textwrap.shorten(one_line(f"Stamps: {said}"), 170), color=_DOUBTED, size=9)
    image = io.BytesIO()
    figure.savefig(image, format="svg", metadata={"Date": None, "Creator": None})
    return image.getvalue()


def _headline(report: Report, left: Axes, right: Axes) -> None:
    agents = report.agents.values()
    colours = [_VERIFIED if agent.trust.drivers["verified"] == agent.counted else _DOUBTED for agent in agents]
    _bars(left, [(agent.driving_score, agent.intervals.driving_score_over_routes) for agent in agents], colours)
    _bars(right, [(agent.success_rate, agent.intervals.success_rate_over_routes) for agent in agents], colours)
    left.set_title("Driving score")
    right.set_title("Success rate, %")


def _bars(axes: Axes, figures: Sequence[tuple[float | None, Interval | None]], colours: list[str]) -> None:
    axes.barh(range(len(figures)), [value or 0 for value, _ in figures], height=0.55, color=colours, alpha=0.75)
    for line, (_, interval) in enumerate(figures):
        if interval:
            axes.plot(interval, (line, line), "|-", color="black", linewidth=1, clip_on=False)
    axes.set_xlim(0, 100)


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
