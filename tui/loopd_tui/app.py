"""The application: its looks, its help and its command palette."""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.screen import Screen

from loopd_tui.feed import Feed
from loopd_tui.help import Help
from loopd_tui.main_screen import MainScreen
from loopd_tui.theme import TERMINAL, THEME


class Console(App[None]):
    TITLE = "loopd"
    CSS_PATH = "console.tcss"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (40, "-tall")]
    BINDINGS: ClassVar = [
        Binding("question_mark", "help", "Help", tooltip="The keys, and what the words mean"),
        Binding("q", "quit", "Quit", tooltip="Close the console. The run continues"),
    ]

    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self.main = MainScreen(feed)
        self.register_theme(THEME)
        self.theme, self.ansi_theme_dark = THEME.name, TERMINAL

    def get_default_screen(self) -> MainScreen:
        return self.main

    def get_system_commands(self, screen: Screen[Any]) -> Iterator[SystemCommand]:
        """The command palette lists every action that a key can currently trigger."""
        actions = {active.binding.action: active for active in screen.active_bindings.values()}
        for node, binding, _, _ in actions.values():
            if binding.tooltip and binding.action != "command_palette":
                run = partial(self.run_action, binding.action, node)
                yield SystemCommand(binding.description, binding.tooltip, run)

    def action_help(self) -> None:
        self.push_screen(Help())
