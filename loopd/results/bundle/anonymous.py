"""Taking user names, hosts and paths out of a log, for double-blind review.

Settings that only describe the site are emptied. In all other text, each path, address and known name is replaced by a
numbered stand-in. The same original always gets the same number, so the parts of a bundle still agree.
"""

import ipaddress
import os
import pwd
import re
import socket
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import PurePosixPath
from typing import Any

from pydantic import BaseModel

from loopd.config.conditions import ConditionLabel
from loopd.config.fingerprint import DIGEST, Part, PartKey
from loopd.journal.masking import fields_with
from loopd.text import Mark

CANNOT_REMOVE = (
    "These are not removed: the names of agents, conditions, routes, Python modules and classes; dates; "
    "the clips' images; and any other words in reasons, in an agent's config and in its messages."
)

# An event's types say which of its fields are kept. A stored config and a note's data have no types, so keys decide.
_KEPT = {"kind", "rules", "town"}
_EMPTIED = {"env", "command", "model_command", "stop", "notify", "endpoints", "peers", "cluster", "serve"}
_HOST_FIELDS = {"host", "node", "excluded", "daemon_host", "listen", "endpoints", "nodelist", "exclude", "peers"}
_SITE_FIELDS = {"partition", "account", "mail-user", "qos", "reservation"}
_PATH_FIELDS = {
    "file", "python", "cwd", "path", "root", "checkout", "checkpoint", "config", "config_path", "program",
    "carla_root", "scenario_runner_root", "inputs", "own", "changed", "code", "made",
}  # fmt: skip
_NOBODY_IN_PARTICULAR = {"localhost", "root", "user", "admin", "carla", "ubuntu", "nobody", "shared", "default", "gpu"}

_IN_A_PATH = r"""[^\s"'`,;:()\[\]{}<>|\\=]"""
_PATH = "|".join(
    (
        r"""(?<=["'])(?:/|~/|[A-Za-z]:\\)[^"'\n]{1,4096}?(?=\\?["'])""",
        r"""(?:\b[A-Za-z]:\\|\\\\\w[\w.$-]{1,80}\\)[^\s"']*""",
        r"""\b[a-z][a-z+]{1,15}://[^\s"'<>]+""",
        rf"(?<!{_IN_A_PATH}){_IN_A_PATH}*/{_IN_A_PATH}*",
    )
)
_NO_ONES_PATH = re.compile(r"(\w{0,2}|[\d.]+)(/(\w{0,2}|[\d.]+))?\.?|(leaderboard|srunner|agents)/[\w/]+\.py\.?")
_ADDRESS = re.compile(
    r"(?<![\w.+-])[\w.+-]+@[\w.-]*\w"
    r"|(?<![\w.-])(?:[\w-]+\.)+(?:com|org|net|edu|gov|io|ai|local|internal|lan|corp|cluster|cn|de|uk|fr|jp|kr|ch|ca|eu)"
    r"(?:\.[a-z]{2})?(?![\w-]|\.\w)"
    r"|(?<![\w.])[1-9]\d{0,2}(?:\.\d{1,3}){3}(?!\.?\d)"
    r"|(?<![\w:])[\da-f]{1,4}(?::[\da-f]{0,4}){2,7}(?![\w:])",
    re.IGNORECASE,
)
_HOME = re.compile(r"(?:/(?:home\w*|users?|u|people|scratch)/|\\Users\\+)([^/\\\"'\s:,;)]+)", re.IGNORECASE)
_HOST_IN_TEXT = re.compile(
    r"""\bhost(?:name)?\\?["']? ?[=:] ?\\?["']([\w.-]+)|(?:\bssh |\w@|jobs named \S+ dial )(\w[\w.-]*)"""
)
_LOGIN = re.compile(r"(?<![\w.+-])([\w.+-]+)@\w")
_DIGEST = re.compile(r"(sha256:)?[0-9a-f]{16,64}")
_VARIABLE_OF_A_CONDITION = re.compile(rf'(\benv\.[^\s=]+ = \\?")({DIGEST}[0-9a-f]+)')


