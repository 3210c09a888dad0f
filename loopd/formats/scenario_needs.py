"""Which blueprints each type of scenario needs from the simulator."""

import tomllib
from collections.abc import Container
from functools import cache
from pathlib import Path


@cache
def _needs() -> dict[str, dict[str, list[str]]]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


def lacking(scenario_type: str, catalogue: Container[str]) -> str | None:
    """The thing, such as "bicycle", that this type needs and that a simulator with these blueprints does not have.

    With an empty catalogue, it returns anything that the type needs and that some CARLA versions lack.
    """
    for thing, need in _needs().items():
        if scenario_type in need["types"] and not any(name in catalogue for name in need["blueprints"]):
            return thing
    return None
