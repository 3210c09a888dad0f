"""The whole config, and the tables that apply to the run as a whole."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, WrapValidator, field_validator, model_validator

from loopd import bundled
from loopd.config.agent import Agent
from loopd.config.checkpoints import one_agent_each
from loopd.config.cluster import Cluster
from loopd.config.conditions import Condition
from loopd.config.drill import Drill
from loopd.config.runner import RunnerSettings
from loopd.config.simulator import MAX_SLOTS, Endpoint, Ports, SimulatorSettings
from loopd.config.sweeps import one_condition_each, under_each_condition
from loopd.config.table import CommandLine, ConfigPath, ConfigTable, OneOrMore
from loopd.config.timeouts import Timeouts
from loopd.contract.conditions import ConditionSpec
from loopd.contract.secrets import MASK, Mask, is_random, mask_for

Name = Annotated[str, BeforeValidator(lambda value: str(value).strip() if type(value) in (int, str) else value)]
Names = Annotated[list[Name], BeforeValidator(lambda stated: [stated] if isinstance(stated, str) else stated)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]


class Routes(ConfigTable):
    file: Annotated[OneOrMore[ConfigPath], Field(min_length=1)] = [bundled.ROUTES / "demo.xml"]
    """A route file in the format of Leaderboard 1.0 or 2.x, a folder of route files, a glob, or a list of these.
    Default: the demo's routes."""
    only: Names = []
    """The ids of the routes to drive, or ranges of them like `"3-7"`. Default: all."""
    skip: Names = []
    """The ids or ranges of routes to leave out."""
    towns: Names = []
    """Drive only the routes on these towns. Default: all."""
    scenarios: Names = []
    """Drive only the routes that have a scenario of one of these types. Default: all."""
    run_scenarios: bool = True
    """With `false`, an evaluator drives the routes with its usual traffic and criteria, but without scenarios. The
    results get a stamp."""
    seeds: Annotated[list[Seed], Field(min_length=1)] = [0]
    """Each route is driven once for each seed."""
    order_seed: Seed = 0
    """The seed of [the order](races.md#the-order) in which the routes are driven."""

    @field_validator("seeds")
    @classmethod
    def _are_distinct(cls, seeds: list[int]) -> list[int]:
        seed, times = Counter(seeds).most_common(1)[0]
        if times > 1:
            raise ValueError(f"seed {seed} is repeated. List each seed once")
        return seeds


class Recovery(ConfigTable):
    attempts: Annotated[int, Field(ge=1)] = 3
    """After this many attempts that end as `infra_fault` or `void`, a task is set aside until the next `loopd
    start`."""
    retire_after: Annotated[int, Field(ge=1)] = 6
    """loopd stops using a slot after this many different routes in a row have failed on it."""
    halt_after: Annotated[int, Field(ge=1)] = 4
    """An agent's remaining tasks are set aside after this many failures in a row with the same cause, on any routes and
    slots."""
    patience: Annotated[float, Field(ge=0, le=10_000_000, strict=True)] = 1800
    """How many seconds loopd waits for a simulator launch, a town, an agent or a disk to recover, if it worked earlier
    in this run. Each outage gets this much time. With 0, loopd never waits, and every failure uses up one of the task's
    attempts."""
    free_megabytes: Annotated[int, Field(ge=0)] = 200
    """The run pauses while the disk that holds its log has fewer megabytes free than this."""
    notify: CommandLine = []
    """A command to run when the run ends or halts. It runs in the config's folder, and may use these placeholders:
    `{run}`, `{log}`, `{reason}`, `{summary}`. It also gets [JSON and environment
    variables](recovery.md#notifications)."""


class RecordingSettings(ConfigTable):
    clips: Literal["infractions", "all", "none"] = "infractions"
    """Which video to save from the agent's forward camera. `infractions`: the seconds around each infraction, stall,
    crash, and tick on which the applied control was not the model's. `all`: every drive in full. `none`: no video."""
    clip_megabytes: Annotated[int, Field(ge=1)] = 5000
    """When a run's clips take up this many megabytes, loopd saves no more clips. The run continues."""
    ticks: Annotated[int, Field(ge=0)] = 0
    """For `loopd replay`: record the agent's sensor data and controls for this many ticks from the start of each
    attempt."""
    megabytes: Annotated[int, Field(ge=1)] = 1000
    """The size limit of one attempt's recording, in megabytes. It also limits the recording that the reuse check
    makes."""


class Serve(ConfigTable):
    listen: Endpoint | None = None
    """A `host:port` on this host, on which the daemon accepts TCP connections from `loopd serve`. A connection needs
    the run's token. Default: none."""


