"""The console under Textual's pilot, and its screen as text."""

import asyncio
import time
from collections import defaultdict
from contextlib import asynccontextmanager
from xml.etree import ElementTree

from rich.cells import set_cell_size
from textual import events
from textual.widgets import Input

from loopd_tui.app import Console
from loopd_tui.feed import Feed

SMALL, LARGE = (80, 24), (160, 50)


class User:
    def __init__(self, pilot):
        self.pilot, self.app, self.press = pilot, pilot.app, pilot.press

    async def paste(self, text):
        """Much quicker than pressing each key."""
        await self.until(lambda: isinstance(self.app.focused, Input))
        self.app.post_message(events.Paste(text))
        await self.until(lambda: self.app.focused.value.endswith(text))

    def screen(self):
        """Read back from Textual's own screenshot, and so without colours."""
        picture, rows = ElementTree.fromstring(self.app.export_screenshot()), defaultdict(str)
        cell_width = float(picture.find(".//{*}clipPath[2]/{*}rect").get("width")) / self.app.size.width
        for text in picture.iterfind(".//{*}text[@clip-path]"):
            row, column = int(text.get("clip-path").rpartition("-")[2][:-1]), round(float(text.get("x")) / cell_width)
            rows[row] = set_cell_size(rows[row], column) + text.text.replace("\N{NO-BREAK SPACE}", " ")
        return "".join(f"{rows[row].rstrip()}\n" for row in range(self.app.size.height))

    async def until(self, condition, timeout=90):
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            assert time.monotonic() < deadline, f"it did not happen, and the screen is:\n{self.screen()}"
            await asyncio.sleep(0.2)
        return value

    async def sees(self, *texts, without=()):
        """Wait for a screen that has all of these texts and none of the others, and return it."""

        def fitting():
            screen = self.screen()
            return all(text in screen for text in texts) and not any(text in screen for text in without) and screen

        return await self.until(fitting)


@asynccontextmanager
async def console(log, size=SMALL, clock=time.time):
    app = Console(Feed(log, clock))
    app.animation_level = "none"
    async with app.run_test(size=size, notifications=True) as pilot:
        yield User(pilot)
