"""Finds a route's first junction. Bench2Drive's Traffic_Signs ability asks whether the car got past it."""

from __future__ import annotations

from typing import Any, Sequence

_TRIGGER_VOLUME = 8  # waypoints that Bench2Drive adds, so that the car has left the sign or the light behind


def completion_past_junction(waypoints: Sequence[Any]) -> float | None:
    """The percentage of a route's waypoints, 1 m apart, up to just past its first junction. None if it has none."""
    first = next((number for number, waypoint in enumerate(waypoints, 1) if waypoint.is_junction), None)
    return None if first is None else 100 * (first + _TRIGGER_VOLUME) / len(waypoints)
