"""A town's lanes from above, with routes on them, as a PNG."""

import io
from collections.abc import Sequence

from matplotlib import colormaps
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from loopd.formats.routes import Route
from loopd.results.intervals import grouped
from loopd.text import count

_MARKERS = "osD^v"


def route_map(lanes: Sequence[Sequence[tuple[float, float]]], routes: Sequence[Route]) -> bytes:
    """A mark shows each scenario's trigger point, or the start of a route that has none."""
    figure = Figure(figsize=(13, 9), layout="constrained")
    axes = figure.subplots()
    axes.add_collection(LineCollection(lanes, colors="#d5d9e0", linewidths=4))
    paths = [[point[:2] for point in route.keypoints] for route in routes]
    axes.add_collection(LineCollection(paths, colors="#2563a8", linewidths=1.5, alpha=max(0.3, len(routes) ** -0.4)))
    marks = [(scenario.type, scenario.trigger) for route in routes for scenario in route.scenarios if scenario.trigger]
    by_type = grouped(marks or [("start", path[0]) for path in paths])
    for number, (kind, points) in enumerate(sorted(by_type.items())):
        colour, marker = colormaps["tab10"](number % 10), _MARKERS[number // 10 % len(_MARKERS)]
        axes.plot(*zip(*points, strict=True), marker, color=colour, label=f"{kind} ({len(points)})")
    axes.set(title=f"{count(len(routes), 'route')} on {routes[0].town}", aspect="equal")
    axes.invert_yaxis()  # CARLA's y points south.
    figure.legend(loc="outside right upper", fontsize="small", frameon=False)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()
