"""How a route ends."""

from __future__ import annotations

from loopd.contract.causes import Cause


class Ending(BaseException):
    """Ends the route with a word of the result's table. It passes through an in-process agent's handlers."""

    def __init__(self, word: Cause, detail: str = "") -> None:
        super().__init__(detail)
        self.word, self.detail = word, detail
