"""An exception of the user's code in one line, with the place where it was raised."""

from __future__ import annotations

import linecache
import os
import re
import traceback
from typing import Iterator

from loopd.contract.encoding import encodable
from loopd.contract.secrets import Mask, is_random, mask_for, secrets_in
from loopd.contract.torchscript import without_torchscript_traceback

MAX_MESSAGE_CHARACTERS = 1000
_MOST_READ = 10**6
PRIVATE_VALUES: set[str] = set()
"""Values of the agent's `env`, which the log must not quote."""

_WORKER = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_QUOTED_FRAME = re.compile(r'^( +)File ".*", line \d+.*\n(?:\1 .*\n)*', re.MULTILINE)


def describe(error: BaseException, agent_file: str = "") -> str:
    """If that place is in another file than the agent's, the agent's line that led there is named too."""
    message = f"the agent called sys.exit({error.code!r})" if isinstance(error, SystemExit) else str(error)
    text = f"{type(error).__name__}: {_short(message)}".rstrip(": ")
    frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        frames.append((error.filename, error.lineno))
    # Frames in loopd's stand-ins, or in no file, would not help the user.
    frames = [frame for frame in frames if not frame[0].startswith((_WORKER, "<"))] or frames
    own = [frame for frame in frames if frame[0] == agent_file]
    places = dict.fromkeys([*frames[-1:], *own[-1:]])
    where = ", reached from ".join(f"{file}, line {line}" for file, line in places)
    return f"{text} ({encodable(where)}){_raised_from(error)}"


def _raised_from(error: BaseException) -> str:
    """An agent may wrap an error of the machine's in its own, and the judge must still see it."""
    chain = [error]
    earlier = _cause_of(error)
    while earlier is not None and earlier not in chain:
        chain.append(earlier)
        earlier = _cause_of(earlier)
    first = chain[-1]
    return "" if first is error else f", from {type(first).__name__}: {_short(str(first))}"


def _cause_of(error: BaseException) -> BaseException | None:
    """When a write fails, torch.save fails again as it closes the file, and raises only that."""
    is_second = type(error) is RuntimeError and "unexpected pos" in str(error)
    return error.__context__ if is_second and not isinstance(error.__context__, RuntimeError) else error.__cause__


def _short(message: str) -> str:
    """Both ends, since the cause often stands last. Quoted source lines are left out, as they are no error.

    It is masked here too, since the daemon knows no secret of another host, of the code, or that was exported.
    """
    message = message[:_MOST_READ]
    mask = Mask([*mask_for().spellings, *PRIVATE_VALUES, *_secrets_of_the_code(message)])
    text = _QUOTED_FRAME.sub("", without_torchscript_traceback(mask(message))).rstrip()
    half = MAX_MESSAGE_CHARACTERS // 2
    return encodable(f"{text[:half]} ... {text[-half:]}" if len(text) > MAX_MESSAGE_CHARACTERS else text)


def _secrets_of_the_code(message: str) -> Iterator[str]:
    """The words of the message that the pinned code holds as keys. Its lines are those with no time in the cache."""
    words = set(re.findall(r"[\w+/=.-]{6,}", message))
    for entry in list(linecache.cache.values()):
        for line in entry[2] if len(entry) == 4 and entry[1] is None else ():
            for word in words.intersection(re.findall(r"""["']([\w+/=.-]+)["']""", line)):
                yield from [word] if is_random(word) or word in secrets_in(line) else []
