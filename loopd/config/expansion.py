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
"""The user's environment variables, set while the daemon reads a config that was sent from another shell."""


def expand_path(path: str) -> str:
    """An empty variable counts as unset, since `$ROOT/data` would otherwise silently be `/data`."""
    return _IN_PATH.sub(lambda match: _value(match, may_be_empty=False), os.path.expanduser(path))


def escape_path(path: str) -> str:
    """Escape each `$` that would be read as a variable, so that the path can be written in a config."""
    return _IN_PATH.sub(lambda match: f"${match[0]}", path)


def expand_value(value: str) -> str:
    return _IN_VALUE.sub(lambda match: _value(match, may_be_empty=True), value)


def expand_command(words: list[str]) -> list[str]:
    """Expand only the program and the arguments that look like paths. Any other argument may be a shell script, with
    variables of its own."""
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
        raise ValueError(
            f"the variable {name} is {state}. Export it, or write ${match[0]} if you mean the literal text {match[0]}"
        )
    return value
