"""Agents that collect data. Each attempt has its own data folder, so a retry never finds an earlier attempt's data."""

import os
from pathlib import Path

from loopd.config.agent import Agent
from loopd.config.runner import RunnerSettings
from loopd.journal.attempt_files import DATA, holds_a_file
from loopd.process.event_sink import EventSink
from loopd.process.side_tasks import SideTask

DATAGEN = "DATAGEN"
_SAVE_PATH = f"{{folder}}/{DATA}/"
# The variables that the launch scripts of published experts export. The experts of SimLingo and Fail2Drive use TOWN and
# REPETITION in a folder name.
_VARIABLES = {"SAVE_PATH": _SAVE_PATH, "TOWN": "{town}", "REPETITION": "{seed}"}


def _stated(agent: Agent, runner: RunnerSettings) -> dict[str, str]:
    """The variables that the config gives the agent."""
    return (runner.env if runner.kind != "native" or agent.in_process else {}) | agent.env


def collects_data(agent: Agent, runner: RunnerSettings) -> bool:
    """Bundled agents and agents with a preset collect no data, and SAVE_PATH would turn on their debug images."""
    is_known = agent.profile or (agent.is_bundled and runner.kind != "command")
    return not is_known and {**os.environ, **agent.shell, **_stated(agent, runner)}.get(DATAGEN) == "1"


def with_data_defaults(agent: Agent, runner: RunnerSettings) -> Agent:
    """Add the variables and the config that an agent needs to collect data.

    The published experts run in process, and take a scenario's label from the path of the route file, which they expect
    as their config.
    """
    if not collects_data(agent, runner):
        return agent
    env = {name: value for name, value in _VARIABLES.items() if name not in _stated(agent, runner)} | agent.env
    keeps_config = "config" in agent.model_fields_set or not (runner.kind == "evaluator" and agent.in_process)
    return agent.model_copy(update={"env": env, "config": agent.config if keeps_config else "{routes_file}"})


def saves_elsewhere(agent: Agent, runner: RunnerSettings) -> bool:
    path = _stated(agent, runner).get("SAVE_PATH", _SAVE_PATH)
    return collects_data(agent, runner) and not f"{path}/".startswith(_SAVE_PATH)


def make_data_folder(agent: Agent, runner: RunnerSettings, folder: Path) -> None:
    if collects_data(agent, runner) and not saves_elsewhere(agent, runner):
        (folder / DATA).mkdir(0o700)


async def warn_of_no_data(folder: Path, events: EventSink) -> None:
    """Warn if the agent left its data folder empty. Call this after a scored drive."""
    data = folder / DATA
    if await SideTask("Looking for the agent's data", events).call(lambda: data.is_dir() and not holds_a_file(data)):
        text = "The agent saved no data on this route. Check that it collects data, and that it writes to SAVE_PATH"
        events.note("data", text, "warning")
