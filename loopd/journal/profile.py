"""An attempt's profile: the stacks in its folder, and their summary in the log."""

from pathlib import Path

from pydantic import PositiveInt, TypeAdapter, ValidationError

from loopd.contract.profile import PROFILE, Profile
from loopd.errors import InputError
from loopd.journal.values import Frozen

_PROFILE = TypeAdapter(Profile)


class Cost(Frozen):
    """The time spent in one of the agent's lines, including its calls to code outside the agent."""

    seconds: float
    function: str
    file: str
    line: int
    work: str | None = None
    """Such as "writing PNG files"."""
    avoidable: bool = False
    """Whether it is output that driving does not need. Such a cost sums all lines of the function with that work."""


class StepCosts(Frozen):
    steps: PositiveInt
    seconds: float
    written_bytes: int | None
    costs: list[Cost]
    """The largest costs, in descending order."""


def read_profile(folder: Path) -> Profile | None:
    """None if the agent was not profiled, or has not been yet."""
    try:
        profile = _PROFILE.validate_json((folder / PROFILE).read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError) as error:
        raise InputError(f"{folder / PROFILE}: this version of loopd cannot read this profile.") from error
    known = set(range(len(profile.frames)))
    if profile.steps < 1 or not all(samples > 0 and stack and known >= {*stack} for stack, samples in profile.stacks):
        raise InputError(f"{folder / PROFILE}: the profile is damaged.")
    return profile
