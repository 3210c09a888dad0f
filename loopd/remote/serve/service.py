"""Turns the arguments of `loopd serve` into the agent to serve and the address to connect to."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from loopd.config.agent import Agent
from loopd.config.plan import Plan
from loopd.config.settings import Config
from loopd.config.simulator import split_endpoint
from loopd.errors import InputError, did_you_mean
from loopd.journal.reader import is_live, log_path, read_run
from loopd.preflight import agent_checks
from loopd.remote import token
from loopd.remote.serve.messages import SOCKET_NAME
from loopd.remote.serve.serving import Destination
from loopd.slot.runners import runner_for


def runnable_agent(path: Path, config: Config, name: str) -> Agent:
    """The agent with its runner's defaults, for a model server on this host. The route files need not be here."""
    if name not in config.agents:
        hint = did_you_mean(name, config.agents) or f" It has {', '.join(config.agents)}; choose with --agent."
        raise InputError(f"{path}: there is no agent {name!r}.{hint}")
    if config.runner.kind == "command":
        raise InputError(f"{path}: the command runner starts its own model, so loopd has no agent to host.")
    if config.agents[name].by_hand and "file" not in config.agents[name].model_fields_set:
        raise InputError(
            f"{path}: agents.{name} names no file, so the bundled route follower would drive instead. Use a config "
            'that has the agent\'s file, or write file = "loopd:route_follower".'
        )
    agent = runner_for(Plan(path.absolute(), config, {})).agent(name)
    agent = agent.model_copy(update={"by_hand": False, "in_process": False})
    if problems := agent_checks.problems(name, agent):
        raise InputError("\n".join(f"{path}: {problem}" for problem in problems))
    return agent


def only_agent(path: Path, config: Config) -> str:
    names = [name for name, agent in config.agents.items() if agent.by_hand] or list(config.agents)
    if len(names) > 1:
        raise InputError(f"{path}: the config has several agents: {', '.join(names)}. Choose one with --agent.")
    return names[0]


def over_tcp(endpoint: str, token_file: Path | None) -> Callable[[], Destination]:
    """The token file need not exist yet, because the daemon creates it."""
    try:
        address = split_endpoint(endpoint)
    except ValueError as error:
        raise InputError(f"--connect: {error}.") from error
    given = token.from_environment()
    os.environ.pop(token.VARIABLE, None)  # The agent must not inherit the token.

    def find() -> Destination:
        if token_file and not token_file.exists():
            raise FileNotFoundError(f"the token file {token_file} does not exist")
        return Destination(address, token.from_file(token_file) if token_file else given or "")

    if not (given or token_file):
        raise InputError(
            f"TCP needs the run's token. Set {token.VARIABLE} as for the daemon, or give --token-file with a copy of "
            f"the file `{token.FILE_NAME}` in the run's folder."
        )
    return find


def on_this_host(config: Path, name: str, run: str | None, logs: Path) -> Destination:
    """The live run of that name or, with no name, the one that was started from this config."""
    places = [log_path(run, logs), log_path(run, Path())] if run else sorted(logs.glob("*.log"))
    for log in places:
        daemon = read_run(log)[0].daemon if log.is_file() and is_live(log) and log.stat().st_size else None
        if daemon and (run or Path(daemon.config_path).resolve() == config.resolve()):
            if not daemon.config["agents"].get(name, {}).get("by_hand"):
                raise InputError(
                    f"{log}: the run expects no `loopd serve` of {name}. Set by_hand = true in its [agents.{name}]."
                )
            return Destination(str(Path(daemon.socket).with_name(SOCKET_NAME)), "")
    raise FileNotFoundError(f"{f'the run {run}' if run else f'a run of {config}'} is not live in {logs}/")


def new_folder(logs: Path) -> Path:
    try:
        (logs / "served").mkdir(parents=True, exist_ok=True)
        return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=logs / "served")).absolute()
    except OSError as error:
        raise InputError(f"{logs}: cannot write there: {error.strerror}. Choose a folder with --logs.") from error
