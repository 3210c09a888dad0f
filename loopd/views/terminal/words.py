"""How words and figures are drawn. Each word has a mark of its own, so that nothing depends on colour."""

import shutil
import sys
from datetime import datetime

from rich.console import Console
from rich.text import Text

from loopd.text import duration, printable

LOOKS = {
    "scored": ("✓", "green"),
    "agent_fault": ("A", "yellow"),
    "infra_fault": ("✗", "red"),
    "void": ("∅", "magenta"),
    "interrupted": ("–", "dim"),
    "verified": ("✓", "green"),
    "foreign": ("!", "bold red"),
    "suspect": ("!", "bold yellow"),
    "unverified": ("?", "yellow"),
    "running": ("▸", "cyan"),
    "finished": ("✓", "green"),
    "stopped": ("■", "yellow"),
    "halted": ("!", "bold red"),
    "lost": ("!", "bold red"),
    "queued": ("·", "dim"),
    "set aside": ("✗", "red"),
    "skipped": ("–", "yellow"),
}


def console() -> Console:
    """As wide as the terminal. In a pipe nothing is wrapped, except that tables still fit `COLUMNS` if it is set."""
    return Console(width=shutil.get_terminal_size((1_000_000, 0)).columns, soft_wrap=not sys.stdout.isatty())


def plain(text: object, style: str = "") -> Text:
    """Text on one line. Markup and escape codes in it are shown literally."""
    return Text(" ".join(printable(str(text)).split()), style)


def word(name: str) -> Text:
    mark, style = LOOKS[name]
    return Text(f"{mark} {name}", style)


def figure(value: float | None, pattern: str = "{:.1f}") -> Text:
    return Text("–", "dim") if value is None else Text(pattern.format(value))


def time_of_day(utc: float) -> str:
    return f"{datetime.fromtimestamp(utc):%H:%M:%S}"


def countdown(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


def time_range(low: float, high: float) -> str:
    """In one unit, such as 40–70 s, 3–28 min or 1.5–3.0 h."""
    most, unit = duration(max(round(high), 1)).split()
    least = f"{max(low / 3600, 0.1):.1f}" if unit == "h" else f"{max(low / (60 if unit == 'min' else 1), 1):.0f}"
    return f"{most} {unit}" if least == most else f"{least}–{most} {unit}"


def bar(fraction: float, width: int, style: str = "cyan") -> Text:
    filled = round(min(max(fraction, 0), 1) * width)
    return Text.assemble(("━" * filled, style), ("┄" * (width - filled), "dim"))
