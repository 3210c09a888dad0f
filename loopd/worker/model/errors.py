"""Describes an exception from the user's code in one line, with the place where it was raised."""

from __future__ import annotations

import dis
import linecache
import os
import re
import traceback
from contextlib import suppress
from functools import lru_cache

from loopd.contract.encoding import encodable
from loopd.contract.secrets import Mask, is_random, secrets_in
from loopd.contract.torchscript import without_torchscript_traceback
from loopd.worker.model.environment import plain_environ

MAX_MESSAGE_CHARACTERS = 1000
_MOST_CAUSES = 5
_MOST_READ = 10**6
PRIVATE_VALUES: set[str] = set()
"""Values of the agent's `env`, and the secrets of its `config`, which the log must not quote."""

_WORKER = os.path.dirname(os.path.dirname(os.path.abspath(__file__))) + os.sep
_QUOTED_FRAME = re.compile(r'^( +)File ".*", line \d+.*\n(?:\1 .*\n)*', re.MULTILINE)


def describe(error: BaseException, agent_file: str = "") -> str:
    """Describe the error and where it was raised. If that is outside the agent's file, name the agent's line too."""
    message = f"the agent called sys.exit({error.code!r})" if isinstance(error, SystemExit) else str(error)
    text = f"{type(error).__name__}: {_short(message)}".rstrip(": ")
    if isinstance(error, FileNotFoundError) and isinstance(error.filename, str) and not os.path.isabs(error.filename):
        with suppress(OSError):
            text += f", in the working folder {encodable(os.getcwd())}"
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
    """Describe the error's root causes. An agent may wrap a machine error in its own, and the judge must see it."""
    errors, firsts = [error], []
    for each in errors:
        earlier = [one for one in _causes_of(each) if one not in errors]
        errors += earlier
        if not earlier and each is not error:
            firsts.append(f", from {type(each).__name__}: {_short(str(each))}")
    return "".join(list(dict.fromkeys(firsts))[:_MOST_CAUSES])


def _causes_of(error: BaseException) -> list[BaseException]:
    # Before Python 3.11, this class comes from a backport package.
    if any(kind.__name__ == "BaseExceptionGroup" for kind in type(error).__mro__):
        return list(error.exceptions)  # type: ignore[attr-defined]
    # When a write fails, torch.save fails again as it closes the file, and raises only that.
    is_second = type(error) is RuntimeError and "unexpected pos" in str(error)
    if (is_second and not isinstance(error.__context__, RuntimeError)) or _is_raised_in_its_place(error):
        return [error.__context__] if error.__context__ else []
    return [] if error.__cause__ is None else [error.__cause__]


def _is_raised_in_its_place(error: BaseException) -> bool:
    """Whether this error was raised, without `from`, in an `except` block that caught a possible machine error.

    Only an explicit `raise` counts. Any other error in such a block is a separate bug.
    """
    caught, last = error.__context__, error.__traceback__
    if error.__suppress_context__ or isinstance(error, AssertionError):
        return False
    if not (isinstance(caught, (OSError, MemoryError, RuntimeError)) and caught.__traceback__ and last):
        return False
    while last.tb_next:
        last = last.tb_next
    is_raise = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return is_raise and last.tb_frame is caught.__traceback__.tb_frame


def _short(message: str) -> str:
    """Shorten a message, and keep both ends, because the cause often comes last. Quoted source lines are removed."""
    message = message[:_MOST_READ]
    mask = mask_for_the_agents(message)
    text = _QUOTED_FRAME.sub("", without_torchscript_traceback(mask(message))).rstrip()
    half = MAX_MESSAGE_CHARACTERS // 2
    return encodable(f"{text[:half]} ... {text[-half:]}" if len(text) > MAX_MESSAGE_CHARACTERS else text)


def mask_for_the_agents(text: str) -> Mask:
    """Return a mask for the secrets in a text that comes from the agent.

    The worker must do this, because the daemon does not know secrets that are on another host, in the agent's code, or
    exported by the agent.
    """
    lines = _lines_by_literal(len(linecache.cache))
    literals = lines.keys() & re.findall(r"[\w+/=.-]{6,}", text)
    in_code = (word for word in literals if is_random(word) or any(word in secrets_in(line) for line in lines[word]))
    with plain_environ():
        return _mask(frozenset([*PRIVATE_VALUES, *in_code]), tuple(os.environ.items()))


@lru_cache(maxsize=8)
def _mask(secrets: frozenset[str], variables: tuple[tuple[str, str], ...]) -> Mask:
    return Mask([*secrets, *secrets_in(dict(variables))])


@lru_cache(maxsize=1)
def _lines_by_literal(_files: int) -> dict[str, list[str]]:
    """Map each quoted word in the pinned code to its lines. Pinned files have no modification time in `linecache`."""
    found: dict[str, list[str]] = {}
    for entry in list(linecache.cache.values()):
        for line in entry[2] if len(entry) == 4 and entry[1] is None else ():
            for word in re.findall(r"""["']([\w+/=.-]{6,})["']""", line):
                found.setdefault(word, []).append(line)
    return found
