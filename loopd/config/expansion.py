"""The shell's variables in a config: `$VAR`, `${VAR}` and `~` in paths, and `${VAR}` in the values of `env`."""

import os
import re
from collections.abc import Mapping
from contextvars import ContextVar

_BRACED = r"\{(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^{}]*))?\}"
_IN_VALUE = re.compile(rf"\$(?P<escape>\$)?{_BRACED}", re.ASCII)
_IN_PATH = re.compile(rf"\$(?P<escape>\$)?(?:{_BRACED}|(?P<bare>[A-Za-z_]\w*))", re.ASCII)
_PATH_START = re.compile(r"(~\w*|\$\$?\w+|\$\$?\{[^{}]+\})/\S*")

SHELL: ContextVar[Mapping[str, str]] = ContextVar("shell")
"""Set while a daemon reads a config for a user in another shell."""


def expand_path(path: str) -> str:
    """An empty variable counts as unset, since `$ROOT/data` would otherwise silently be `/data`."""
    return _IN_PATH.sub(lambda match: _value(match, may_be_empty=False), os.path.expanduser(path))


def escape_path(path: str) -> str:
    """As a config must spell a path whose `$` is only text."""
    return _IN_PATH.sub(lambda match: f"${match[0]}", path)


def expand_value(value: str) -> str:
    return _IN_VALUE.sub(lambda match: _value(match, may_be_empty=True), value)


def expand_command(words: list[str]) -> list[str]:
    """Only the program and the words that begin as a path does, since another word may be a script for a shell."""
    return [expand_path(word) if not at or _PATH_START.fullmatch(word) else word for at, word in enumerate(words)]


def _value(match: re.Match[str], may_be_empty: bool) -> str:
    if match["escape"]:
        return match[0][1:]
    name = match["name"] or match["bare"]
    value = SHELL.get(os.environ).get(name)
    if not value and match["default"] is not None:
        return match["default"]
    if value is None or not (value or may_be_empty):
        state = "not set" if value is None else "empty"
        raise ValueError(f"the variable {name} is {state}. Export it, or write ${match[0]} for the text {match[0]}")
    return value
