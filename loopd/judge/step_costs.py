"""Attributes a profile's samples to the agent's own lines, and names their kind of work from `work.toml`."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from loopd.contract.profile import Frame, Profile
from loopd.journal.profile import Cost, StepCosts

MOST_COSTS = 8
WRITES_FILES = 500
"""An agent that writes this many bytes per step writes files. Less is only text such as the evaluator's timing line."""


class WorkKind(BaseModel, frozen=True, extra="forbid"):
    work: str
    inside: re.Pattern[str] | None = None
    calls: re.Pattern[str] | None = None
    avoidable: bool = False
    writes: bool = False

    def matches(self, line: Frame, below: Frame | None) -> bool:
        if below:
            return bool(self.inside and self.inside.search(f"{below.file}:{below.function}"))
        return bool(self.calls and any(map(self.calls.search, line.calls.split())))


@cache
def _kinds() -> list[WorkKind]:
    return [
        WorkKind(**kind) for kind in tomllib.loads(Path(__file__).with_name("work.toml").read_text("utf-8"))["kinds"]
    ]


def step_costs(profile: Profile) -> StepCosts:
    total = sum(samples for _, samples in profile.stacks)
    writes_files = profile.written_bytes is None or profile.written_bytes >= WRITES_FILES * profile.steps

    @cache
    def first_match(line: int, below: int | None) -> int:
        frame = None if below is None else profile.frames[below]
        matching = (number for number, kind in enumerate(_kinds()) if kind.matches(profile.frames[line], frame))
        return next(matching, len(_kinds()))

    def cost_of(stack: list[int], samples: int) -> Cost:
        depth = max(range(len(stack)), key=lambda depth: (profile.frames[stack[depth]].nearness, depth))
        line = profile.frames[stack[depth]]
        matches = (first_match(stack[depth], below) for below in stack[depth + 1 :])
        number = min(matches, default=first_match(stack[depth], None))
        kind = _kinds()[number] if number < len(_kinds()) else None
        return Cost(
            seconds=profile.seconds * samples / total,
            function=line.function,
            file=line.file,
            line=line.line,
            work=kind.work if kind else None,
            avoidable=bool(kind and kind.avoidable and (writes_files or not kind.writes)),
        )

    costs = merged(cost_of(*stack) for stack in profile.stacks)
    return StepCosts(steps=profile.steps, seconds=profile.seconds, written_bytes=profile.written_bytes, costs=costs)


def merged(costs: Iterable[Cost]) -> list[Cost]:
    """Return the largest sums of costs, and the largest avoidable sum. Each is labelled like its largest part."""
    groups: dict[tuple[object, ...], defaultdict[Cost, float]] = {}
    for cost in costs:
        key = cost.file, cost.function, cost.work if cost.avoidable else cost.line
        groups.setdefault(key, defaultdict(float))[cost.model_copy(update={"seconds": 0})] += cost.seconds
    sums = [
        max(parts, key=parts.__getitem__).model_copy(update={"seconds": round(sum(parts.values()), 4)})
        for parts in groups.values()
    ]
    sums.sort(key=lambda cost: -cost.seconds)
    largest = sums[:MOST_COSTS]
    return largest + [cost for cost in [cost for cost in sums if cost.avoidable][:1] if cost not in largest]


def added_up(parts: Sequence[StepCosts]) -> StepCosts:
    written = [part.written_bytes for part in parts if part.written_bytes is not None]
    return StepCosts(
        steps=sum(part.steps for part in parts),
        seconds=sum(part.seconds for part in parts),
        written_bytes=sum(written) if written else None,
        costs=merged(cost for part in parts for cost in part.costs),
    )
