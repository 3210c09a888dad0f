"""What the daemon asks of a runner."""

from abc import ABC, abstractmethod

from loopd.config.agent import Agent
from loopd.config.plan import Plan
from loopd.contract.results import Findings
from loopd.errors import Problem
from loopd.formats.rules import Rules, load_rules
from loopd.judge.evidence import Evidence
from loopd.slot import agent_checks
from loopd.slot.attempt import Attempt


class Runner(ABC):
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.settings = plan.config.runner

    @property
    def rules(self) -> Rules:
        return load_rules(self.settings.rules)

    def agent(self, name: str) -> Agent:
        """The agent's settings, with what this runner adds to them."""
        return self.plan.config.agents[name]

    def problems(self) -> list[Problem]:
        """Preflight that needs no simulator."""
        agents = self.plan.config.agents
        return [Problem(text) for name in agents for text in agent_checks.problems(name, self.agent(name))]

    def simulator_problems(self, found: Findings) -> list[Problem]:
        """Preflight on a simulator that the runner's client can talk to."""
        return []

    def serves_town(self, town: str, towns: list[str]) -> bool:
        return town in towns or f"{town}_Opt" in towns

    def fingerprint(self) -> dict[str, str]:
        """What must be the same for a run to resume."""
        return self.plan.fingerprint() | {"the rule set": self.rules.name}

    @abstractmethod
    async def drive(self, attempt: Attempt) -> Evidence:
        """Drive one route, and say what the route child left behind. Raises `Fault` if the route cannot be begun."""
