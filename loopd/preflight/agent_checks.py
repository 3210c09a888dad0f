"""The checks of an agent that need none of its code to run."""

import ast
import fnmatch
import json
import os
import shutil
import subprocess
import warnings
from collections.abc import Collection, Iterator
from pathlib import Path

from loopd import bundled
from loopd.config.agent import BUNDLED, Agent
from loopd.config.interpreter import Interpreter
from loopd.config.profiles import load_profile
from loopd.errors import InputError, did_you_mean, read_limited
from loopd.process.interpreters import python_command

MAX_FILE_BYTES = 2**22
ANSWER_SECONDS = 60
_PARSE = "import ast, sys; ast.parse(sys.stdin.buffer.read())"
_LIST_MISSING = """
import sys
sys.path = [folder for folder in sys.path if folder]  # An agent's working directory is not on its path.
import importlib.util, json
sys.path += json.loads(sys.argv[1])
print(*(name for name in sys.argv[2:] if not importlib.util.find_spec(name)))
"""


def problems(name: str, agent: Agent) -> list[str]:
    """Return the agent's problems. Each text names a problem and its fix."""
    found = [] if agent.in_process else [*_interpreter(agent)]
    if agent.checkout and not agent.checkout.is_dir():
        found.append(f"the checkout {agent.checkout} is not a folder. Correct the path.")
    else:
        found += [*_file(agent.file, agent.python), *_folders(agent), *_profile(agent)]
    return [f"agents.{name}: {problem}" for problem in found]


def _interpreter(agent: Agent) -> Iterator[str]:
    if not shutil.which(agent.python.program, path=agent.env.get("PATH")):
        yield f"the interpreter {agent.python} is missing, or not a program. Set python to the agent's bin/python."
    elif agent.profile:
        yield from _preset_modules(agent, load_profile(agent.profile).imports)


def missing_modules(agent: Agent, modules: Collection[str]) -> list[str]:
    """The modules that the agent's interpreter cannot find. It imports none of them, so no code of theirs runs."""
    env = os.environ | agent.env
    carla_api = [Path(env["CARLA_ROOT"], "PythonAPI", "carla")] if env.get("CARLA_ROOT") else []
    folders = [str(folder) for folder in (agent.file.parent, *agent.path, *carla_api)]
    command = [*python_command(agent.python, agent.env), "-c", _LIST_MISSING, json.dumps(folders), *modules]
    cwd = agent.cwd if agent.cwd and agent.cwd.is_dir() else None
    output = subprocess.check_output(command, cwd=cwd, env=env, text=True, timeout=ANSWER_SECONDS)
    return [module for module in output.split() if module in modules]


def _preset_modules(agent: Agent, modules: list[str]) -> Iterator[str]:
    try:
        absent = missing_modules(agent, modules)
    except (OSError, subprocess.SubprocessError) as error:
        yield f"the interpreter {agent.python} does not run ({type(error).__name__}). Correct the key python."
        return
    if missing := [module for module in absent if module != "agents"]:
        yield (
            f"{agent.python} lacks {', '.join(missing)}. "
            f"Set python to the interpreter of {agent.profile}'s own environment."
        )
    if "agents" in absent:
        yield f"{agent.profile} imports CARLA's agents package. Set CARLA_ROOT to the folder that holds PythonAPI/."


def _file(file: Path, python: Interpreter) -> Iterator[str]:
    if not file.is_file():
        cause = "is a folder" if file.is_dir() else "does not exist"
        yield f"the agent's file {file} {cause}. Correct the path.{_nearest(file)}"
        return
    try:
        source = read_limited(file, "agent's file", MAX_FILE_BYTES)
        with warnings.catch_warnings(action="ignore"):
            has_entry_point = any(map(_may_bind_entry_point, ast.walk(ast.parse(source))))
    except InputError as error:
        yield str(error)
        return
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        if not _parses_in(python, source):
            place, cause = getattr(error, "lineno", None) or 1, getattr(error, "msg", repr(error))
            yield (
                f"{file}, line {place}: syntax error: {cause}. "
                "Correct it, or set python to a version that can parse it."
            )
            return
        has_entry_point = b"get_entry_point" in source or b"import *" in source
    if not has_entry_point:
        yield f"{file} has no get_entry_point(). Add one that returns the name of the agent's class."


def _may_bind_entry_point(node: ast.AST) -> bool:
    match node:
        case ast.FunctionDef(name=name) | ast.Name(id=name, ctx=ast.Store()):
            return name == "get_entry_point"
        case ast.alias():
            return (node.asname or node.name) in ("get_entry_point", "*")
    return False


def _parses_in(python: Interpreter, source: bytes) -> bool:
    """The agent's Python may be newer than loopd's, so it may accept syntax that loopd's own rejects."""
    command = [*python_command(python), "-c", _PARSE]
    try:
        subprocess.run(command, input=source, capture_output=True, timeout=ANSWER_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return False
    return True


def _nearest(file: Path) -> str:
    names = [path.name for path in file.parent.glob("*.py")]
    if file.parent == bundled.AGENTS:
        return did_you_mean(BUNDLED + file.stem, (BUNDLED + name.removesuffix(".py") for name in names))
    return did_you_mean(file.name, names)


def _folders(agent: Agent) -> Iterator[str]:
    if agent.cwd and not agent.cwd.is_dir():
        yield f"the working directory {agent.cwd} is not a folder. Correct cwd."
    for entry in agent.path:
        if not entry.exists():
            yield (
                f"{entry}, which is in the agent's path, does not exist. "
                f"Correct {'checkout' if agent.profile else 'path'}."
            )


def _profile(agent: Agent) -> Iterator[str]:
    if not (agent.profile and agent.checkout and agent.checkpoint):
        return
    profile = load_profile(agent.profile)
    for need, fix in profile.at(agent.checkout, agent.checkpoint).needs.items():
        path = Path(os.path.normpath(need))
        if not path.exists() and not fnmatch.filter((entry.name for entry in path.parent.glob("*")), path.name):
            yield f"{agent.profile} needs {path}, which is missing. {fix}."
    if profile.splits_config and agent.config.count("+") > profile.agent["config"].count("+"):
        yield f"{agent.profile} would split {agent.config} at a + in a path. Use a symbolic link whose path has no +."
