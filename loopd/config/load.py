"""Reading a config file, and saying what is wrong with it."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails, PydanticSerializationError

from loopd.config.options import NO_OPTIONS, RunOptions
from loopd.config.settings import Config
from loopd.config.table import ConfigTable, tables_in
from loopd.errors import InputError, check_utf8, did_you_mean, read_limited

MAX_BYTES = 2**20
MAX_KEY_PARTS = 100
"""The memory and time that tomllib needs grow with the square of the number of parts in a dotted key."""

_NAMED = "agents", "conditions"
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(rf"(?:^|[\[{{,])(?:{_KEY_PART}\.){{{MAX_KEY_PARTS}}}", re.MULTILINE)


def load_config(path: Path, earlier: Mapping[str, Any] | None = None, options: RunOptions = NO_OPTIONS) -> Config:
    check_utf8(path.absolute())
    options.apply(tables := _read_toml(path))
    source = f"{path} with --set" if options.settings else path
    try:
        config = Config.model_validate(tables, context={"folder": path.absolute().parent, "earlier": earlier})
        config.model_dump_json()
    except ValidationError as invalid:
        raise InputError("\n".join(f"{source}: {_explain(error)}" for error in invalid.errors())) from invalid
    except PydanticSerializationError as error:
        raise InputError(
            f"{path}: a path or a variable that the config uses is not UTF-8. Rename the file, or correct the variable."
        ) from error
    return config


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        text = read_limited(path, "config", MAX_BYTES).decode("utf-8-sig")
        if _DEEP_KEY.search(text):
            raise InputError(f"{path}: a key has more than {MAX_KEY_PARTS} parts. Is it the right file?")
        return tomllib.loads(text)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8. Save the file as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}. {_syntax_advice(text, error)}") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path}: a value is too long or nested too deeply. Is it the right file?") from error


def _syntax_advice(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Advice that quotes the bad line with escapes, because the character at fault is often invisible."""
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1 if place else -1].rstrip("\r")
    return (
        f"The line is {line!a:.120}. Write key = value with plain spaces. Put text in straight quotes, "
        "and a path with backslashes in single quotes."
    )


def _explain(error: ErrorDetails) -> str:
    place = ".".join(map(str, error["loc"]))
    match error["type"]:
        case "extra_forbidden":
            return f"unknown key {place}.{_suggest(error['loc'])}"
        case "value_error":
            text = str(error["ctx"]["error"])
            return f"{place}{': ' if place else ''}{text}{'' if text.endswith('?') else '.'}"
        case "model_type" | "dict_type":
            parent = ".".join(map(str, error["loc"][:-1]))
            fix = f"[{parent}.NAME]" if parent in _NAMED else f"[{place}]"
            return f"{place} must be a table. Put its keys under a line {fix}."
        case "list_type":
            return f"{place} must be a list. Write it in brackets: [{error['input']!r:.80}]."
        case _:
            return f"{place} = {error['input']!r:.80}: {error['msg'].replace('Input', 'it', 1)}."


def _suggest(location: tuple[int | str, ...]) -> str:
    *parents, key = map(str, location)
    if len(parents) == 2 and parents[0] in _NAMED and key[:1].isdigit():
        return f' Put a name that has a dot in quotes: [{parents[0]}."{parents[1]}.{key}"].'
    table: type[ConfigTable] = Config
    for name in parents:
        if name in table.model_fields:
            table = tables_in(table.model_fields[name].annotation)[0]
    homes = [name for name, field in Config.model_fields.items() if key in tables_in(field.annotation)[0].model_fields]
    if homes and not (parents[:1] == ["conditions"] and did_you_mean(key, table.model_fields)):
        return f" It belongs in the [{homes[0]}{'.NAME' * (homes[0] in _NAMED)}] table."
    return did_you_mean(key, table.model_fields) or f" The keys here are {', '.join(table.model_fields)}."
