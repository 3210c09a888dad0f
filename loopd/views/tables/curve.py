"""A curve as SVG, for the report, the site and a README.

It is drawn without matplotlib, as each point is a link. It has no background and no style sheet, and its colours can
be read on white and on black. A page may set the colour of its text with `color`.
"""

import textwrap
from collections.abc import Callable, Iterator
from itertools import pairwise
from xml.etree.ElementTree import Element, tostring

from loopd.results.intervals import FEWEST_ROUTES, Interval
from loopd.results.report import Report
from loopd.results.report.curves import Curve, Point
from loopd.text import count
from loopd.views.names import short_names
from loopd.views.tables import one_line, shown

Link = Callable[[str], str]
"""Gives the address that an agent's point leads to."""

_WIDTH, _LEFT, _RIGHT, _TOP, _BOTTOM = 600, 44, 576, 36, 256
_LINE, _CHARACTER = 17, 7  # pixels, for text
_TEXT = "#737d8c"
_COLOURS = ("#3b82e6", "#d9730d", "#1f9d6b", "#c255c9", "#e5484d", "#159bb3", "#998a12", "#8470e8")
_DASHES = ("none", "7 4", "2 4")
_LONGEST_NAME = 36
_CROWDED = 0.02  # if two values are closer than this fraction of the axis, all values are spaced evenly
_UNITS = {"latency": "s", "camera_every": "ticks", "gnss.noise": "m"}


