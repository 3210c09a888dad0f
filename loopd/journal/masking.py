"""Keeping secrets out of the log, and out of what views quote from the files beside it."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from enum import EnumType
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel

from loopd.contract.causes import Failure
from loopd.contract.encoding import encodable
from loopd.contract.secrets import Mask, mask_for, private
from loopd.journal.facts import is_compared
from loopd.text import Mark, without_colours

DIGESTS = "secrets.digests"
"""A file in the run's folder. It lets a view recognise the run's secrets, even if the view's shell lacks them."""
_DIGESTED_CHARACTERS = 12

Model = TypeVar("Model", bound=BaseModel)


@cache
def fields_with(mark: Mark, model: type[BaseModel]) -> frozenset[str]:
    """The fields with this mark and, unless the mark is PRIVATE, the fields whose type cannot hold free text."""
    fields = model.model_fields.items()
    marked = {name for name, field in fields if mark in field.metadata}
    return frozenset(marked | {name for name, field in fields if mark != Mark.PRIVATE and _is_fixed(field.annotation)})


def _is_fixed(kind: Any) -> bool:
    if get_origin(kind) in (Union, UnionType):
        return all(map(_is_fixed, get_args(kind)))
    return get_origin(kind) is Literal or kind in (int, float, bool, NoneType) or isinstance(kind, EnumType)


def masked(fact: Model, mask: Mask) -> Model:
    """A copy of an event, or of any other model, with its text masked so that it can be stored and shared."""
    kept = fields_with(Mark.UNMASKED, type(fact)) | ({"data"} if is_compared(fact) else set())
    changes = {name: new for name, old in fact if old and name not in kept and (new := _masked(old, mask)) != old}
    return fact.model_copy(update=changes) if changes else fact


def _masked(value: Any, mask: Mask) -> Any:
    if isinstance(value, BaseModel):
        return masked(value, mask)
    if isinstance(value, Failure):
        return Failure(value.cause, _masked(value.detail, mask))
    if isinstance(value, list) and value and isinstance(value[0], BaseModel):
        return [masked(item, mask) for item in value]
    return mask.within(_plain(value))


def _plain(value: Any) -> Any:
    if type(value) is str:
        return without_colours(encodable(value))
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    return type(value)(map(_plain, value)) if type(value) in (list, tuple) else value


class _Digested(NamedTuple):
    length: int
    start: str
    whole: str


def remember(mask: Mask, run_folder: Path) -> None:
    """Store digests of the mask's secrets in the run's folder. Raises OSError."""
    digested = {_Digested(len(one), _digest(one[:_DIGESTED_CHARACTERS]), _digest(one)) for one in mask.spellings}
    if new := digested.difference(_remembered(run_folder)):
        with open(run_folder / DIGESTS, "a", opener=private) as file:
            file.write("".join("\n{} {} {}".format(*one) for one in sorted(new)))


def mask_of_run(run_folder: Path, text: str) -> Mask:
    """A mask for this text, which is from one of the run's files."""
    by_start = defaultdict(list)
    for one in _remembered(run_folder):
        by_start[one.start].append(one)
    found = mask_for().spellings
    for size in {min(one.length, _DIGESTED_CHARACTERS) for alike in by_start.values() for one in alike}:
        for at in range(len(text) - size + 1):
            if alike := by_start.get(_digest(text[at : at + size])):
                whole = [part for one in alike if _digest(part := text[at : at + one.length]) == one.whole]
                found += whole or text[at : at + max(alike).length].split()[:1]  # The secret was cut short.
    return Mask(found)


def _remembered(run_folder: Path) -> Iterator[_Digested]:
    with suppress(FileNotFoundError):
        lines = (run_folder / DIGESTS).read_text(errors="replace")
        for length, start, whole in re.findall(r"^(\d{1,9}) (\w+) (\w+)$", lines, re.MULTILINE):
            yield _Digested(int(length), start, whole)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