class Anonymiser:
    def __init__(self, events: Iterable[dict[str, Any]], *owners: int) -> None:
        """`events` are the events of all the bundle's runs. `owners` are the user ids that own the log files."""
        texts, plans = set[tuple[str, str]](), []
        for event in events:
            texts.update(_texts(event))
            plans += [event] if event["event"] in ("run_started", "plan_extended") else []
        self.agents = [name for plan in plans for name in plan["agents"]]
        self._chosen = {*self.agents, *(route["id"] for plan in plans for route in plan["routes"])}
        tables = (table for plan in plans for table in plan["config"].get("agents", {}).values())
        labels = [ConditionLabel.model_validate(table["condition"]) for table in tables if "condition" in table]
        self._chosen |= {name for label in labels for name in (label.agent, label.name)}
        # AGENT@CONDITION looks like USER@HOST, but must not be replaced.
        full_names = sorted({re.escape(label.full_name) for label in labels}, key=len, reverse=True)
        self._full_names = re.compile(rf"(?<![\w+-])({'|'.join(full_names) or '(?!)'})(?![\w-])")
        found = _names_in({(key, self._full_names.sub(" ", text) if "@" in text else text) for key, text in texts})
        self._numbers: dict[str, dict[str, int]] = {}
        self._kinds = {name.lower(): kind for kind, name in sorted([*_local_names(owners), *found])}
        names = sorted(filter(_identifies, self._kinds), key=len, reverse=True)
        # A short name is matched only as a whole word, since it may be part of an ordinary word.
        words = (re.escape(name) if len(name) > 4 else rf"(?<![a-z]){re.escape(name)}(?![a-z])" for name in names)
        self._names = re.compile("|".join(words) or "(?!)", re.IGNORECASE)
        known = (rf"{re.escape(path)}{_IN_A_PATH}*|" for path in sorted(_odd_paths(texts), key=len, reverse=True))
        self._paths = re.compile("".join(known) + _PATH)
        self.text = cache(self._text)

    def revealing_names(self) -> list[str]:
        """The names of agents and routes that contain a user's or a host's name."""
        return sorted(name for name in self._chosen if self._names.search(name))

    def fields(self, model: BaseModel, table: dict[str, Any]) -> dict[str, Any]:
        """Anonymise `table`, which is the masked JSON form of `model`. `model` is an event or a part of one."""
        public, private = (fields_with(mark, type(model)) for mark in (Mark.PUBLIC, Mark.PRIVATE))

        def shared(name: str, value: Any, stored: Any) -> Any:
            if name in private:
                return type(stored)()
            if isinstance(value, BaseModel):
                return self.fields(value, stored)
            if isinstance(value, list) and value and isinstance(value[0], BaseModel):
                return list(map(self.fields, value, stored))
            return stored if name in public and not str(stored).startswith("/") else self._within(stored, name)

        return {self._key(name): shared(name, getattr(model, name), stored) for name, stored in table.items()}

    def _within(self, content: Any, key: str = "") -> Any:
        if key in _EMPTIED and isinstance(content, str | list | dict):
            return type(content)()
        if isinstance(content, dict):
            return {self._key(name): self._within(item, name) for name, item in content.items()}
        if isinstance(content, list):
            return [self._within(item, key) for item in content]
        if not isinstance(content, str) or (key in _KEPT and not content.startswith("/")):
            return content
        # Replace the digest of a variable's value too, as a reader could use it to confirm a guess.
        if key.startswith("$") or re.search(r"\.env\b", key) or (key.startswith("env.") and content.startswith(DIGEST)):
            return self._stand_in("value", content)
        return self._stand_in("host", content) if key in ("host", "node") and content else self.text(content)

    def _key(self, name: str) -> str:
        key = PartKey.parse(name)
        is_chosen = key.part in (Part.AGENT_FILE, Part.SETTING) and key.name in self._chosen
        return name if name.isidentifier() or is_chosen else self.text(name)

    def _text(self, text: str) -> str:
        if text in self._chosen or _DIGEST.fullmatch(text):
            return text
        text = _VARIABLE_OF_A_CONDITION.sub(lambda found: found[1] + self._stand_in("value", found[2]), text)
        parts = self._full_names.split(self._paths.sub(self._path, text))
        parts[::2] = [_ADDRESS.sub(self._address, part) for part in parts[::2]]
        return self.names("".join(parts))

    def names(self, text: str) -> str:
        """Replace only the names of users and hosts, so that source code stays valid."""
        return self._names.sub(lambda name: self._stand_in(self._kinds.get(name[0].lower(), "user"), name[0]), text)

    def _path(self, found: re.Match[str]) -> str:
        """The suffix stays, so that a reviewer can tell weights from code."""
        if _NO_ONES_PATH.fullmatch(found[0]):
            return found[0]
        path = found[0].rstrip(".")
        suffix = PurePosixPath(path).suffix
        suffix = suffix if re.fullmatch(r"\.(py|sh|so|pth?|ckpt|bin|safetensors|json|xml|toml|ya?ml)", suffix) else ""
        return f"/{self._stand_in('path', path)}{suffix}{found[0][len(path) :]}"

    def _address(self, found: re.Match[str]) -> str:
        try:
            is_harmless = ipaddress.ip_address(found[0]).is_loopback
        except ValueError:
            is_harmless = ":" in found[0]  # such as a time of day
        return found[0] if is_harmless else self._stand_in("host", found[0])

    def _stand_in(self, kind: str, original: str) -> str:
        numbers = self._numbers.setdefault(kind, {})
        return f"{kind}{numbers.setdefault(original if kind == 'path' else original.lower(), len(numbers) + 1)}"


