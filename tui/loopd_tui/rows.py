"""A table with a cursor. It draws only the visible rows, as Textual's own takes seconds to change thousands."""

from collections.abc import Hashable, Mapping, Sequence
from typing import ClassVar, Generic, TypeVar

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size, Spacing
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

Key = TypeVar("Key", bound=Hashable)

WIDEST_COLUMN = 32
"""A long name must not push the other columns off the screen. The last column takes what is left."""
GAP = "  "


class Rows(ScrollView, Generic[Key], can_focus=True):
    """The cursor stays on its key while the rows change."""

    COMPONENT_CLASSES: ClassVar = {"rows--heading", "rows--cursor"}
    BINDINGS: ClassVar = [
        Binding("enter", "choose", show=False),
        Binding("up", "move(-1)", show=False),
        Binding("down", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "page(-1e9)", show=False),
        Binding("end", "page(1e9)", show=False),
    ]

    class Moved(Message):
        """The user has moved the cursor."""

    class Chosen(Message):
        """The user has pressed enter on a row, or clicked it twice."""

    def __init__(self, title: str, headings: Sequence[str], id: str, classes: str = "") -> None:
        super().__init__(id=id, classes=f"panel {classes}")
        self.border_title = title
        self._headings: Sequence[Text] = [Text(heading) for heading in headings]
        self._keys: list[Key] = []
        self._rows: list[Sequence[Text]] = []
        self._widths = [len(heading) for heading in headings[:-1]]
        self._cursor = 0

    @property
    def chosen(self) -> Key | None:
        return self._keys[self._cursor] if self._keys else None

    def show(self, rows: Mapping[Key, Sequence[Text]]) -> None:
        chosen, self._keys, self._rows = self.chosen, list(rows), list(rows.values())
        nearest = min(self._cursor, max(len(rows) - 1, 0))
        cursor = next((index for index, key in enumerate(rows) if key == chosen), nearest)
        # Columns only ever widen, so that they do not jump about as the rows change.
        for index, width in enumerate(self._widths):
            self._widths[index] = min(max([width, *(row[index].cell_len for row in self._rows)]), WIDEST_COLUMN)
        self.virtual_size = Size(sum(self._widths) + len(GAP) * len(self._widths), len(rows) + 1)
        if cursor != self._cursor:
            self._cursor = cursor
            self.call_after_refresh(self._keep_cursor_in_view)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        (left, top), width = self.scroll_offset, self.scrollable_content_region.width
        if y == 0:
            cells, style = self._headings, self.get_component_rich_style("rows--heading")
        elif (index := top + y - 1) < len(self._rows):
            cursor = self.get_component_rich_style("rows--cursor") if index == self._cursor else Style()
            cells, style = self._rows[index], self.rich_style + cursor
        else:
            return Strip.blank(width, self.rich_style)
        line = Text(GAP).join([*map(_padded, cells, self._widths), cells[-1]])
        line = _padded(Text.assemble(" ", line), left + width)
        return Strip(line.render(self.app.console)).crop(left).apply_style(style)

    def action_move(self, rows: int) -> None:
        self._cursor = max(min(self._cursor + rows, len(self._rows) - 1), 0)
        self._keep_cursor_in_view()
        self.refresh()
        self.post_message(self.Moved())

    def action_page(self, pages: float) -> None:
        self.action_move(round(pages * (self.size.height - 1)))

    def action_choose(self) -> None:
        if self._keys:
            self.post_message(self.Chosen())

    def on_click(self, event: events.Click) -> None:
        if (place := event.get_content_offset(self)) and place.y > 0:
            self.action_move(self.scroll_offset.y + place.y - 1 - self._cursor)
            if event.chain > 1:
                self.action_choose()

    def _keep_cursor_in_view(self) -> None:
        row = Region(self.scroll_offset.x, self._cursor + 1, 1, 1)
        self.scroll_to_region(row, spacing=Spacing(top=1), animate=False, immediate=True)


def _padded(cell: Text, width: int) -> Text:
    fitted = cell.copy()
    fitted.truncate(width, overflow="ellipsis", pad=True)
    return fitted
