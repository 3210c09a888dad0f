"""Sums the profiles of several attempts, and converts profiles to a file for speedscope."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from loopd import __version__
from loopd.contract.profile import Profile
from loopd.journal.profile import StepCosts, read_profile
from loopd.journal.state import Attempt
from loopd.judge.step_costs import added_up, step_costs


def logged_costs(attempts: Iterable[Attempt]) -> StepCosts | None:
    """The step costs, summed over the attempts that have ended with a profile."""
    parts = [costs for attempt in attempts for costs in attempt.stated(StepCosts)]
    return added_up(parts) if parts else None


def costs_so_far(attempt: Attempt, folder: Path) -> StepCosts | None:
    """The attempt's step costs: from the log or, while it is being driven, from its profile file."""
    if logged := logged_costs([attempt]):
        return logged
    profile = read_profile(folder)
    return step_costs(profile) if profile else None


def speedscope(profiles: Mapping[str, Iterable[Profile]], title: str) -> dict[str, Any]:
    """One sampled profile for each name, in which equal stacks are summed."""
    numbers: dict[tuple[str, str, int], int] = {}
    sampled = []
    for name, parts in profiles.items():
        seconds: Counter[tuple[int, ...]] = Counter()
        for profile in parts:
            number = [numbers.setdefault(frame[:3], len(numbers)) for frame in profile.frames]
            each = profile.seconds / max(sum(samples for _, samples in profile.stacks), 1)
            seconds.update({tuple(number[at] for at in stack): samples * each for stack, samples in profile.stacks})
        if stacks := sorted(seconds):
            span = {"unit": "seconds", "startValue": 0, "endValue": seconds.total()}
            weights = [seconds[stack] for stack in stacks]
            sampled.append({"type": "sampled", "name": name, **span, "samples": stacks, "weights": weights})
    frames = [
        {"name": f"{function} ({Path(file).name}:{line})", "file": file, "line": line}
        for file, function, line in numbers
    ]
    return {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "name": title,
        "exporter": f"loopd {__version__}",
        "shared": {"frames": frames},
        "profiles": sampled,
    }
