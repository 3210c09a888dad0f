"""How a route ends."""

from __future__ import annotations

from loopd.contract.causes import Cause


class RouteEnded(BaseException):
    """Ends the route. It is a BaseException so that an in-process agent's `except Exception` does not catch it."""

    def __init__(self, cause: Cause, detail: str = "") -> None:
        super().__init__(detail)
        self.cause, self.detail = cause, detail
