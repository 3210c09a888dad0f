"""How a route ends."""

from __future__ import annotations


class Ending(BaseException):
    """Ends the route with a word of the result's table. It passes through an in-process agent's handlers."""

    def __init__(self, word: str, detail: str = "") -> None:
        super().__init__(detail)
        self.word, self.detail = word, detail
