"""Two files in the run's folder that only the run's owner can read.

`settings.json` has each agent's `env` with its values, and digests of the shell variables that the agent inherits.
`options.json` has the command-line options that override the config.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from loopd.config.agent import Agent
from loopd.config.environment import is_of_the_session
from loopd.config.fingerprint import digest
from loopd.config.options import RunOptions
from loopd.config.plan import Plan
from loopd.contract.secrets import MASK, private, without_credentials
from loopd.errors import InputError
from loopd.formats.results import read_json
from loopd.journal.state import RunState

SETTINGS, OPTIONS = "settings.json", "options.json"


def stored_settings(run_folder: Path) -> dict[str, Any]:
    return _read(run_folder / SETTINGS)


def stored_options(run_folder: Path) -> RunOptions:
    try:
        return RunOptions.model_validate(_read(run_folder / OPTIONS))
    except ValidationError as error:
        raise InputError(f"{run_folder / OPTIONS} is damaged. Delete it, and give the run's options again.") from error


def store_settings(run_folder: Path, plan: Plan, state: RunState) -> None:
    """An agent's entry stays as it is once the agent has a counted result."""
    stored = stored_settings(run_folder)
    for name, agent in plan.config.agents.items():
        if not agent.is_gone and (name not in stored or not state.baselines[name].since):
            stated = {"config": agent.config, "env": agent.env, "runner_env": plan.config.runner.env}
            stored[name] = without_credentials(stated) | {"shell": shell_digests(agent, os.environ)}
    _write(run_folder / SETTINGS, stored)
    if plan.options != stored_options(run_folder):
        _write(run_folder / OPTIONS, plan.options.model_dump())


def _read(path: Path) -> dict[str, Any]:
    """Empty if an older loopd started the run, or if this user does not own the run."""
    return dict(read_json(path, "run's settings")) if os.access(path, os.R_OK) else {}


def _write(path: Path, content: object) -> None:
    partial = path.with_name(f"{path.name}.partial")
    try:
        path.parent.mkdir(exist_ok=True)
        with open(partial, "w", opener=private) as file:
            json.dump(content, file, indent=1)
        partial.replace(path)
    except OSError as error:
        raise InputError(f"{partial}: {error.strerror}. Free some disk space, or check who owns the folder.") from error


def shell_digests(agent: Agent, shell: Mapping[str, str]) -> dict[str, str]:
    """Digests of the variables that the agent inherits, except credentials and those of the job or the terminal."""
    inherited = without_credentials({**shell, **agent.shell})
    compared = (name for name in inherited if name not in agent.env and not is_of_the_session(name))
    return {name: digest(os.fsencode(inherited[name])) for name in compared if inherited[name] not in (None, MASK)}
