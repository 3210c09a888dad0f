"""The image that the agent sees. The route process writes it only while a console keeps touching the file `watch`."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps
from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip
from textual.widgets import Static

from loopd.journal.state import Attempt
from loopd.views.terminal.words import plain
from loopd_tui.feed import Feed
from loopd_tui.theme import PLANNED


class Camera(Static):
    BORDER_TITLE = "Camera"

    _drawn: object = None
    _picture: Sequence[Strip] = ()

    def show(self, feed: Feed, attempt: Attempt, path: Sequence[tuple[float, float]] = ()) -> None:
        """`path` is the agent's planned path, as fractions of the image's size. It is drawn only on a live image."""
        folder, driving = feed.followed.folder(attempt), feed.replay is None and attempt.ended is None
        file = folder / "thumbnail.ppm"
        try:
            if driving and folder.is_dir():
                (folder / "watch").touch()
            wanted = (folder, driving, self.size, file.exists() and file.stat().st_mtime_ns)
            if wanted != self._drawn:
                self._drawn = wanted
                self._draw(file, driving, path if driving else [])
        except (OSError, ValueError) as error:
            self._drawn = None
            self._say(f"No image: {error}")

    def render_line(self, y: int) -> Strip:
        """Draws strips directly: text with two thousand styles would take Textual longer than the rest of the tab."""
        if not self._picture:
            return super().render_line(y)
        row = y - (self.size.height - len(self._picture)) // 2
        line = self._picture[row] if 0 <= row < len(self._picture) else Strip.blank(0)
        margin = Strip.blank(max(self.size.width - line.cell_length, 0) // 2, self.rich_style)
        return Strip.join([margin, line]).adjust_cell_length(self.size.width, self.rich_style)

    def _draw(self, file: Path, driving: bool, path: Sequence[tuple[float, float]]) -> None:
        self.border_subtitle = "the last image taken" if file.exists() and not driving else ""
        if file.exists():
            with Image.open(file, formats=["PPM"]) as picture:
                if path:
                    ImageDraw.Draw(picture).line([(u * picture.width, v * picture.height) for u, v in path], PLANNED, 3)
                self._picture = _half_blocks(picture, *self.size)
            self.refresh()
        else:
            self._say("No image yet." if driving else "Images are taken only while a console watches.")

    def _say(self, text: str) -> None:
        self._picture = []
        self.update(plain(text, "dim"), layout=False)


def _half_blocks(picture: Image.Image, columns: int, rows: int) -> list[Strip]:
    """A character holds two pixels: the upper as its foreground, and the lower as its background."""
    fitted = ImageOps.contain(picture.convert("RGB"), (max(columns, 1), max(2 * rows, 2)))
    data, width = fitted.tobytes(), fitted.width
    pixels = [data[at : at + 3] for at in range(0, len(data), 3)]
    starts = range(0, len(pixels) - width, 2 * width)
    return [Strip(_cell(pixels[at], pixels[at + width]) for at in range(start, start + width)) for start in starts]


@lru_cache(2**14)
def _cell(upper: bytes, lower: bytes) -> Segment:
    return Segment("▀", Style.from_color(Color.from_rgb(*upper), Color.from_rgb(*lower)))
