"""Small parts that several panes use. They take rich text, never strings, so nothing is read as markup."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from rich.console import RenderableType
from rich.text import Text
from textual.binding import Binding
from textual.widgets import Input, Static

from loopd_tui.rows import Key


class Panel(Static):
    def __init__(self, title: str, id: str) -> None:
        super().__init__(id=id, classes="panel", markup=False)
        self.border_title = title

    def show(self, content: RenderableType | None, otherwise: str = "") -> None:
        """The panel hides if it has neither content nor a placeholder text."""
        self.display = bool(content or otherwise)
        self.update(content or Text(otherwise, "dim"))


class Filter(Input):
    BINDINGS: ClassVar = [Binding("escape,enter,down", "app.focus_next", "Back to the list", key_display="esc")]

    def __init__(self, hint: str) -> None:
        super().__init__(placeholder=f"/ filter: {hint}", compact=True, max_length=200)

    def kept(self, rows: Mapping[Key, Sequence[Text]]) -> Mapping[Key, Sequence[Text]]:
        """The rows that contain every word that was typed."""
        words = self.value.casefold().split()
        texts = {key: " ".join(cell.plain for cell in cells).casefold() for key, cells in rows.items()}
        return {key: rows[key] for key, text in texts.items() if all(word in text for word in words)}
