"""A run's fingerprint: all that must stay the same for it to resume. It is stored as a table of texts."""

import hashlib
import re
from enum import Enum
from typing import Annotated, NamedTuple

from pydantic import PlainSerializer, PlainValidator

DIGEST = "sha256:"


class Part(Enum):
    """The value is how a key of this kind begins in a log. The key's name follows it."""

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
"""The first two releases had one digest for a whole `env`, made after masking."""

SEEDING = setting("runner.seeding")
"""Under an evaluator. It is stored even if the config leaves it to the checkout."""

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
    """A text is digested if it holds a secret of the shell's, and shells differ."""
    return then == now or (then is not None and now is not None and (digest(then) == now or then == digest(now)))
