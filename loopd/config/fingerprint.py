"""A run's fingerprint: all that must stay the same for it to resume. It is stored as a table of texts."""

import hashlib
import re
from enum import Enum
from typing import Annotated, NamedTuple

from pydantic import PlainSerializer, PlainValidator

DIGEST = "sha256:"


class Part(Enum):
    """The kinds of key in a fingerprint. In a log, a key is stored as this value followed by the key's name."""

    SIMULATOR_KIND = "the kind of simulator"
    RULES = "the rule set"
    ROUTE = "route "
    ROUTE_XML = "the XML of route "
    ROUTE_FILE = "the route file"
    AGENT_FILE = "the file of agent "
    COMMAND_SCRIPT = "the script "
    EVALUATOR_PACKAGE = "the evaluator's package "
    EVALUATOR_SCRIPT = "the evaluator's script"
    SCENARIOS_FILE = "the scenarios file"
    SETTING = ""


class PartKey(NamedTuple):
    part: Part
    name: str = ""

    def __str__(self) -> str:
        return self.part.value + self.name

    def is_of(self, agent: str) -> bool:
        of_its_table = re.fullmatch(rf"agents\.{re.escape(agent)}\.(env\..*|\w+)", self.name)
        return bool(of_its_table) if self.part is Part.SETTING else self == (Part.AGENT_FILE, agent)

    @classmethod
    def parse(cls, stored: object) -> "PartKey":
        part = next(part for part in Part if str(stored).startswith(part.value))
        return cls(part, str(stored).removeprefix(part.value))


def setting(name: str) -> PartKey:
    return PartKey(Part.SETTING, name)


EACH_VARIABLE = setting("a key for each variable")
"""Marks a fingerprint that has one key for each variable. Releases 15b5e12 and 2ab914e stored one digest for a whole
`env`, made after masking."""

SEEDING = setting("runner.seeding")
"""Stored under an evaluator, even if the config has no `seeding` and the checkout decides it."""

Fingerprint = dict[Annotated[PartKey, PlainValidator(PartKey.parse, str), PlainSerializer(str, str)], str]


def digest(content: str | bytes) -> str:
    return DIGEST + hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()[:16]


def differences(then: Fingerprint, now: Fingerprint) -> list[str]:
    def describe(key: PartKey) -> str:
        if key not in then or key not in now:
            return f"{key} was {'added' if key in now else 'removed'}"
        return f"{key} changed" if DIGEST in then[key] + now[key] else f"{key} was {then[key]}, and is now {now[key]}"

    return [describe(key) for key in then | now if not _is_same(then.get(key), now.get(key))]


def _is_same(then: str | None, now: str | None) -> bool:
    """A text also matches its own digest: it is stored as a digest if it holds a secret from the shell, and the shell
    may differ between starts."""
    return then == now or (then is not None and now is not None and (digest(then) == now or then == digest(now)))
