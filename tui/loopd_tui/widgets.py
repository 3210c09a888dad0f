"""Small parts that several panes use. They take rich text, never strings, so nothing is read as markup."""

from collections.abc import Hashable, Mapping, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual.binding import Binding
from textual.coordinate import Coordinate
from textual.widgets import DataTable, Input, Static

Key = TypeVar("Key", bound=Hashable)

WIDEST_CELL = 32


class Panel(Static):
    def __init__(self, title: str, id: str) -> None:
        super().__init__(id=id, classes="panel", markup=False)
        self.border_title = title

    def show(self, content: RenderableType | None, otherwise: str = "") -> None:
        """With nothing to show and nothing to say about that, the panel hides."""
        self.display = bool(content or otherwise)
        self.update(content or Text(otherwise, "dim"))


class Rows(DataTable[Text], Generic[Key]):
    """A table that keeps its cursor and its scroll position while its rows change."""

    def __init__(self, title: str, headings: Sequence[str], id: str) -> None:
        super().__init__(id=id, classes="panel", cursor_type="row", cursor_foreground_priority="renderable")
        self.border_title = title
        self._headings = headings
        self._shown: Mapping[Key, Sequence[Text]] = {}

    @property
    def chosen(self) -> Key | None:
        keys = list(self._shown)
        return keys[min(self.cursor_row, len(keys) - 1)] if keys else None

    def show(self, rows: Mapping[Key, Sequence[Text]]) -> None:
        if not self.columns:
            self.add_columns(*self._headings)
        chosen, before, self._shown = self.chosen, list(self._shown.values()), rows
        if len(rows) < len(before):
            self.clear()
            before = []
        for number, (old, new) in enumerate(zip(before, rows.values(), strict=False)):
            pairs = zip(_fitted(old), _fitted(new), strict=True) if old is not new else ()
            for column, (was, cell) in enumerate(pairs):
                if (was, was.style) != (cell, cell.style):
                    self.update_cell_at(Coordinate(number, column), cell, update_width=len(cell) > len(was))
        self.add_rows(map(_fitted, list(rows.values())[len(before) :]))
        if self.has_class("snug"):  # `height: auto` misses rows that come before the first layout.
            self.styles.height = len(rows) + self.header_height + self.gutter.height
        if chosen is not None and chosen in rows and chosen != self.chosen:
            self.move_cursor(row=list(rows).index(chosen))


def _fitted(cells: Sequence[Text]) -> list[Text]:
    """A long name must not push the other columns off the screen."""
    return [*(cell if len(cell) <= WIDEST_CELL else cell[: WIDEST_CELL - 1] + "…" for cell in cells[:-1]), cells[-1]]


class Filter(Input):
    BINDINGS: ClassVar = [Binding("escape,enter,down", "app.focus_next", "Back to the list", key_display="esc")]

    def __init__(self, hint: str) -> None:
        super().__init__(placeholder=f"/ filter: {hint}", compact=True, max_length=200)

    def keeps(self, cells: Sequence[Text]) -> bool:
        """Whether each word typed is somewhere in the row."""
        row = " ".join(cell.plain for cell in cells).casefold()
        return all(word in row for word in self.value.casefold().split())
