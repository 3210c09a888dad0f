"""A run as metrics for Weights & Biases. Like any view it only reads the log, so its failure cannot harm the run."""

import time
from pathlib import Path
from typing import Any

from loopd.journal.events import AttemptEnded, Event
from loopd.journal.facts import Depth
from loopd.journal.reader import LogReader, is_live
from loopd.journal.state import RunState
from loopd.results.sources.runs import standings
from loopd.results.stamps import counted_stamps
from loopd.results.standing import FIGURES, Partial, Scored, StoppedByRace
from loopd.sampling.estimate import estimate_of

POLL_SECONDS = 1
_SHOWN = {Scored: FIGURES, Partial: (), StoppedByRace: ("stopped",)}


def track(log: Path, tracker: Any) -> None:
    """Send a `wandb.Run` the results so far, and then each new result."""
    reader = LogReader(log)
    state = RunState(reader.header, Depth.BRIEF)
    while True:
        live = is_live(log)
        for event in reader.read():
            state.apply(event)
            if point := metrics(state, event):
                tracker.log(point)
        if not live:
            break
        time.sleep(POLL_SECONDS)
    tracker.summary.update(summary(state))


def metrics(state: RunState, event: Event) -> dict[str, float | str]:
    """The metrics of an event that ends a counted attempt. Call this after the event is applied to `state`."""
    attempt = state.attempts.get(event.attempt or 0)
    if not (isinstance(event, AttemptEnded) and attempt and state.counted(attempt.task) is attempt):
        return {}
    agent, route, seed = attempt.task
    score = attempt.record.scores.score_composed if attempt.record else 0
    point: dict[str, float | str] = {"route": route, "seed": seed, "route_score": score}
    if estimate := estimate_of(state, agent):
        point |= {"estimate": estimate.driving_score, "estimate_routes": estimate.routes}
        point |= {"estimate_low": estimate.low, "estimate_high": estimate.high}
    return {f"{agent}/{name}": value for name, value in point.items()}


def summary(state: RunState) -> dict[str, object]:
    """Only an agent with every result has a `driving_score`."""
    values: dict[str, object] = {"stamps": counted_stamps(state)}
    for name, agent in standings(state).items():
        shown = ["planned", "counted", *_SHOWN[type(agent)], *(["tested_under"] if agent.tested_under else [])]
        values |= {f"{name}/{field}": getattr(agent, field) for field in shown}
    return values
