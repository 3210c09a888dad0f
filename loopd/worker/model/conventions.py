"""The five ways in which evaluators call an agent, and how to tell which one an agent was written for."""

from __future__ import annotations

import inspect
from typing import Any, Callable, NamedTuple


class Convention(NamedTuple):
    name: str
    constructor: tuple[str, ...]
    """The names of the constructor's arguments. The next three fields do the same for their methods."""
    setup: tuple[str, ...]
    step: tuple[str, ...] = ()
    destroy: tuple[str, ...] = ()
    constructor_sets_up: bool = False
    """The base constructor calls `setup()`, so the plan comes last."""
    few_sensors: bool = False
    radius: float = 3
    """Metres from the car's origin within which a sensor must be."""
    env: tuple[tuple[str, str], ...] = ()
    """What the evaluator's launch script exports, besides `ROUTES`."""


_CLIENT = ("host", "port", "debug")
_LABELLED = ("config", "label")

LEADERBOARD_1 = Convention("leaderboard-1.0", ("config",), ("config",), constructor_sets_up=True, few_sensors=True)
LEADERBOARD_2 = Convention("leaderboard-2.x", _CLIENT, ("config",))
BENCH2DRIVE = Convention(
    "bench2drive",
    _CLIENT,
    ("config+name",),
    radius=100,
    # SimLingo joins SAVE_PATH to a name with no separator.
    env=(("SAVE_PATH", "{folder}/agent/"), ("IS_BENCH2DRIVE", "True")),
)
GARAGE_1 = Convention(
    "garage-1", _LABELLED, _LABELLED, ("sensors",), ("results",), constructor_sets_up=True, few_sensors=True, radius=10
)
GARAGE_2 = Convention("garage-2", _LABELLED, (*_LABELLED, "traffic_manager"), ("sensors",), ("results",))

CONVENTIONS = {each.name: each for each in (LEADERBOARD_1, LEADERBOARD_2, BENCH2DRIVE, GARAGE_1, GARAGE_2)}


def base_of(agent_class: type) -> type:
    """Return the most basic ancestor that has `set_global_plan` and its own constructor, or else the class itself.

    Requiring a constructor rules out mix-ins.
    """
    agents = (each for each in reversed(agent_class.__mro__) if hasattr(each, "set_global_plan"))
    return next((each for each in agents if "__init__" in vars(each)), agent_class)


def detect(agent_class: type) -> tuple[Convention, str]:
    """The convention, and the evidence for it."""
    base = base_of(agent_class)
    names = positional(base.__init__)[1:]  # type: ignore[misc]
    evidence = f"{base.__module__}.{base.__name__} is constructed with ({', '.join(names)})"
    if not names or len(names) > 2 or "host" in names[0] or "*" in names:
        if base is not agent_class and hasattr(base, "get_hero"):
            return BENCH2DRIVE, f"{evidence}, and has get_hero()"
        return LEADERBOARD_2, evidence
    if len(names) == 1:
        return LEADERBOARD_1, evidence
    if hasattr(base, "get_ros_version") or "traffic_manager" in positional(agent_class.setup):  # type: ignore[attr-defined]
        return GARAGE_2, f"{evidence}, and is of the 2.x generation"
    return GARAGE_1, evidence


def positional(function: Callable[..., Any]) -> list[str]:
    """The names of the parameters that can be given by position. `*args` is `*`."""
    return [
        "*" if parameter.kind is parameter.VAR_POSITIONAL else name
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind not in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
    ]
