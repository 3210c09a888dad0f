"""The plan of `loopd debug`: one task, on this host, with the agent on the user's terminal."""

from dataclasses import replace

from loopd.config.plan import Plan
from loopd.config.settings import Serve
from loopd.config.simulator import SimulatorSettings, split_endpoint
from loopd.contract.jobs import Terminal
from loopd.errors import InputError, unknown


def for_debugging(plan: Plan, terminal: Terminal, name: str | None, seed: int | None, on: str | None) -> Plan:
    """Narrow a plan to one task: the first route, and the first agent and seed unless they are given. `on` is the
    address of a simulator that is already running."""
    config = plan.config
    if config.runner.kind == "command":
        raise InputError(
            f"{plan.path}: loopd debug does not support the command runner. Debug your own programs directly."
        )
    under_conditions = (full for full, agent in config.agents.items() if agent.label and agent.label.agent == name)
    name = next(iter(config.agents)) if name is None else next(under_conditions, name)
    if name not in config.agents:
        raise unknown("agent", name, config.agents)
    changes = {
        "agents": {name: config.agents[name].on(terminal)},
        "routes": config.routes.model_copy(update={"seeds": config.routes.seeds[:1] if seed is None else [seed]}),
        "simulator": _simulator(config.simulator, on),
        "timeouts": config.timeouts.for_debugging(),
        "recovery": config.recovery.model_copy(update={"attempts": 1, "patience": 0, "notify": []}),
        "recording": config.recording.model_copy(update={"clips": "all"}),
        "conditions": {key: each for key, each in config.conditions.items() if name.endswith(f"@{key}")},
        "serve": Serve(),
        "cluster": None,
    }
    route = next(iter(plan.routes.values()))
    return replace(plan, config=config.model_copy(update=changes), routes={route.id: route})


def _simulator(stated: SimulatorSettings, on: str | None) -> SimulatorSettings:
    if on is None:
        return stated.model_copy(update={"slots": 1})
    try:
        split_endpoint(on)
    except ValueError as error:
        raise InputError(f"--on: {error}.") from error
    kept = stated.model_dump(include={"model_gpus", "renders", "skip_pictures"})
    return SimulatorSettings(kind="external", endpoints=[on], **kept)
