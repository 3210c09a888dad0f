"""The placeholders of an attempt, in an agent's `config` and in an evaluator's flags."""

from __future__ import annotations

import re
from typing import Mapping

ROUTE_PLACEHOLDERS = ("folder", "route", "town", "seed", "save_name", "routes_file")

_NAME = "|".join(ROUTE_PLACEHOLDERS)
_PLACEHOLDER = re.compile(rf"\{{(?P<escaped>\{{(?:{_NAME})\}})\}}|(?<!\$)\{{(?P<name>{_NAME})\}}")


def fill_text(text: str, values: Mapping[str, object]) -> str:
    """`{{route}}` gives the text `{route}`. Other braces stay as they are, such as JSON's, or those of `${seed}`."""
    return _PLACEHOLDER.sub(lambda match: match["escaped"] or str(values.get(match["name"], match[0])), text)
