"""How `status`, the timeline and the report's time table show each wait."""

from typing import Literal, NamedTuple

from loopd.contract.words import Wait


class Shown(NamedTuple):
    phase: str
    """What `status` says that the slot is doing."""
    place: Literal["before", "after", None] = None
    """For a wait of the route process, whether it comes before or after the drive."""
    spent_on: str | None = None
    """The wait's row in the time table. Without one, it counts as driving or as "other"."""


WAITS: dict[str, Shown] = {
    Wait.QUEUE: Shown("queued"),
    Wait.TURN: Shown("waiting to launch", spent_on="starting the simulator"),
    Wait.GPU: Shown("waiting for the GPU", spent_on="waiting for measured drives"),
    Wait.PULL: Shown("pulling image", spent_on="starting the simulator"),
    Wait.LAUNCH: Shown("launching", spent_on="starting the simulator"),
    Wait.START_UP: Shown("starting", "before"),
    Wait.IMPORT: Shown("starting", "before"),
    Wait.WORLD_LOAD: Shown("loading town", "before", "loading towns"),
    Wait.SET_UP: Shown("setting up", "before"),
    Wait.LAY_OUT: Shown("building route", "before", "building routes and sensors"),
    Wait.CONNECT: Shown("connecting", spent_on="waiting for the model"),
    Wait.REDIAL: Shown("connecting"),
    Wait.ROUTE: Shown("idle"),
    Wait.LOAD: Shown("loading model", "before", "waiting for the model"),
    Wait.CONSTRUCTOR: Shown("loading model", "before"),
    Wait.SENSORS: Shown("adding sensors", "before", "building routes and sensors"),
    Wait.WARM_UP: Shown("warming up", "before"),
    Wait.TICK: Shown("slow model"),
    Wait.SIMULATOR: Shown("slow simulator"),
    Wait.DESTROY: Shown("finishing", "after"),
    Wait.CLEAN_UP: Shown("finishing", "after"),
    Wait.OUTAGE: Shown("waiting to retry"),
    Wait.MEMORY: Shown("waiting for memory"),
    Wait.DISK: Shown("waiting for the disk"),
    Wait.REPLAY: Shown("replaying"),
}


def shown_as(wait: str) -> Shown:
    """A later version's log may name a wait that this one lacks."""
    return WAITS.get(wait) or Shown(wait.replace("_", " "))


TIMED = frozenset(what for what, shown in WAITS.items() if shown.spent_on)
