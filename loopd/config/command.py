"""The parts of the [runner] table that describe the user's own executor: its arguments, messages and waits."""

import re
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from loopd.config.expansion import expand_path
from loopd.config.table import ConfigTable
from loopd.config.timeouts import Ordering, Seconds, Timeouts
from loopd.errors import did_you_mean

PLACEHOLDERS = (
    "host", "port", "traffic_manager_port", "model_port", "routes_file", "route", "town", "seed", "results", "folder",
    "python", "agent", "agent_python", "agent_file", "agent_config", "slot",
)  # fmt: skip


def _known_placeholders(words: list[str]) -> list[str]:
    for word in words:
        if "\0" in word:
            raise ValueError("an argument contains a NUL character. Remove it")
        for name in re.findall(r"(?<!\$)\{(\w+)\}", word):
            if name not in PLACEHOLDERS:
                hint = did_you_mean(name, PLACEHOLDERS)
                raise ValueError(
                    f"{{{name}}} is not a placeholder.{hint} The placeholders are {', '.join(PLACEHOLDERS)}"
                )
    return words


def _plain_text(pattern: str) -> str:
    """Refuse a pattern that looks like a regular expression. It would be read as plain text, and silently not match."""
    if not pattern.replace("*", "").strip():
        raise ValueError(f"{pattern!r} would match every line. Give a part of the message")
    if re.search(r"\.[*+]|[\\|\n]|^\^|\(\?", pattern):
        raise ValueError(
            f"{pattern!r:.80} looks like a regular expression. Give a part of one line as it is printed, "
            "with * for whatever varies; put alternatives in a list"
        )
    return pattern.strip()


def _with_program_expanded(words: list[str]) -> list[str]:
    """Expand variables in the program's path only. The arguments stay as written, because they are part of the run's
    fingerprint."""
    return [*map(expand_path, words[:1]), *words[1:]]


Arguments = Annotated[list[str], AfterValidator(_known_placeholders), AfterValidator(_with_program_expanded)]
Patterns = Annotated[
    list[Annotated[str, AfterValidator(_plain_text)]],
    BeforeValidator(lambda stated: [stated] if isinstance(stated, str) else stated),
]


def matches(patterns: Sequence[str], line: str) -> bool:
    """Whether the line contains any of the patterns, ignoring case. `*` stands for any text."""
    line = line.casefold()
    return any(_holds_in_order(line, pattern.casefold().split("*")) for pattern in patterns)


def _holds_in_order(line: str, parts: list[str]) -> bool:
    for part in filter(None, parts):
        _, found, line = line.partition(part)
        if not found:
            return False
    return True


class Window(ConfigTable):
    seconds: Seconds | None = None
    """The timeout of this wait in your own program, in seconds. loopd checks that the timeouts fit together, but cannot
    set them."""
    begins: Patterns = []
    """What your program prints when it starts to wait."""
    ends: Patterns = []
    """What your program prints when the wait has succeeded."""
    gives_up: Patterns = []
    """What your program prints when the wait has timed out."""


class Waits(ConfigTable):
    connect: Window = Window()
    """The executor waits for a connection with the model."""
    load: Window = Window()
    """The executor waits for the model to be ready."""
    tick: Window = Window()
    """The executor waits for one control."""
    redial: Window = Window()
    """The model keeps trying to connect to the executor."""

    @model_validator(mode="after")
    def _check_redial_window(self) -> Self:
        seconds = self._seconds()
        inner = tuple(key for key in ("connect", "load") if key in seconds)
        if "redial" in seconds and inner:
            ordering = Ordering(
                "redial", inner, "otherwise the model may stop trying to connect before the executor is ready"
            )
            if breach := ordering.breach(seconds):
                raise ValueError(f"{breach}. Change it in your model's program too")
        return self

    def breaches(self, timeouts: Timeouts) -> list[str]:
        """A message for each of loopd's timeouts that is shorter than the executor's own timeout for the same wait."""
        seconds = {f"runner.waits.{key}": value for key, value in self._seconds().items()}
        seconds |= {f"timeouts.{key}": value for key, value in timeouts.model_dump().items()}
        why = "loopd would end your executor while it still waits"
        orderings = [
            Ordering(f"timeouts.{key}", (f"runner.waits.{key}",), why, strictly=False)
            for key in self._seconds()
            if key != "redial"
        ]
        return [breach for ordering in orderings if (breach := ordering.breach(seconds))]

    def _seconds(self) -> dict[str, float]:
        return {key: window.seconds for key, window in self if window.seconds}
