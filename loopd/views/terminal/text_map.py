"""The places of infractions on a map that is plain text. Points are complex numbers, x + yi, and y points down."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from loopd.journal.attempt_files import Point, RoutePlan

COLUMNS, ROWS = 72, 13
MARGIN = 15  # metres around the marks
_BRAILLE = 0x2800
_DOTS = ((0x01, 0x08), (0x02, 0x10), (0x04, 0x20), (0x40, 0x80))  # by row and column within a character


def dots_along(line: Sequence[Point], spacing: float) -> Iterator[complex]:
    for start, end in pairwise(complex(*point) for point in line):
        steps = math.ceil(abs(end - start) / spacing)
        yield from (start + (end - start) * step / steps for step in range(steps))


def lane_edges(plan: RoutePlan, centre: complex, reach: float) -> list[list[Point]]:
    """The edges of the driving lanes near a place. Junctions are left out, as real junctions have no lane lines."""
    longest_piece = 50
    near = (lane for lane in plan.lanes if abs(complex(*lane.left[0]) - centre) < reach + longest_piece)
    return [edge for lane in near if lane.kind == "driving" for edge in (lane.left, lane.right)]


def text_map(plan: RoutePlan, marks: Sequence[tuple[str, Point]]) -> list[str]:
    """Lanes, the route, and each mark's label. The last line is the legend."""
    xs, ys = zip(*(place for _, place in marks), strict=True)
    centre = complex(min(xs) + max(xs), min(ys) + max(ys)) / 2
    dot = max((max(xs) - min(xs) + 2 * MARGIN) / (2 * COLUMNS), (max(ys) - min(ys) + 2 * MARGIN) / (4 * ROWS))

    def in_view(points: Iterable[complex]) -> Iterator[tuple[int, int]]:
        """The row and column of each visible point, in braille dots. A character has four rows of two dots."""
        for point in points:
            offset = (point - centre) / dot
            row, column = math.floor(offset.imag) + 2 * ROWS, math.floor(offset.real) + COLUMNS
            if 0 <= row < 4 * ROWS and 0 <= column < 2 * COLUMNS:
                yield row, column

    bits = [[0] * COLUMNS for _ in range(ROWS)]
    for edge in lane_edges(plan, centre, 2 * COLUMNS * dot):
        for row, column in in_view(dots_along(edge, dot / 2)):
            bits[row // 4][column // 2] |= _DOTS[row % 4][column % 2]
    cells = [[chr(_BRAILLE + cell) if cell else " " for cell in row] for row in bits]
    for row, column in in_view(dots_along(plan.points, dot)):
        cells[row // 4][column // 2] = "•"
    for label, place in marks:
        for row, column in in_view([complex(*place)]):
            line, at = cells[row // 4], column // 2
            while at < COLUMNS and (line[at].isdigit() or line[at] in "[]"):  # Put marks at one place side by side.
                at += 1
            line[at : at + len(label) + 2] = f"[{label}]"
    drawn = "\n".join("".join(line).rstrip() for line in cells).strip("\n").split("\n")
    return [*drawn, f"• the route{', ⠒ lanes' if plan.lanes else ''}; {2 * COLUMNS * dot:.0f} m wide, with y down"]
