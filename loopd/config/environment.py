"""The `env` keys. The log holds their names, and never their values, which may be secrets."""

import difflib
import re
from typing import Annotated

from pydantic import AfterValidator, Field

from loopd.config.expansion import expand_value

ROUTE_PLACEHOLDERS = ("folder", "route", "town", "seed", "save_name", "routes_file")

Text = Annotated[str, Field(coerce_numbers_to_str=True)]


def _exportable(env: dict[str, str]) -> dict[str, str]:
    for name, value in env.items():
        if not name or "=" in name or "\0" in name + value:
            raise ValueError(f"{name!r} cannot be exported. A name has no =, and neither it nor its value a NUL")
    return {name: expand_value(value) for name, value in env.items()}


def _no_misspelt_placeholder(env: dict[str, str]) -> dict[str, str]:
    for name, value in env.items():
        for word in set(re.findall(r"(?<!\$)\{(\w+)\}", value)) - set(ROUTE_PLACEHOLDERS):
            if meant := difflib.get_close_matches(word, ROUTE_PLACEHOLDERS, n=1, cutoff=0.75):
                raise ValueError(f"{name} has {{{word}}}, which is not a placeholder. Write {{{meant[0]}}}")
    return env


Env = Annotated[dict[str, Text], AfterValidator(_exportable)]
RouteEnv = Annotated[dict[str, Text], AfterValidator(_no_misspelt_placeholder), AfterValidator(_exportable)]
"""For a process that drives routes, which fills in the placeholders."""
