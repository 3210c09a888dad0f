"""What an agent can use of loopd, and the bundled agents, which are written against the same contract as anyone's."""

from __future__ import annotations

from typing import Any


def note(text: str, path: Any = None, **data: Any) -> None:
    """Show text beside this tick, in the console and the failure browser.

    `path` is a planned path, which is drawn on the camera's image and from above. It is a list, array or tensor of
    points, in metres ahead of the car's centre and to its right. `data` is kept with the note, as JSON.
    """
    from loopd.worker.model.speech import hear_note

    hear_note(text, path, data)
