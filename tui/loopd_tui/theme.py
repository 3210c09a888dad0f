"""The console's colours. The shared views name only the terminal's own, which are mapped here to match."""

from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme

BACKGROUND, GREY, FOREGROUND = "#11151c", "#8b93a1", "#d9dee7"
RED, GREEN, YELLOW, BLUE, MAGENTA, CYAN = "#f2616b", "#6ccf8e", "#e9bd5b", "#6aa5f8", "#c893f2", "#56c7da"
PLANNED = "#ff6fd0"

THEME = Theme(
    name="loopd",
    primary=BLUE,
    secondary=CYAN,
    accent=CYAN,
    success=GREEN,
    warning=YELLOW,
    error=RED,
    foreground=FOREGROUND,
    background=BACKGROUND,
    surface=BACKGROUND,
    panel="#1f2734",
)


def rgb(colour: str) -> tuple[int, int, int]:
    return Color.parse(colour).rgb


TERMINAL = TerminalTheme(
    rgb(BACKGROUND),
    rgb(FOREGROUND),
    [rgb(colour) for colour in (BACKGROUND, RED, GREEN, YELLOW, BLUE, MAGENTA, CYAN, FOREGROUND)],
)
