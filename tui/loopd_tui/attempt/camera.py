"""The picture that the agent sees. The route child writes it only while `watch` is being touched."""

from pathlib import Path

from PIL import Image, ImageOps
from rich.color import Color
from rich.style import Style
from rich.text import Text
from textual.widgets import Static

from loopd.journal.state import Attempt
from loopd.views.words import plain
from loopd_tui.feed import Feed


class Camera(Static):
    BORDER_TITLE = "Camera"

    _drawn: object = None

    def show(self, feed: Feed, attempt: Attempt) -> None:
        folder, driving = feed.followed.folder(attempt), feed.replay is None and attempt.ended is None
        file = folder / "thumbnail.ppm"
        try:
            if driving and folder.is_dir():
                (folder / "watch").touch()
            wanted = (folder, driving, self.size, file.exists() and file.stat().st_mtime_ns)
            if wanted != self._drawn:
                self._drawn = wanted
                self._draw(file, driving)
        except (OSError, ValueError) as error:
            self._drawn = None
            self.update(plain(f"No picture: {error}", "dim"), layout=False)

    def _draw(self, file: Path, driving: bool) -> None:
        self.border_subtitle = "the last picture taken" if file.exists() and not driving else ""
        if file.exists():
            with Image.open(file, formats=["PPM"]) as picture:
                self.update(_half_blocks(picture, *self.size), layout=False)
        else:
            absent = "No picture yet." if driving else "Pictures are taken only while a console watches."
            self.update(Text(absent, "dim"), layout=False)


def _half_blocks(picture: Image.Image, columns: int, rows: int) -> Text:
    """A character holds two pixels: the upper as its foreground, and the lower as its background."""
    fitted = ImageOps.contain(picture.convert("RGB"), (max(columns, 1), max(2 * rows, 2)))
    data, width = fitted.tobytes(), fitted.width
    pixels = [Color.from_rgb(*data[at : at + 3]) for at in range(0, len(data), 3)]
    lines = []
    for start in range(0, len(pixels) - width, 2 * width):
        pairs = ((pixels[at], pixels[at + width]) for at in range(start, start + width))
        lines.append(Text.assemble(*(("▀", Style.from_color(upper, lower)) for upper, lower in pairs)))
    return Text("\n", no_wrap=True).join(lines)
