"""Bench2Drive's metrics file, for an agent that would write it only together with its debug pictures."""

from __future__ import annotations

import json
import os
from typing import Any

from loopd.worker import report

ATTRIBUTE = "metric_info"


def write_metrics(agent: Any, folder: str) -> None:
    """Bench2Drive's agents gather what `get_metric_info()` returns in this attribute, by step."""
    try:
        text = json.dumps(getattr(agent, ATTRIBUTE), indent=4)
        os.makedirs(folder, exist_ok=True)
        with open(os.path.join(folder, f"{ATTRIBUTE}.json"), "w") as file:
            file.write(text)
    except (AttributeError, TypeError, ValueError, OSError) as error:
        fix = "With debug_output = true, the agent writes its own"
        report.note("metrics", f"{ATTRIBUTE}.json was not written: {error}. {fix}", "warning")
