"""The `env` keys, and the shell. The log never holds a value that may be a secret."""

import difflib
import hashlib
import json
import os
import re
from functools import cache
from typing import Annotated

from pydantic import AfterValidator, Field

from loopd.config.expansion import expand_value
from loopd.config.fingerprint import DIGEST
from loopd.contract.placeholders import ROUTE_PLACEHOLDERS

Text = Annotated[str, Field(coerce_numbers_to_str=True)]


def _exportable(env: dict[str, str]) -> dict[str, str]:
    for name, value in env.items():
        if not name or "=" in name or "\0" in name + value:
            raise ValueError(f"{name!r} cannot be exported. A name has no =, and neither it nor its value a NUL")
    return {name: expand_value(value) for name, value in env.items()}


def _well_spelt(text: str, name: str = "it") -> str:
    for word in set(re.findall(r"(?<!\$)\{(\w+)\}", text)) - set(ROUTE_PLACEHOLDERS):
        if meant := difflib.get_close_matches(word, ROUTE_PLACEHOLDERS, n=1, cutoff=0.75):
            raise ValueError(f"{name} has {{{word}}}, which is not a placeholder. Write {{{meant[0]}}}")
    return text


def _no_misspelt_placeholder(env: dict[str, str]) -> dict[str, str]:
    return {name: _well_spelt(value, name) for name, value in env.items()}


Env = Annotated[dict[str, Text], AfterValidator(_exportable)]
RouteEnv = Annotated[dict[str, Text], AfterValidator(_no_misspelt_placeholder), AfterValidator(_exportable)]
"""For a process that drives routes, which fills in the placeholders."""
RouteText = Annotated[str, AfterValidator(_well_spelt)]


_OF_THE_SESSION = re.compile(
    r"(SLURM|SBATCH|SRUN|PBS|LSB|LSF|SGE|JOB|OMPI|PMIX?|TORCHELASTIC|MASTER|SSH|TMUX|XDG|DBUS|LC|TERM|VSCODE|LOOPD)(_.*)?"
    r"|.*_VISIBLE_DEVICES|GPU_(RANK|ID|DEVICE_ORDINAL)|(LOCAL_|NODE_)?RANK|(LOCAL_)?WORLD_SIZE|(.*_)?(PORT|PROXY)"
    r"|HOST(NAME)?|USER|LOGNAME|SHELL|SHLVL|(OLD)?PWD|PATH|TE?MP(DIR)?|LANG|STY|WINDOW(ID)?|(WAYLAND_)?DISPLAY|XAUTHORITY"
    r"|COLUMNS|LINES|COLORTERM|(NO|FORCE)_COLOR|_",
    re.IGNORECASE,
)


def is_of_the_session(variable: str) -> bool:
    """Variables of the job and the terminal differ between honest starts."""
    return bool(_OF_THE_SESSION.fullmatch(variable))


@cache
def stated_value(name: str, value: str) -> str:
    """A switch or a small number as it is. Any other gets a digest that is slow to make, and so to guess from."""
    if re.fullmatch(r"-?[\d.]{0,5}|true|false|yes|no|on|off|none", value, re.IGNORECASE):
        return json.dumps(value)
    return DIGEST + hashlib.pbkdf2_hmac("sha256", os.fsencode(value), os.fsencode(name), 10_000).hex()[:16]
