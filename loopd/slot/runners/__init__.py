"""The runners. Each is a module named after its `kind`, with a subclass of `Runner` as `RUNNER`."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Iterator

from loopd.config.agent import Agent
from loopd.config.client_wheels import has_own_client
from loopd.config.fingerprint import Fingerprint, Part, PartKey
from loopd.config.interpreter import OWN_PYTHON
from loopd.config.plan import Plan
from loopd.contract.results import Findings
from loopd.contract.stand_ins import town_for
from loopd.errors import Problem, did_you_mean
from loopd.formats.rules import Rules, load_rules
from loopd.judge.evidence import Evidence
from loopd.slot.attempt import LiveAttempt
from loopd.slot.collecting import with_data_defaults
from loopd.slot.simulator import NO_SENSOR_TICK


class Runner(ABC):
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.settings = plan.config.runner

    @property
    def rules(self) -> Rules:
        return load_rules(self.settings.rules)

    def agent(self, name: str) -> Agent:
        """The agent's settings, with what this runner adds to them."""
        agent = self.plan.config.agents[name]
        if agent.python == OWN_PYTHON and not has_own_client():
            agent = agent.model_copy(update={"python": self.settings.python})
        return with_data_defaults(agent, self.settings)

    def simulator_problems(self, found: Findings) -> list[Problem]:
        """Return this runner's own problems with a simulator whose version matches the runner's client."""
        return []

    def fingerprint(self) -> Fingerprint:
        """What must be the same for a run to resume."""
        return self.plan.fingerprint() | {PartKey(Part.RULES): self.rules.name}

    @abstractmethod
    async def drive(self, attempt: LiveAttempt) -> Evidence:
        """Drive one route, and return the evidence from the route process. Raises `Fault` if the route cannot start."""


def runner_for(plan: Plan) -> Runner:
    runner: Runner = importlib.import_module(f"{__name__}.{plan.config.runner.kind}").RUNNER(plan)
    return runner


def problems_with_simulator(runner: Runner, found: Findings) -> list[Problem]:
    plan = runner.plan
    if not found.compatible:
        return [
            Problem(
                f"The runner's client is {found.client}, and the simulator is {found.server}: they would crash each "
                f"other. Set runner.python to an interpreter that has the {found.server} client."
            )
        ]
    first_routes = {route.town: route for route in reversed(plan.routes.values())}
    fix = "Put <Town>.xodr in the folder simulator.maps" if found.practice else "Install the map"
    problems = [
        Problem(
            f"{route.file}: route {route.id!r} is on {town}, which the simulator lacks."
            f"{did_you_mean(town, found.towns)} It has {', '.join(sorted(found.towns))}. "
            f"{fix}, or name the towns to drive in routes.towns."
        )
        for town, route in sorted(first_routes.items())
        if not town_for(town, found.towns)
    ]
    if found.echo.delay is None:
        text = (
            f"The simulator does not report the controls that it applied ({found.echo.reason}), "
            "so loopd cannot verify that the model drove."
        )
        problems.append(Problem(text, warning=True))
    if found.camera_profile and runner.settings.kind == "command":
        text = "This simulator's cameras are black unless your executor sets post_process_profile to the map's name."
        problems.append(Problem(text, warning=True))
    return problems + list(dict.fromkeys(_condition_problems(plan, found))) + runner.simulator_problems(found)


def _condition_problems(plan: Plan, found: Findings) -> Iterator[Problem]:
    for name, condition in plan.config.conditions.items():
        if lacked := [each for each in condition.spec.sets_weather if each not in found.weathers]:
            lack = f"client does not know {lacked[0]}" if found.weathers else "weather cannot be changed"
            yield Problem(
                f"conditions.{name}: this simulator's {lack}. Remove that setting, or use another CARLA version."
            )
        if condition.steering and not found.steering:
            yield Problem(
                f"conditions.{name}: loopd could not measure this simulator's steering. Remove the key steering."
            )
        if condition.spec.may_skip_pictures and plan.config.simulator.renders and not found.skips_frames:
            yield Problem(f"Cameras will render every frame, because {NO_SENSOR_TICK}.", warning=True)
