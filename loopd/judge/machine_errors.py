"""Recognising an error that is the machine's, although it came out of the agent."""

import re
import tomllib
from pathlib import Path

from loopd.contract.causes import Cause

MACHINE_ERRORS = {
    Cause(cause): re.compile("|".join(patterns), re.IGNORECASE)
    for cause, patterns in tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")).items()
}

PLACE = re.compile(r" \([^()]*, line \d+\)")
"""Where an error was raised, as a failure's detail gives it."""


def machine_cause(error: str) -> Cause | None:
    message = PLACE.sub("", error)  # A file may be called out_of_memory.py.
    return next((cause for cause, pattern in MACHINE_ERRORS.items() if pattern.search(message)), None)
