"""Phrases that the reports share."""

from collections.abc import Iterable


def some(items: Iterable[object], most: int = 5) -> str:
    """A list that stays short: "a, b, c and 7 more"."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest
