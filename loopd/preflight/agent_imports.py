"""Finds modules that an agent's file imports and its interpreter lacks, without running the agent's code.

Only `doctor` makes this check. Code can extend its import path in ways that reading cannot show, so it must not refuse
a run.
"""

import ast
import re
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import suppress

from loopd.config.agent import Agent
from loopd.errors import InputError, Problem, read_limited
from loopd.preflight.agent_checks import MAX_FILE_BYTES, missing_modules
from loopd.slot.runners import Runner

_CHANGES_THE_PATH = re.compile(r"sys\.(?:meta_)?path|sys\.modules|addsitedir|path\.(?:insert|append)|setup_root")
_IN_A_CHECKOUT = "Add its folder to the agent's `path`, or run the agent under its evaluator (runner.kind)"
_FIXES = {
    "agents": "This is CARLA's package. Set CARLA_ROOT to the folder that holds PythonAPI/",
    "leaderboard": _IN_A_CHECKOUT,
    "srunner": _IN_A_CHECKOUT,
}


def problems(runner: Runner) -> Iterator[Problem]:
    """An agent that has another problem, such as a file that does not parse, is left to the other checks."""
    config = runner.plan.config
    for name in config.agents if config.runner.kind != "command" else ():
        with suppress(InputError, OSError, SyntaxError, ValueError, RecursionError, subprocess.SubprocessError):
            agent = runner.agent(name)
            if agent.in_process:
                update = {"python": config.runner.python, "path": [*agent.path, *config.runner.path]}
                agent = agent.model_copy(update=update | {"env": config.runner.env | agent.env})
            if not (agent.by_hand or agent.profile):
                key = "runner.python" if agent.in_process else "the agent's `python`"
                yield from _missing_imports(agent, key, on_this_host=not config.cluster)


def _missing_imports(agent: Agent, key: str, on_this_host: bool) -> Iterator[Problem]:
    with warnings.catch_warnings(action="ignore"):
        statements = ast.parse(read_limited(agent.file, "agent's file", MAX_FILE_BYTES)).body
    modules = {module for statement in statements for module in _imported_by(statement)} - {"loopd"}
    missing, is_certain = missing_modules(agent, modules), on_this_host
    for statement in statements:
        for module in _imported_by(statement):
            if module in missing:
                missing.remove(module)
                fix = _FIXES.get(module, f"Install it there, or set {key} to another, or add its folder to `path`")
                doubt = "" if is_certain else " Ignore this if it is found at run time, which `doctor --load` shows."
                text = f"{agent.file}, line {statement.lineno}: imports {module}, which {agent.python} lacks. {fix}."
                yield Problem(text + doubt, warning=not is_certain)
            elif _is_own(agent, module):
                is_certain = False  # A module of the project's own may extend the path.
        is_certain = is_certain and not _CHANGES_THE_PATH.search(ast.unparse(statement))


def _imported_by(statement: ast.stmt) -> list[str]:
    """Top-level packages. An import inside `try`, `if` or a function may be optional, so it is not looked at."""
    match statement:
        case ast.Import(names=names):
            return [alias.name.partition(".")[0] for alias in names]
        case ast.ImportFrom(module=str(module), level=0):
            return [module.partition(".")[0]]
    return []


def _is_own(agent: Agent, module: str) -> bool:
    places = (folder / name for folder in (agent.file.parent, *agent.path) for name in (module, f"{module}.py"))
    return module not in _FIXES and any(place.exists() for place in places)