class Config(ConfigTable):
    simulator: SimulatorSettings = SimulatorSettings()
    runner: RunnerSettings = RunnerSettings()
    routes: Routes = Routes()
    agents: Annotated[dict[str, Agent], Field(min_length=1), WrapValidator(one_agent_each)] = {"follower": Agent()}
    conditions: Annotated[dict[str, Condition], WrapValidator(one_condition_each), Field(exclude=True)] = {}
    timeouts: Timeouts = Timeouts()
    ports: Ports = Ports()
    recovery: Recovery = Recovery()
    recording: RecordingSettings = RecordingSettings()
    serve: Serve = Serve()
    cluster: Cluster | None = None
    drill: Drill | None = None

    @model_validator(mode="after")
    def _fits_a_command(self) -> Self:
        if breaches := self.runner.waits.breaches(self.timeouts):
            raise ValueError("; ".join(breaches))
        if self.runner.kind == "command" and not self.routes.run_scenarios:
            raise ValueError("routes.run_scenarios has no effect on your own executor. Remove the key")
        if self.runner.kind == "command" and "agents" not in self.model_fields_set:
            vars(self)["agents"] = {"model": Agent()}  # The user's model drives, and not the bundled follower.
        return self

    @model_validator(mode="after")
    def _names_each_model(self) -> Self:
        for name, agent in self.agents.items():
            if self.runner.kind != "command" and (keys := agent.keys_without_a_model()):
                raise ValueError(
                    f"agents.{name} sets {', '.join(keys)} but no file or profile, so loopd's route follower would "
                    f'drive under that name. Set file to your agent\'s file, or write file = "loopd:route_follower"'
                )
        return self

    @model_validator(mode="after")
    def _fits_a_cluster(self) -> Self:
        if self.cluster and self.simulator.kind == "external":
            raise ValueError(
                'each Slurm job launches its own simulator. Set simulator.kind = "managed", or remove [cluster]'
            )
        if self.cluster and any(agent.by_hand for agent in self.agents.values()):
            raise ValueError("each Slurm job starts its own model server. Remove by_hand, or remove [cluster]")
        if self.slot_count > MAX_SLOTS:
            raise ValueError(f"cluster.jobs × simulator.slots is over the limit of {MAX_SLOTS} slots. Lower one")
        return self

    @property
    def slot_count(self) -> int:
        return self.simulator.slot_count * (self.cluster.jobs if self.cluster else 1)

    @model_validator(mode="after")
    def _check_by_hand(self) -> Self:
        by_hand = any(agent.by_hand for agent in self.agents.values())
        if self.serve.listen and not by_hand:
            raise ValueError("serve.listen is for an agent with by_hand = true. Set that, or remove the key")
        if by_hand and self.simulator.is_auto:
            raise ValueError(
                'with by_hand, you start one `loopd serve` for each slot, so slots cannot be "auto". Give a number'
            )
        if by_hand and self.runner.kind == "command":
            raise ValueError("the command runner starts its own model, so no agent can be by_hand. Remove that key")
        return self

    @model_validator(mode="after")
    def _apply_conditions(self, info: ValidationInfo) -> Self:
        for name, condition in self.conditions.items():
            if self.runner.kind == "command" and condition.spec != ConditionSpec():
                raise ValueError(
                    f"conditions.{name}: under the command runner, loopd does not see the sensor readings and the "
                    'controls, so a condition can set only env and config. Use runner.kind = "evaluator" or "native"'
                )
        if self.conditions:
            earlier = (info.context or {}).get("earlier") or {}
            vars(self)["agents"] = under_each_condition(self.agents, self.conditions, earlier)
        return self

    def for_the_log(self) -> dict[str, Any]:
        """The resolved settings, with secrets masked. Shell lines, the values of variables and the notifier's arguments
        are left out."""
        settings = self.model_dump(mode="json")
        for table in (settings["simulator"], settings["runner"], *settings["agents"].values()):
            table["env"] = sorted(table["env"])
        for name, agent in self.agents.items():
            settings["agents"][name] |= {"condition": agent.label.model_dump()} if agent.label else {}
        if self.cluster:
            del settings["cluster"]["setup"]
        settings["recovery"]["notify"][1:] = [MASK for _ in self.recovery.notify[1:]]  # Any URL may be a webhook.
        return dict(self.mask().within(settings))

    def mask(self) -> Mask:
        """A mask for the secrets in this config and in the shell. A random-looking value in `env` counts as a secret,
        whatever its name."""
        values = [*self.runner.env.values(), *(value for agent in self.agents.values() for value in agent.env.values())]
        shells = [agent.shell for agent in self.agents.values()]
        keys = (value for value in values if "/" not in value and is_random(value))
        return Mask([*mask_for(self.model_dump(mode="json"), shells).spellings, *keys])
