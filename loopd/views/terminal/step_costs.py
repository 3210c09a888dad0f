"""Where the agent's step spends its time, in words."""

from pathlib import PurePath

from rich.filesize import decimal

from loopd.journal.profile import Cost, StepCosts
from loopd.text import count, duration, sentence

LEAST_SHARE = 0.02


def step_length(costs: StepCosts) -> str:
    return f"{1000 * costs.seconds / costs.steps:.1f} ms per step, over {count(costs.steps, 'step')}"


def largest(costs: StepCosts, most: int = 5) -> list[str]:
    """Such as "38% in save(), at agent.py:212, writing PNG files"."""
    shown = [cost for cost in costs.costs[:most] if cost.seconds > LEAST_SHARE * costs.seconds]
    return [f"{cost.seconds / costs.seconds:.0%} in {_place(cost)}" for cost in shown]


def avoidable(costs: StepCosts) -> str | None:
    """The time spent in the slowest part of the step that is not needed for driving."""
    slowest = next((cost for cost in costs.costs if cost.avoidable), None)
    if slowest is None or slowest.seconds <= LEAST_SHARE * costs.seconds:
        return None
    return f"{duration(slowest.seconds)} in {_place(slowest)}"


def written(costs: StepCosts) -> str | None:
    if not costs.written_bytes:
        return None
    return f"{decimal(costs.written_bytes)}, or {decimal(round(costs.written_bytes / costs.steps))} per step"


def in_lines(costs: StepCosts, most: int = 5) -> list[str]:
    labelled = {"Avoidable": avoidable(costs), "Written": written(costs)}
    return [step_length(costs), *largest(costs, most), *(f"{name}: {text}" for name, text in labelled.items() if text)]


def in_sentences(costs: StepCosts) -> str:
    return " ".join(map(sentence, in_lines(costs, most=3)))


def _place(cost: Cost) -> str:
    place = f"{cost.function}(), at {PurePath(cost.file).name}:{cost.line}"
    return f"{place}, {cost.work}" if cost.work else place
