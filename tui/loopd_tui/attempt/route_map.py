"""The route from above, with lanes, cars and infractions. CARLA's y points down, and yaw turns clockwise."""

import cmath
import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

from rich.text import Text
from textual_plotext import PlotextPlot

from loopd.contract.lines import Neighbour, Tick
from loopd.journal.state import Attempt
from loopd.views.terminal.text_map import dots_along, lane_edges
from loopd.views.terminal.words import plain
from loopd_tui.feed import Feed
from loopd_tui.theme import BACKGROUND, BLUE, GREEN, GREY, PLANNED, RED, YELLOW, rgb

CLOSE_METRES = 50
METRES_PER_ROW = 4
"""The height of the view around the car, and the scale that is used instead on a small screen."""

LANE, PROP = "#4a5262", "#d08770"
_ARROWS = "→↘↓↙←↖↑↗"


class RouteMap(PlotextPlot):
    """Points are complex numbers, x + yi."""

    _whole_route = False
    _drawn: object = None

    def toggle_zoom(self) -> None:
        self._whole_route = not self._whole_route

    def show(self, feed: Feed, attempt: Attempt, ticks: list[Tick], planned: Sequence[complex] = ()) -> None:
        places = feed.places(attempt)
        folder, town = feed.followed.folder(attempt), feed.state.routes[attempt.task.route].town
        plan = [complex(*point) for point in places.plan.points]
        ticks = [tick for tick in ticks if math.isfinite(tick.x + tick.y + tick.yaw)]
        wanted = (folder, len(plan), ticks[-1:], planned, places.infractions, self._whole_route, self.size)
        if wanted == self._drawn:
            return
        self._drawn = wanted
        trail = [complex(tick.x, tick.y) for tick in ticks]
        centre, reach = self._view(plan, trail)
        self._frame(centre, reach)
        around = next((tick.around for tick in reversed(ticks) if tick.around), None)
        near = around.neighbours if around else []
        others = [point for actor in near if actor.kind != "prop" for point in _footprint(actor)]
        props = [point for actor in near if actor.kind == "prop" for point in _footprint(actor)]
        edges = lane_edges(places.plan, centre, abs(reach))
        lanes = [dot for edge in edges for dot in dots_along(edge, reach.real / max(self.size.width, 1))]
        in_view = [point for point in planned if _is_within(point - centre, reach)]
        layers = (
            (lanes, "braille", LANE),
            (_line(plan, centre, reach), "braille", BLUE),
            (trail, "braille", GREY),
            (list(dots_along([(point.real, point.imag) for point in in_view], 0.5)), "braille", PLANNED),
            (props, "▪", PROP),
            (others, "braille", YELLOW),
        )
        for points, marker, colour in (*layers, (plan[-1:], "◎", BLUE)):
            self._scatter((point for point in points if _is_within(point - centre, reach)), marker, colour)
        if ticks:
            arrow = _ARROWS[round(ticks[-1].yaw / 45) % len(_ARROWS)]
            self.plt.text(arrow, ticks[-1].x, -ticks[-1].y, color=rgb(BACKGROUND), background=rgb(GREEN), style="bold")
        for number, incident in enumerate(places.infractions, start=1):
            if (at := incident.at) and _is_within(complex(at.x, at.y) - centre, reach):
                self.plt.text(str(number), at.x, -at.y, color=rgb(BACKGROUND), background=rgb(RED), style="bold")
        light = f", {around.light} light" if around and around.light else ""
        self.border_title = plain(f"Route {attempt.task.route} in {town}{light}")
        legend = Text.assemble(("route", BLUE), " ", ("driven", GREY), " ", ("others", YELLOW))
        if planned:
            legend.append(" planned", PLANNED)
        if props:
            legend.append(" ▪props", PROP)
        self.border_subtitle = legend.append(f" · {2 * reach.real:.0f} m wide")
        self.refresh()

    def _view(self, plan: list[complex], trail: list[complex]) -> tuple[complex, complex]:
        """The centre, and how far the view reaches from it. Both axes have the same scale."""
        columns, rows = max(self.size.width, 1), max(self.size.height, 1)
        aspect = columns / (2 * rows)
        if trail and not self._whole_route:
            row = min(CLOSE_METRES / rows, METRES_PER_ROW)
            # The car belongs in the middle of a character, and not between two.
            aside = complex((columns + 1) % 2 / 4, (rows + 1) % 2 / 2) * row
            return trail[-1] + aside, complex(aspect, 1) * rows * row / 2
        xs, ys = zip(*((point.real, point.imag) for point in [*plan, *trail] or [0j]), strict=True)
        height = 1.15 * max((max(xs) - min(xs)) / aspect, max(ys) - min(ys), CLOSE_METRES)
        return complex(min(xs) + max(xs), min(ys) + max(ys)) / 2, complex(aspect, 1) * height / 2

    def _frame(self, centre: complex, reach: complex) -> None:
        self.plt.clear_data()
        self.plt.frame(False)
        self.plt.xticks([])
        self.plt.yticks([])
        self.plt.xlim(centre.real - reach.real, centre.real + reach.real)
        self.plt.ylim(-centre.imag - reach.imag, -centre.imag + reach.imag)

    def _scatter(self, points: Iterable[complex], marker: str, colour: str) -> None:
        if shown := list(points):
            xs, ys = [point.real for point in shown], [-point.imag for point in shown]
            self.plt.scatter(xs, ys, marker=marker, color=rgb(colour))


def _is_within(offset: complex, reach: complex) -> bool:
    return abs(offset.real) <= reach.real and abs(offset.imag) <= reach.imag


def _line(points: list[complex], centre: complex, reach: complex) -> list[complex]:
    """The part in view, with a dot between each two points, as the plan's points are a metre apart."""
    in_view = (pair for pair in pairwise(points) if _is_within(pair[0] - centre, reach))
    return [dot for start, end in in_view for dot in (start, (start + end) / 2)]


def _footprint(car: Neighbour) -> list[complex]:
    steps = [step / 4 for step in range(-4, 5)]
    heading = cmath.rect(1, math.radians(car.yaw))
    body = (complex(along * car.half_length, across * car.half_width) for along in steps for across in steps[::2])
    return [complex(car.x, car.y) + heading * point for point in body]