def _texts(content: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Yield each string, including the keys of tables, with the name of its field."""
    if isinstance(content, str):
        yield key, content
    elif isinstance(content, dict):
        for name, item in content.items():
            yield from [] if name.isidentifier() else [(key, name)]
            yield from _texts(item, name)
    elif isinstance(content, list):
        for item in content:
            yield from _texts(item, key)


def _local_names(owners: Iterable[int]) -> Iterator[tuple[str, str]]:
    yield from _host_names(socket.gethostname())
    yield from (("user", os.environ.get(variable, "")) for variable in ("USER", "LOGNAME"))
    for user in {*owners, os.getuid()} - {0}:
        try:
            entry = pwd.getpwuid(user)
        except KeyError:
            continue  # A container's user, or another machine's, has no entry here.
        yield from (("user", name) for name in (entry.pw_name, *entry.pw_gecos.partition(",")[0].split()))


def _names_in(texts: set[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    for key, text in texts:
        if key in _HOST_FIELDS:
            for host in re.findall(r"[A-Za-z][\w.-]*", text):
                yield from _host_names(host)
        elif key in _SITE_FIELDS:
            yield from (("site", name) for name in text.split(","))
        for found in _HOST_IN_TEXT.finditer(text):
            yield from _host_names(found[1] or found[2])
        yield from (("user", name) for name in (*_HOME.findall(text), *_LOGIN.findall(text)))


def _host_names(host: str) -> list[tuple[str, str]]:
    return [("host", host), ("host", host.partition(".")[0])]


def _identifies(name: str) -> bool:
    return len(name) > 1 and name not in _NOBODY_IN_PARTICULAR and any(map(str.isalpha, name))


def _odd_paths(texts: set[tuple[str, str]]) -> set[str]:
    """The known paths that end in a name with a space, a bracket or the like. A pattern cannot find where they end."""
    paths = {text for key, text in texts if key in _PATH_FIELDS and text.startswith("/")}
    whole = {str(place) for path in map(PurePosixPath, paths) for place in (path, *path.parents)}
    return {path for path in whole if not re.fullmatch(f"{_IN_A_PATH}*", PurePosixPath(path).name)}
