"""Agents that collect data. Each attempt has a folder of its own for it, so a retry never meets a half route."""

import os
from pathlib import Path

from loopd.config.agent import Agent
from loopd.config.runner import RunnerSettings
from loopd.journal.attempt_files import DATA, holds_a_file
from loopd.process.event_sink import EventSink
from loopd.process.side_tasks import SideTask

DATAGEN = "DATAGEN"
_SAVE_PATH = f"{{folder}}/{DATA}/"
# What the published experts' launch scripts export. SimLingo's and Fail2Drive's name a folder after the last two.
_VARIABLES = {"SAVE_PATH": _SAVE_PATH, "TOWN": "{town}", "REPETITION": "{seed}"}


def _stated(agent: Agent, runner: RunnerSettings) -> dict[str, str]:
    """The variables that the config gives the agent."""
    return (runner.env if runner.kind != "native" or agent.in_process else {}) | agent.env


def collects_data(agent: Agent, runner: RunnerSettings) -> bool:
    """The bundled agents and those with a profile collect none, and SAVE_PATH would turn on their debug images."""
    is_known = agent.profile or (agent.is_bundled and runner.kind != "command")
    return not is_known and {**os.environ, **agent.shell, **_stated(agent, runner)}.get(DATAGEN) == "1"


def with_data_defaults(agent: Agent, runner: RunnerSettings) -> Agent:
    """The published experts run in process, and take a scenario's label from the route file's path in their config."""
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
    """After a whole drive."""
    data = folder / DATA
    if await SideTask("Looking for the agent's data", events).call(lambda: data.is_dir() and not holds_a_file(data)):
        text = "The agent saved no data on this route. Check that it is one that collects, and that it uses SAVE_PATH"
        events.note("data", text, "warning")
