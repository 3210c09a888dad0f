"""What the command line changes about a config: `--set`, `--route` and `--failed-in`."""

import tomllib
from typing import Any, Self, get_args, get_origin

from pydantic import BaseModel

from loopd.config.settings import Config
from loopd.config.table import ConfigTable, tables_in
from loopd.errors import InputError, did_you_mean

_MOST_CHARACTERS = 2**16
_MOST_KEY_PARTS = 6


class RunOptions(BaseModel, frozen=True):
    settings: list[str] = []
    """Each is KEY=VALUE. A later one wins."""
    routes: list[str] = []
    """Route ids and ranges. They replace the config's `only`, `skip`, `towns` and `scenarios`."""
    failed_in: list[str] = []
    """The runs in which those routes failed, if that is how they were chosen."""

    def then(self, later: Self) -> "RunOptions":
        """Combine the options that a run already has with those that it is given later."""
        return RunOptions(
            settings=[*(each for each in self.settings if each not in later.settings), *later.settings],
            routes=later.routes or self.routes,
            failed_in=list(dict.fromkeys([*self.failed_in, *later.failed_in])),
        )

    def apply(self, tables: dict[str, Any]) -> None:
        """Change a config's tables, as they were read from its file."""
        agents = {*tables["agents"]} if isinstance(tables.get("agents"), dict) else {*Config().agents}
        for setting in self.settings:
            _set(tables, *_parse(setting))
        for name, table in tables["agents"].items() if isinstance(tables.get("agents"), dict) else ():
            if name not in agents and not (isinstance(table, dict) and table.keys() & {"file", "profile"}):
                hint = did_you_mean(name, agents) or f" It has {', '.join(sorted(agents))}."
                raise InputError(f"--set: the config has no agent {name!r}.{hint} To add one, also set its file.")
        if self.routes:
            for key, value in {"only": self.routes, "skip": [], "towns": [], "scenarios": []}.items():
                _set(tables, ["routes", key], value)


NO_OPTIONS = RunOptions()


def _parse(setting: str) -> tuple[list[str], Any]:
    """The value is TOML, or else text. A key that takes text needs no quotes, so `1e-3` stays as it is written."""
    key, equals, text = setting.partition("=")
    is_plain = equals and len(setting) <= _MOST_CHARACTERS and key.count(".") < _MOST_KEY_PARTS and "\n" not in key
    parts, table = [], _toml(f"{key} = 0") if is_plain else None
    while isinstance(table, dict) and table:
        ((part, table),) = table.items()
        parts.append(part)
    if len(parts) < 2:
        raise InputError(f"--set: {key!r:.80} needs a table, a key and a value. Write it like --set simulator.slots=2.")
    value = (_toml(f"value = {text}") or {}).get("value", text)
    if value is text and text.lstrip()[:1] in ("[", "{") and not _takes_text(parts):
        raise InputError(
            f"--set: the value of {key} is not valid TOML. Close its brackets, and put its strings in quotes."
        )
    return parts, text if _takes_text(parts) and not isinstance(value, str) else value


def _toml(line: str) -> dict[str, Any] | None:
    try:
        return tomllib.loads(line) if "\n" not in line.strip() else None
    except (ValueError, RecursionError):
        return None


def _takes_text(parts: list[str]) -> bool:
    kind: Any = Config
    for part in parts:
        if get_origin(kind) is dict:
            kind = get_args(kind)[1]
        else:
            table = next(iter(tables_in(kind)), ConfigTable)
            kind = table.model_fields[part].annotation if part in table.model_fields else None
    return kind is str or (get_args(kind)[:1] == (str,) and get_origin(kind) not in (dict, list))


def _set(tables: dict[str, Any], parts: list[str], value: Any) -> None:
    for depth, part in enumerate(parts[:-1], start=1):
        tables = tables.setdefault(part, {})
        if not isinstance(tables, dict):
            raise InputError(f"--set: {'.'.join(parts[:depth])} is not a table, so set its whole value.")
    tables[parts[-1]] = value
