"""Recognises errors that the agent raised but the machine caused."""

import re
import tomllib
from pathlib import Path

from loopd.contract.causes import Cause, Failure

_PATTERNS = {
    Cause(cause): re.compile("|".join(patterns), re.IGNORECASE)
    for cause, patterns in tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")).items()
}
MACHINE_ERRORS = frozenset(_PATTERNS) - {Cause.AGENT_ERROR}

PLACE = re.compile(r" \([^()]*, line \d+\)")
"""Where an error was raised, as a failure's detail gives it."""
_BUG = re.compile(
    r"\b(Attribute|Name|UnboundLocal|Key|Type|Syntax|ModuleNotFound|FileNotFound)Error: "
    r".*?(?=, from \w+: |\. Before that, |$)",
    re.MULTILINE,
)
"""Errors that only a bug causes. Their messages quote the agent's own text, so they are not searched.

An earlier error may follow on the same line.
"""
_BAD_DATA = re.compile(
    r"\b(Value|Index|Assertion|JSONDecode|Validation)Error: .*?(?=, from \w+: |\. Before that, |\Z)", re.DOTALL
)
_OF_A_LIBRARY = re.compile(
    r"\[Errno \d|\(os error \d|\bCUDA|RESOURCE_EXHAUSTED|MemoryError|GPU memory util|KV cache|cache blocks"
)
"""An error about bad data may quote any text, such as a model's answer. But JAX and vLLM also raise ValueError."""
_QUOTED_NAME = re.compile(r"""(['"])[\w./-]+\1""")


def failure_of(error: Exception) -> Failure:
    """Classify an exception in loopd's own code. If loopd itself runs out of memory, the agent is not the cause."""
    detail = f"loopd met {type(error).__name__}: {error}"
    cause = machine_cause(detail)
    return Failure(cause if cause in (Cause.DISK_FULL, Cause.FILE_SYSTEM_LOST) else Cause.LOOPD_ERROR, detail)


def ran_out_of_memory(cause: str, detail: str) -> bool:
    """A model that runs out of memory while it loads has the cause `load_failed`, so its detail is checked too."""
    return cause == Cause.OUT_OF_MEMORY or (cause == Cause.LOAD_FAILED and machine_cause(detail) is Cause.OUT_OF_MEMORY)


def machine_cause(error: str) -> Cause | None:
    message = _QUOTED_NAME.sub("", _BUG.sub("", PLACE.sub("", error)))
    message = _BAD_DATA.sub(lambda said: said[0] if _OF_A_LIBRARY.search(said[0]) else "", message)
    cause = next((cause for cause, pattern in _PATTERNS.items() if pattern.search(message)), None)
    return cause if cause in MACHINE_ERRORS else None
