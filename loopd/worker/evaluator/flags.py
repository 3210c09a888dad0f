"""The evaluator's command line, made from the flags that its own parser declares."""

from __future__ import annotations

import argparse
import json
import linecache
import re
import traceback
from typing import Any, Callable, NoReturn

from loopd.worker.evaluator.evaluator_modules import Unfit, Wrapper, around

_ESSENTIAL = ("routes", "checkpoint", "agent", "port")
_ARGUMENT = re.compile(r"--([\w-]+)=(.*)", re.DOTALL)


def _spelling(flag: str) -> str:
    """`--trafficManagerPort` and `--traffic-manager-port` are one flag."""
    return flag.replace("-", "").replace("_", "").lower()


def command_line(declared: list[str], values: dict[str, Any], extra: list[str]) -> list[str]:
    """Return the user's own flags, and each of `values` that the evaluator has a flag for. True gives a bare flag."""
    flags = {_spelling(flag): flag for flag in declared if flag.startswith("--")}
    for name in _ESSENTIAL:
        if name not in flags:
            raise Unfit(f'it has no flag --{name}. Run it with runner.kind = "command"')
    for flag in (word.partition("=")[0] for word in extra if word.startswith("--")):
        if _spelling(flag) in map(_spelling, values):
            raise Unfit(f"loopd sets the flag {flag} itself. Remove it from runner.flags")
    known = ((flags.get(_spelling(name)), value) for name, value in values.items())
    given = (flag if value is True else f"{flag}={value}" for flag, value in known if flag and value is not None)
    return [*extra, *given]


def install(values: dict[str, Any], extra: list[str], on_parsed: Callable[[], None] = lambda: None) -> None:
    """Give these arguments to the evaluator's parser. Any other parser, such as an agent's, is left alone.

    A project's launcher may import the evaluator, and set arguments that the parser lacks. So a flag in `extra` that
    the parser lacks is still set, if the script reads it.
    """

    def refuse(message: str) -> NoReturn:
        raise Unfit(f"it rejects its command line: {message}. Correct runner.flags")

    @around(argparse.ArgumentParser, "parse_known_args")
    def _(parse: Wrapper, parser: Any, args: Any = None, namespace: Any = None) -> Any:
        declared = list(parser._option_string_actions)
        if args is not None or "--routes" not in declared:
            return parse(parser, args, namespace)
        parser.error = refuse
        parsed, unknown = parse(parser, command_line(declared, values, extra), namespace)
        for word in unknown:
            found = _ARGUMENT.fullmatch(word)
            if not found or not re.search(rf"(arg\w*\.|['\"]){found[1].replace('-', '_')}\b", _calling_script()):
                refuse(f"it has no flag {word.partition('=')[0]}")
            setattr(parsed, found[1].replace("-", "_"), _value(found[2]))
        on_parsed()
        return parsed, []


def _calling_script() -> str:
    """The text of the file that is parsing its command line."""
    files = [frame.filename for frame in traceback.extract_stack() if frame.name == "main"]
    return "".join(linecache.getlines(files[-1]))


def _value(text: str) -> Any:
    """No parser declares this flag's type, so read it as JSON (such as a number or `true`), or else as text."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def values_for(**given: Any) -> dict[str, Any]:
    """The values that loopd sets, by the names of the stock flags. The user may not set a flag whose value is None."""
    return {"repetitions": 1, "resume": None, "routes_subset": None, "use_existing_server": True, **given}
