"""The `env` keys, and the shell's variables. The log never holds a value that may be a secret."""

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
            raise ValueError(
                f"{name!r} cannot be exported. A name must not be empty or contain =, "
                "and a name or value must not contain NUL"
            )
    return {name: expand_value(value) for name, value in env.items()}


def _well_spelt(text: str, name: str = "the text") -> str:
    for word in set(re.findall(r"(?<!\$)\{(\w+)\}", text)) - set(ROUTE_PLACEHOLDERS):
        if meant := difflib.get_close_matches(word, ROUTE_PLACEHOLDERS, n=1, cutoff=0.75):
            raise ValueError(f"{name} has {{{word}}}, which is not a placeholder. Write {{{meant[0]}}}")
    return text


def _no_misspelt_placeholder(env: dict[str, str]) -> dict[str, str]:
    return {name: _well_spelt(value, name) for name, value in env.items()}


Env = Annotated[dict[str, Text], AfterValidator(_exportable)]
RouteEnv = Annotated[dict[str, Text], AfterValidator(_no_misspelt_placeholder), AfterValidator(_exportable)]
"""The `env` of a process that drives routes. That process fills in the placeholders."""
RouteText = Annotated[str, AfterValidator(_well_spelt)]


_OF_THE_SESSION = re.compile(
    r"(SLURM|SBATCH|SRUN|PBS|LSB|LSF|SGE|JOB|OMPI|PMIX?|TORCHELASTIC|MASTER|SSH|TMUX|XDG|DBUS|LC|TERM|VSCODE|LOOPD)(_.*)?"
    r"|.*_VISIBLE_DEVICES|GPU_(RANK|ID|DEVICE_ORDINAL)|(LOCAL_|NODE_)?RANK|(LOCAL_)?WORLD_SIZE|(.*_)?(PORT|PROXY)"
    r"|HOST(NAME)?|USER|LOGNAME|SHELL|SHLVL|(OLD)?PWD|PATH|TE?MP(DIR)?|LANG|STY|WINDOW(ID)?|(WAYLAND_)?DISPLAY|XAUTHORITY"
    r"|COLUMNS|LINES|COLORTERM|(NO|FORCE)_COLOR|_",
    re.IGNORECASE,
)


def is_of_the_session(variable: str) -> bool:
    """Whether the variable describes the job or the terminal. Such variables normally differ from one start to the
    next."""
    return bool(_OF_THE_SESSION.fullmatch(variable))


@cache
def stated_value(name: str, value: str) -> str:
    """The value to store in the log. A switch or a small number is stored as it is. Any other value is stored as a slow
    digest, which makes it hard to guess."""
    if re.fullmatch(r"-?[\d.]{0,5}|true|false|yes|no|on|off|none", value, re.IGNORECASE):
        return json.dumps(value)
    return DIGEST + hashlib.pbkdf2_hmac("sha256", os.fsencode(value), os.fsencode(name), 10_000).hex()[:16]
