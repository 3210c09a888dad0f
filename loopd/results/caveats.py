"""What stands beside an agent's official figure: its reruns, the floor under them, and its crashes."""

import math
from dataclasses import dataclass

from loopd.contract.words import Outcome
from loopd.journal.state import RunState
from loopd.judge.reruns import earlier_drives, floor
from loopd.results.totals import Figure
from loopd.text import count


@dataclass(frozen=True, slots=True)
class Caveats:
    reruns: int
    """The counted results that followed an attempt which had driven."""
    driving_score_floor: Figure
    crashes: int
    """The counted results that the agent's own fault ended."""

    def __str__(self) -> str:
        least = "" if math.isnan(self.driving_score_floor) else f", score floor {self.driving_score_floor:.2f}"
        crashes = f", {count(self.crashes, 'route')} ended by a crash of the agent" if self.crashes else ""
        return f"{count(self.reruns, 'rerun')}{least}{crashes}"


def caveats(state: RunState, agent: str) -> Caveats:
    planned = [state.counted(task) for task in state.tasks if task.agent == agent]
    counted = [attempt for attempt in planned if attempt]
    least = sum(floor(state, attempt) for attempt in counted) / (len(planned) or 1)
    return Caveats(
        reruns=sum(bool(earlier_drives(state, attempt)) for attempt in counted),
        driving_score_floor=math.nan if agent in state.agents_stopped else least,
        crashes=sum(attempt.outcome is Outcome.AGENT_FAULT for attempt in counted),
    )
