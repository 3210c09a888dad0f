"""What an evaluator is given: by a project's launch script, and by loopd.

A launch script may kill by name, or submit jobs. So a copy of it runs in namespaces of its own, among mock programs.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

ISOLATED = ["unshare", "--user", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]

_PYTHON = """
case "$*" in
  *leaderboard_evaluator*) call=$(mktemp "$HOME/calls/XXXXXXXX"); printf '%s\\0' "$@" > "$call"; env -0 > "$call.env" ;;
  *split_xml.py*|-\\ *) exec {python} "$@" ;;
esac
"""
_MOCKS = {"python": _PYTHON, "python3": _PYTHON, "sbatch": 'bash "$1" > /dev/null 2>&1; echo Submitted batch job 1'}
_MOCKS |= dict.fromkeys(["CarlaUE4.sh", "conda", "killall", "pkill", "scancel", "sleep", "squeue", "ss"], "")
_WITHOUT_WAITS = (
    "import runpy, sys, time; time.sleep = lambda _: None; sys.argv.pop(0); "
    "runpy.run_path(sys.argv[0], run_name='__main__')"
)

# As `sitecustomize`, it hears the evaluator's own parser read loopd's flags, and has it read the script's too.
_SPY = """
import argparse, json, os

def parse_known_args(parser, args=None, namespace=None, parse=argparse.ArgumentParser.parse_known_args):
    ours = parse(parser, args, namespace)
    if "--routes" in parser._option_string_actions and ours[0].agent:
        folder = os.path.dirname(__file__)
        theirs = [parse(parser, flags) for flags in json.load(open(folder + "/theirs.json"))]
        heard = {"ours": vars(ours[0]), "env": dict(os.environ), "theirs": [vars(each) for each, _ in theirs]}
        with open(folder + "/heard.json", "w") as file:
            json.dump({**heard, "unknown": [flag for _, flags in theirs for flag in flags]}, file)
        os._exit(1)
    return ours

argparse.ArgumentParser.parse_known_args = parse_known_args
"""


class Call(NamedTuple):
    script: str
    flags: list[str]
    env: dict[str, str]
    """Only what the launch script has exported."""


def calls_of(checkout, command, edits, python, home):
    """Each call of the evaluator. The checkout's scripts and routes are copied to `home/copy`.

    `edits` has patterns of the author's own paths, which any user must replace, and their places within the copy.
    """
    if subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("unshare cannot make namespaces here")
    copy, mocks = home / "copy", home / "mocks"
    for folder in (mocks, home / "calls"):
        folder.mkdir(parents=True)
    for name, text in _MOCKS.items():
        (mocks / name).write_text(f"#!/bin/bash\n{text.format(python=sys.executable)}\n")
        (mocks / name).chmod(0o755)
    for pattern in ("*.py", "*.txt", "eval_json/*", "**/*.sh", "**/split_xml.py", "**/*.xml"):
        for file in (file for file in checkout.glob(pattern) if "data_routes" not in file.parts):
            (target := copy / file.relative_to(checkout)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
            for theirs, ours in edits.items() if file.suffix in (".sh", ".py") else ():
                target.write_bytes(bytes(copy / ours).join(re.split(theirs.encode(), target.read_bytes())))
    shell = {"PATH": f"{mocks}:/usr/bin:/bin", "HOME": home, "CARLA_ROOT": mocks, "WORK_DIR": copy}
    shell |= {"LEADERBOARD_ROOT": copy / "leaderboard"}
    runs = [python, "-c", _WITHOUT_WAITS] if command[0].endswith(".py") else ["bash"]
    done = subprocess.run([*ISOLATED, *runs, *command], cwd=copy, env=shell, capture_output=True, text=True)
    calls = [_read(path, {*shell, "PWD", "OLDPWD", "SHLVL", "_", "LC_CTYPE"}) for path in home.glob("calls/" + "?" * 8)]
    assert calls, done.stdout + done.stderr
    return calls


def _read(path, inherited):
    words = path.read_text().split("\0")[:-1]
    at = next(at for at, word in enumerate(words) if "leaderboard_evaluator" in word)
    env = dict(line.split("=", 1) for line in path.with_suffix(".env").read_text().split("\0")[:-1])
    return Call(os.path.basename(words[at]), words[at + 1 :], {key: env[key] for key in env.keys() - inherited})


def spy_on_the_parser(folder: Path, calls):
    """Put the folder on the runner's path. The route child then leaves `heard.json` in it."""
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(_SPY)
    (folder / "theirs.json").write_text(json.dumps([call.flags for call in calls]))
    return folder / "heard.json"
