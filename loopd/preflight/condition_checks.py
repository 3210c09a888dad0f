"""Checks for conditions that would not have the effect that the config asks for."""

import asyncio
import sys
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from loopd.config.plan import Plan
from loopd.contract.conditions import whole_ticks
from loopd.contract.lines import STEP
from loopd.errors import InputError, Problem
from loopd.slot.model.replay import replay_alone
from loopd.slot.runners import Runner
from loopd.text import count, printable


def warnings(plan: Plan) -> Iterator[str]:
    yield from dict.fromkeys(
        f"conditions.{agent.label.name}.config adds the key {key} to a config that has {meant}. Is it misspelt?"
        for agent in plan.config.agents.values()
        if agent.label
        for key, meant in plan.config.conditions[agent.label.name].misspelt_keys(agent.own_config)
    )
    for name, condition in plan.config.conditions.items():
        if isinstance(seconds := condition.latency, float):
            ticks = whole_ticks(seconds, STEP)
            if seconds - ticks * STEP > 1e-6:
                yield (
                    f"conditions.{name}: a latency is rounded down to whole ticks of {STEP:g} s. "
                    f"So {seconds:g} s acts as {ticks * STEP:g} s, which is {count(ticks, 'tick')}."
                )


def sensor_problems(runner: Runner, proven: Collection[str]) -> Iterator[Problem]:
    """Check that each agent has the sensors that its condition changes.

    An agent names its sensors only after its setup, so it is loaded here, with no simulator. If it cannot be loaded
    here, its first attempt makes the same check.
    """
    config, found = runner.plan.config, dict[str, list[str] | str]()
    for name, agent in config.agents.items():
        if not agent.condition.faulty_sensors() or name in proven or agent.by_hand or config.cluster:
            continue
        assert agent.label
        own = config.conditions[agent.label.name]
        # All the checkpoints of one table have the same sensors. An ablation may have others.
        alike = repr((agent.file, agent.checkpoints or agent.label.agent, own.env, own.config))
        if alike not in found:
            found[alike] = _sensor_types(runner, name)
        if isinstance(types := found[alike], str):
            text = f"{agent.label.agent} did not load without a simulator, so its first attempt will check its sensors"
            yield Problem(f"{text}: {types}", warning=True)
        elif missing := agent.condition.missing_sensor(types):
            yield Problem(f"{name} cannot be tested: {missing}. Test that agent in a run without this condition.")


def _sensor_types(runner: Runner, name: str) -> list[str] | str:
    """Return the types of the agent's sensors or, as a string, the reason why the agent did not load."""
    print(printable(f"Loading {name}, to see whether it has the sensors that its condition changes."), file=sys.stderr)
    agent, route = runner.agent(name), next(iter(runner.plan.routes.values()))
    if agent.in_process:
        agent = agent.model_copy(update={"in_process": False, "python": runner.settings.python})
    with tempfile.TemporaryDirectory() as scratch:
        try:
            replay, _ = asyncio.run(replay_alone(runner.plan.config, name, agent, route, Path(scratch)))
        except InputError as error:
            return str(error)
    return replay.failure.detail if replay.failure else replay.sensor_types
