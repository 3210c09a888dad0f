"""Follows a page of the manual as a reader would. docs/contributing/manual.md says what each code block means."""

import os
import re
import subprocess
import tomllib
from pathlib import Path

from tests.support import LOOPD, ROOT
from tests.support.runs import as_toml

DOCS = ROOT / "docs"
PROMPT = "(Pdb) "


def blocks(page):
    """Each code block's language, file names and text."""
    found = re.findall(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```', page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, title.split(), text) for language, title, text in found]


def follow(page, folder, home):
    env = {name: value for name, value in os.environ.items() if name not in ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")}
    env |= {"HOME": str(home), "COLUMNS": "120", "PATH": f"{Path(LOOPD[0]).parent}:{env['PATH']}"}
    for language, names, text in blocks(page):
        for file in (folder / name for name in names):
            file.write_text(_edited(file.read_text(), language, text) if file.exists() else text)
        for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:] if language == "console" else ():
            command, *shown = step.splitlines()
            typed = "".join(f"{line.removeprefix(PROMPT)}\n" for line in shown if line.startswith(PROMPT))
            merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            done = subprocess.run(["bash", "-c", command], input=typed, cwd=folder, env=env, check=False, **merged)
            print(f"$ {command}\n{done.stdout}")
            yield command, [line for line in shown if not line.startswith(PROMPT)], done


def _edited(old, language, text):
    if language == "toml":
        tables = _merged(tomllib.loads(old), tomllib.loads(text))
        return "".join(f"{name} = {as_toml(table)}\n" for name, table in tables.items())
    before, after = ("".join(line[1:] for line in text.splitlines(True) if line[0] == sign) for sign in "-+")
    assert before in old
    return old.replace(before, after)


def _merged(old, new):
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new


def lines_not_printed(shown, output):
    """Each line that the page shows must be a whole line of the output, in order."""
    printed = map(_without_spacing_and_clock, output.replace(PROMPT, "").splitlines())
    patterns = {line: ".*".join(map(re.escape, _without_spacing_and_clock(line).split("…"))) for line in shown}
    wanted = [line for line in shown if line.strip() not in ("", "…")]
    return [line for line in wanted if not any(re.fullmatch(patterns[line], each) for each in printed)]


def _without_spacing_and_clock(line):
    return re.sub(r"^\d\d:\d\d:\d\d ", "", " ".join(line.split()))
