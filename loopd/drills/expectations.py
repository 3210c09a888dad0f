"""Whether a log shows what a drill expects."""

import json
import re
from collections.abc import Sequence
from typing import Any

from loopd.config.drill import Expectation
from loopd.journal.events import Event


def is_met(expectation: Expectation, events: Sequence[Event]) -> bool:
    candidates = (event.model_dump(mode="json") for event in events if event.event == expectation.event)
    fitting = sum(
        all(_fits(_field(fields, path), wanted) for path, wanted in expectation.where.items()) for fields in candidates
    )
    return fitting > 0 if expectation.times is None else fitting == expectation.times


def _field(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _fits(value: Any, wanted: object) -> bool:
    if isinstance(wanted, str):
        return re.search(wanted, value if isinstance(value, str) else json.dumps(value)) is not None
    return bool(value == wanted)
