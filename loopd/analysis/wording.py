"""Phrases that the reports share."""

from collections.abc import Iterable


def some(items: Iterable[object], most: int = 5) -> str:
    """A list that stays short: "a, b, c and 7 more"."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def some_tasks(tasks: Iterable[tuple[str, int]], seeds: int, most: int = 5) -> str:
    """Routes, each with its seed if the set has several."""
    return some((route if seeds == 1 else f"{route} (seed {seed})" for route, seed in tasks), most)