def curve_svg(report: Report, curve: Curve, link: Link | None = None) -> str:
    """`curve` is one of `report.curves`. The result is also a whole SVG file."""
    values = sorted({point.value for line in curve.lines.values() for point in line})
    shares = [(value - values[0]) / (values[-1] - values[0]) for value in values]
    if is_crowded := min(later - earlier for earlier, later in pairwise(shares)) < _CROWDED:
        shares = [place / (len(values) - 1) for place in range(len(values))]
    places = {value: _LEFT + 20 + share * (_RIGHT - _LEFT - 40) for value, share in zip(values, shares, strict=True)}
    title = f"Driving score against {curve.setting}{curve.fixed and f', with {curve.fixed}'}"
    axis = ", ".join(filter(None, [curve.setting, _UNITS.get(curve.setting), "not to scale" * is_crowded]))
    parts = [_text(0, 14, textwrap.shorten(title, 80, placeholder="…"), font_weight=600), *_axes(places, axis)]
    short, x, y = short_names(curve.lines, _LONGEST_NAME), _LEFT, _BOTTOM + 60
    for number, (agent, line) in enumerate(curve.lines.items()):
        # The lines are moved a little apart, so that equal scores do not hide one another.
        shift = (number - (len(curve.lines) - 1) / 2) * min(9, 30 / len(curve.lines))
        width = 44 + _CHARACTER * len(short[agent])
        x, y = (_LEFT, y + _LINE) if x > _LEFT and x + width > _WIDTH else (x, y)
        colour, dashes = _COLOURS[number % len(_COLOURS)], _DASHES[number // len(_COLOURS) % len(_DASHES)]
        drawn = [(places[point.value] + shift, point) for point in line if point.driving_score is not None]
        corners = " ".join(f"{at:.1f},{_level(point.driving_score)}" for at, point in drawn)
        marks = [
            _tag("path", d=f"M{x} {y - 4}h22", stroke_dasharray=dashes),
            _tag("polyline", points=corners, fill="none", stroke_dasharray=dashes, pointer_events="none"),
            *(part for at, point in drawn for part in _mark(report, point, at, link)),
        ]
        parts += [_tag("g", *marks, fill=colour, stroke=colour, stroke_width=2), _text(x + 28, y, short[agent])]
        x += width
    y += 4
    for remark in textwrap.wrap(" ".join(_remarks(report, curve, title)), 98):
        parts.append(_text(0, y := y + _LINE - 2, remark, font_size=11))
    size = {"viewBox": f"0 0 {_WIDTH} {y + 6}", "width": _WIDTH, "height": y + 6}
    look = {"color": _TEXT, "font_family": "system-ui, sans-serif", "font_size": 13, "class": "curve"}
    names = {"xmlns": "http://www.w3.org/2000/svg", "aria_label": one_line(title)}
    return tostring(_tag("svg", *parts, text=None, **(names | size | look)), encoding="unicode")


def _axes(places: dict[float, float], label: str) -> Iterator[Element]:
    for score in range(0, 101, 25):
        yield _tag("path", d=f"M{_LEFT} {_level(score)}H{_RIGHT}", stroke="currentColor", opacity=0.25 if score else 1)
        yield _text(_LEFT - 8, _level(score) + 4, str(score), text_anchor="end")
    free_from = 0.0
    for value, x in places.items():
        yield _tag("path", d=f"M{x:.1f} {_BOTTOM}v5", stroke="currentColor")
        half = _CHARACTER * len(text := f"{value:g}") / 2 + 3
        if x - half >= free_from:
            free_from = x + half
            yield _text(x, _BOTTOM + 19, text, text_anchor="middle")
    yield _text((_LEFT + _RIGHT) / 2, _BOTTOM + 38, label, text_anchor="middle")


def _mark(report: Report, point: Point, x: float, link: Link | None) -> Iterator[Element]:
    said = f"{point.name}: driving score {_with_interval(point.driving_score, point.interval)}"
    if loss := report.conditions[point.name].loss:
        said += f", loss {_with_interval(loss.points, loss.interval)}"
    dot = _tag("circle", _tag("title", text=said), cx=round(x, 1), cy=_level(point.driving_score), r=3.5)
    if point.interval:
        low, high = map(_level, point.interval)
        path = f"M{x - 3:.1f} {low}h6m-3 0V{high}m-3 0h6"
        yield _tag("path", d=path, fill="none", stroke_width=1.2, opacity=0.7, pointer_events="none")
    yield _tag("a", dot, href=link(point.name)) if link else dot


def _with_interval(value: float | None, interval: Interval | None) -> str:
    return shown(value) + (f" ({shown(interval)})" if interval else "")


def _remarks(report: Report, curve: Curve, title: str) -> Iterator[str]:
    """The image may be shared without the report, so it includes the caveats of its figures."""
    points = [point for line in curve.lines.values() for point in line]
    scored = [report.agents[point.name] for point in points if point.driving_score is not None]
    if len(title) > 80:
        yield f"{title}."
    if any(point.interval for point in points):
        yield "The bars are 95% intervals over routes."
    elif scored:
        yield f"With fewer than {FEWEST_ROUTES} routes, there are no intervals."
    if left_out := len(points) - len(scored):
        yield f"Left out because there is no score: {count(left_out, 'point')}."
    if partial := sum(agent.partial for agent in scored):
        yield f"In {count(partial, 'point')}, tasks without a result score 0."
    losses = filter(None, (report.conditions[point.name].loss for point in points))
    if differs := dict.fromkeys(item for loss in losses for item in loss.also_differs):
        yield f"Not aligned with the clean drives: {'; '.join(differs)}."
    stamps = dict.fromkeys(stamp for agent in scored for stamp in agent.other_stamps)
    yield textwrap.shorten(f"Stamps: {'; '.join(['under a condition', *stamps])}.", 280, placeholder="…")


def _level(score: float | None) -> float:
    return round(_BOTTOM - (score or 0) / 100 * (_BOTTOM - _TOP), 1)


def _text(x: float, y: float, text: str, **look: str | int) -> Element:
    return _tag("text", text=text, x=round(x, 1), y=y, fill="currentColor", **look)


def _tag(name: str, *children: Element, text: str | None = None, **attributes: object) -> Element:
    element = Element(name, {key.replace("_", "-"): str(value) for key, value in attributes.items()})
    element.text = text and one_line(text)
    element.extend(children)
    return element
