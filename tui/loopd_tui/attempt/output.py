"""The end of what one of an attempt's processes has printed."""

from collections.abc import Mapping
from pathlib import Path

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from loopd.journal.values import Role
from loopd.views.terminal.output import tail


class Output(VerticalScroll):
    _turn = 0
    _shown: list[str] | None = None

    def compose(self) -> ComposeResult:
        yield Static(markup=False)

    def next_role(self) -> None:
        self._turn += 1

    def show(self, run_folder: Path, outputs: Mapping[Role, str]) -> None:
        roles = sorted(outputs) or ["child"]
        role = roles[self._turn % len(roles)]
        self.border_title = f"Output of the {role}"
        self.border_subtitle = "o next process" if len(roles) > 1 else ""
        lines = (tail(run_folder, outputs[role]) if outputs else []) or ["(nothing printed)"]
        if lines != self._shown:
            self._shown = lines
            following = self.is_vertical_scroll_end
            self.query_one(Static).update(Text("\n".join(lines)))
            if following:
                self.scroll_end(animate=False)
