"""Every screen, as text, from a scripted log and a clock that stands still. UPDATE_SNAPSHOTS=1 writes them anew."""

import os
import re
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from PIL import Image

from tests.support.console import LARGE, SMALL, console
from tests.support.scripted import fallback, healthy, missed_rendezvous

SNAPSHOTS = Path(__file__).with_name("snapshots")
_NO_SCROLLBAR = str.maketrans(dict.fromkeys("▁▂▃▄▅▆▇", " "))

# A script, whether a daemon holds its log, and the keys that lead from each screen to the next.
TOURS = {
    "healthy": (
        healthy,
        True,
        {
            "overview": "",
            "attempt": "2",
            "tasks": "3",
            "void": "v",
            "ports": "escape 5",
            "stop": "s",
            "help": "escape ?",
        },
    ),
    "fallback": (fallback, True, {"alert": "", "attempt": "g a z", "lost": "1"}),
    "missed": (missed_rendezvous, False, {"timeline": "4", "replay": "1 {"}),
}


@pytest.fixture(autouse=True)
def time_zone(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


def picture(user):
    """Without what other tests pin, or Textual may draw otherwise: the ETA's figures, and scrollbars."""
    screen = re.sub(r"ETA \S+ \w+", "ETA …", user.screen().translate(_NO_SCROLLBAR))
    return "".join(f"{line.rstrip()}\n" for line in screen.splitlines())


async def final_picture(user):
    """A paint can resize a panel, which is then painted again. A picture from between the two would seldom be met."""
    pictures = []
    while len(pictures) < 3 or len(set(pictures[-3:])) > 1:
        user.app.main.keep_up(at_once=True)
        await user.pilot.pause(0.5)
        pictures.append(picture(user))
    return pictures[-1]


@pytest.mark.parametrize("size", [SMALL, LARGE], ids="{0[0]}x{0[1]}".format)
@pytest.mark.parametrize("tour", TOURS)
async def test_the_screens_look_as_they_did(tmp_path, tour, size):
    write, live, screens = TOURS[tour]
    script = write(tmp_path / "run1.log")
    Image.new("RGB", (160, 80), "grey").save(script.folder(3) / "thumbnail.ppm")
    with ExitStack() as daemon:
        if live:
            daemon.enter_context(script.held())
        async with console(script.log, size, lambda: script.now) as user:
            for name, keys in screens.items():
                await user.press(*keys.split())
                if name == "lost":
                    daemon.close()
                snapshot = SNAPSHOTS / f"{tour}-{name}-{size[0]}x{size[1]}.txt"
                if os.environ.get("UPDATE_SNAPSHOTS"):
                    snapshot.write_text(await final_picture(user), encoding="utf-8")
                expected = snapshot.read_text(encoding="utf-8")
                with suppress(AssertionError):  # The next line shows the difference.
                    await user.until(lambda: picture(user) == expected, timeout=30)  # noqa: B023
                assert picture(user) == expected
