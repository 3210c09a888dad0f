"""The placeholders of an attempt, in an agent's `config` and in an evaluator's flags."""

from __future__ import annotations

import json
import re
from typing import Mapping

ROUTE_PLACEHOLDERS = ("folder", "route", "town", "seed", "save_name", "routes_file")

_NAME = "|".join(ROUTE_PLACEHOLDERS)
_PLACEHOLDER = re.compile(rf"\{{(?P<escaped>\{{(?:{_NAME})\}})\}}|(?<!\$)\{{(?P<name>{_NAME})\}}")


def fill_text(text: str, values: Mapping[str, object]) -> str:
    """`{{route}}` gives the text `{route}`. Other braces stay as they are, such as JSON's, or those of `${seed}`.

    In a text that is JSON, each value is escaped as a JSON string needs it.
    """
    if _is_json(_fill(text, dict.fromkeys(ROUTE_PLACEHOLDERS, 0))):
        values = {name: json.dumps(str(value), ensure_ascii=False)[1:-1] for name, value in values.items()}
    return _fill(text, values)


def escaped(text: str) -> str:
    """What to write so that `fill_text` gives this text."""
    return re.sub(rf"(?<!\$)\{{(?:{_NAME})\}}", r"{\g<0>}", text)


def _is_json(text: str) -> bool:
    try:
        return isinstance(json.loads(text), (dict, list))
    except (ValueError, RecursionError):
        return False


def _fill(text: str, values: Mapping[str, object]) -> str:
    return _PLACEHOLDER.sub(lambda match: match["escaped"] or str(values.get(match["name"], match[0])), text)
