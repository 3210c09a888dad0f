"""`settings.json`, for the run's owner alone: each agent's `env` with its values, and digests of its shell."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from loopd.config.agent import Agent
from loopd.config.environment import is_of_the_session
from loopd.config.fingerprint import digest
from loopd.config.settings import Config
from loopd.contract.secrets import MASK, private, without_credentials
from loopd.errors import InputError
from loopd.formats.results import read_json
from loopd.journal.state import RunState

SETTINGS = "settings.json"


def stored_settings(run_folder: Path) -> dict[str, Any]:
    """Empty for a run of an earlier release, and for anyone but the owner."""
    path = run_folder / SETTINGS
    return dict(read_json(path, "run's settings")) if os.access(path, os.R_OK) else {}


def store_settings(run_folder: Path, config: Config, state: RunState) -> None:
    """An agent's entry stays as it is once the agent has a counted result."""
    stored = stored_settings(run_folder)
    for name, agent in config.agents.items():
        if not agent.is_gone and (name not in stored or not state.baselines[name].since):
            stated = {"config": agent.config, "env": agent.env, "runner_env": config.runner.env}
            stored[name] = without_credentials(stated) | {"shell": shell_digests(agent, os.environ)}
    partial = run_folder / f"{SETTINGS}.partial"
    try:
        run_folder.mkdir(exist_ok=True)
        with open(partial, "w", opener=private) as file:
            json.dump(stored, file, indent=1)
        partial.replace(run_folder / SETTINGS)
    except OSError as error:
        raise InputError(f"{partial}: {error.strerror}. Free some room, or check who owns the folder.") from error


def shell_digests(agent: Agent, shell: Mapping[str, str]) -> dict[str, str]:
    """Of the variables that the agent inherits, apart from credentials and those of the job or the terminal."""
    inherited = without_credentials({**shell, **agent.shell})
    compared = (name for name in inherited if name not in agent.env and not is_of_the_session(name))
    return {name: digest(os.fsencode(inherited[name])) for name in compared if inherited[name] not in (None, MASK)}
