"""The errors that users are meant to see, and the helpers that word them."""

import difflib
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from loopd.contract.causes import Cause, Failure
from loopd.contract.encoding import encodable


class InputError(Exception):
    """Bad usage, config or input. The message names the file, the place and the fix; commands exit 2."""


class Fault(Exception):
    """The daemon cannot begin an attempt, or go on with it."""

    def __init__(self, cause: Cause, detail: str) -> None:
        super().__init__(detail)
        self.cause, self.failure = cause, Failure(cause, detail)


class Problem(NamedTuple):
    """A problem found by the checks before a run, with its fix. The run starts only if all problems are warnings."""

    text: str
    warning: bool = False


class Refusal(Exception):
    """The run cannot work as it is configured, so trying again is pointless."""

    def __init__(self, problems: list[Problem]) -> None:
        super().__init__("\n".join(problem.text for problem in problems if not problem.warning))
        self.problems = problems


class RefusedRun(InputError):
    """A `Refusal` from the checks before a run, worded for the user."""

    def __init__(self, config: Path, problems: list[Problem]) -> None:
        super().__init__("\n".join(f"{config}: {problem.text}" for problem in problems if not problem.warning))


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that suggests the nearest choice, with a leading space, or nothing.

    A name with a different number is not treated as a misspelling: Town02 is never offered for Town12.
    """
    ours = _numbers(word)
    alike = [choice for choice in choices if (theirs := _numbers(choice)) == ours or len(theirs) != len(ours)]
    nearest = difflib.get_close_matches(word, alike, n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def _numbers(name: str) -> list[str]:
    return [digits.lstrip("0") for digits in re.findall(r"\d+", name)]


def check_utf8(path: Path) -> None:
    """Refuse a path that is not UTF-8, because a run's paths are stored in its log as JSON."""
    if encodable(str(path)) != str(path):
        raise InputError(f"{path}: a name in this path is not UTF-8. Rename it, or use another folder.")


def read_limited(path: Path, what: str, limit: int) -> bytes:
    """Read a user's file of at most `limit` bytes. `what` names it in errors, such as "route file"."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the {what}: {error.strerror}. Check the path.") from error
    if len(data) > limit:
        raise InputError(f"{path}: the {what} is over the limit of {limit / 2**20:g} MiB. Is it the right file?")
    return data


def unknown(what: str, name: str, known: Collection[str]) -> InputError:
    return InputError(f"There is no {what} {name!r}.{did_you_mean(name, known)} Choose from {', '.join(known)}.")
