"""What an evaluator hands its agent besides the plan and the sensor data, in a form that can be sent and recorded."""

from __future__ import annotations

import ast
import inspect
import math
from collections import OrderedDict
from contextlib import suppress
from typing import Any, Callable, Dict, NamedTuple

import numpy as np

Packed = Dict[str, Any]
"""A `Handed` as JSON."""

_LIVE, _RECORD = "@", "#"
_live: dict[str, Any] = {}


class PlainFields:
    """A copy of an object's plain fields, such as those of the route's record."""

    def __init__(self, fields: dict[str, Any]) -> None:
        vars(self).update(fields)

    def to_json(self) -> dict[str, Any]:
        return vars(self)


class _NotPlain(Exception):
    pass


def _plain(value: Any) -> Any:
    """Rebuild the value only from types that can be restored from their `repr`."""
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    if type(value) in (dict, OrderedDict):
        return dict(map(_plain, value.items()))
    if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
        return value
    raise _NotPlain


def pack(value: Any, in_process: bool) -> str | None:
    """Encode a value as text, or return None if it cannot be sent. In process, any value can be sent by reference."""
    with suppress(_NotPlain, RecursionError):
        return repr(_plain(value))
    if in_process:
        _live[str(id(value))] = value
        return f"{_LIVE}{id(value)}"
    return None


def pack_fields(value: Any) -> str:
    """Encode an object's fields as text. Fields that are not plain data are left out."""
    fields = getattr(value, "__dict__", {}).items()
    return _RECORD + repr({name: _plain(field) for name, field in fields if pack(field, in_process=False)})


def unpack(text: str) -> Any:
    """Decode a packed value. In a replay, a reference gives None, because its object no longer exists."""
    if text.startswith(_LIVE):
        return _live.get(text[1:])
    return PlainFields(ast.literal_eval(text[1:])) if text.startswith(_RECORD) else ast.literal_eval(text)


class Handed(NamedTuple):
    """The arguments and attributes that the evaluator passes with one call of the agent."""

    named: dict[str, Any]
    """The evaluator's own values for arguments that the conventions name, such as `label`."""
    args: list[Any]
    """Any further positional arguments."""
    kwargs: dict[str, Any]
    attributes: dict[str, Any]
    """Attributes to set on the agent: after the call while the agent is being set up, and otherwise before it."""

    @classmethod
    def of(cls, packed: Packed | None) -> Handed:
        parts = packed or {}
        named, kwargs, attributes = (
            {name: unpack(text) for name, text in parts.get(part, {}).items()}
            for part in ("named", "kwargs", "attributes")
        )
        return cls(named, [unpack(text) for text in parts.get("args", ())], kwargs, attributes)

    def set_on(self, agent: Any) -> None:
        for name, value in self.attributes.items():
            setattr(agent, name, value)


def call_with_what_fits(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Call the function with only the arguments that it accepts. The agent may be written for another evaluator."""
    if not args and not kwargs:
        return function()
    parameters = inspect.signature(function).parameters
    kinds = [parameter.kind for parameter in parameters.values()]
    if inspect.Parameter.VAR_POSITIONAL not in kinds:
        args = args[: sum(kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD for kind in kinds)]
    if inspect.Parameter.VAR_KEYWORD not in kinds:
        kwargs = {name: value for name, value in kwargs.items() if name in parameters}
    return function(*args, **kwargs)
