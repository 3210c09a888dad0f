"""A run's state, attempt by attempt, for the decisions that need several."""

from itertools import count

from loopd.contract.causes import Cause
from loopd.journal import events as ev
from loopd.journal.facts import Depth
from loopd.journal.state import RunState
from loopd.journal.values import PlannedRoute, Task


class History:
    def __init__(self, routes="123456"):
        planned = [PlannedRoute(id=route, town="Town01", length=100) for route in routes]
        plan = {"rules": "bench2drive", "agents": ["a"], "routes": planned, "seeds": [0]}
        self.state = RunState(ev.RunStarted(loopd="0", name="r", config={}, fingerprint={}, **plan), Depth.BRIEF)
        self._ids = count(1)

    def attempt(self, route, cause="completed", *during, slot=0, ticks=100, **ending):
        number = next(self._ids)
        started = ev.AttemptStarted(task=Task("a", route, 0), number=1, folder="")
        for event in (started, *during, ev.AttemptEnded.of(Cause(cause), ticks=ticks, **ending)):
            self.state.apply(event.model_copy(update={"attempt": number, "slot": slot, "utc": number}))
        return self.state.attempts[number]

    def void(self, attempt, by="user"):
        self.state.apply(ev.AttemptVoided(attempt=attempt.id, by=by, reason="the GPU was shared"))
