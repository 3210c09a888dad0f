"""What the daemon tells each worker. A field that has the name of a config key holds that key's value."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from loopd.contract.conditions import ConditionSpec
from loopd.contract.inputs import KnownInputs

END_SIGNAL = 47
"""A real-time signal, which no library uses. It asks a model server to shut down cleanly."""


@dataclass(frozen=True)
class TimeoutSpec:
    load: float
    tick: float
    simulator: float
    world_load: float
    launch: float
    redial: float


@dataclass(frozen=True)
class Terminal:
    """The user's terminal, for an agent that is being debugged."""

    descriptors: tuple[int, int, int]
    """Copies of standard input, output and error."""
    post_mortem: bool = False
    """Open a debugger's prompt when the agent raises an exception."""


@dataclass(frozen=True)
class AgentSpec:
    name: str
    file: str
    config: str
    in_process: bool
    cwd: str | None
    path: list[str]
    env: dict[str, str]
    convention: str | None
    bypass_constructor: bool
    keep: list[str]
    debug_output: bool = True
    ignore: list[str] = field(default_factory=list)
    show_words: str | None = None
    show_path: str | None = None
    terminal: Terminal | None = None

    @property
    def lacks_save_path(self) -> bool:
        return not self.debug_output and "SAVE_PATH" not in self.env


@dataclass(frozen=True)
class RunnerSpec:
    env: dict[str, str]
    traffic: int
    track: str
    hero_role: str
    correct_gnss: bool
    blocked_speed: float | None
    blocked_seconds: float | None
    junction_cars: int | None
    junction_percent: float | None


@dataclass(frozen=True)
class WeatherSpec:
    percentage: float
    fields: dict[str, float]
    ignored: list[str]


@dataclass(frozen=True)
class RouteSpec:
    id: str
    town: str
    keypoints: list[tuple[float, float, float]]
    weathers: list[WeatherSpec]
    scenario_names: list[str]
    index: int = 0
    """The route's position in its file."""


@dataclass(frozen=True)
class CheckoutSpec:
    script: str
    """The file in the package `leaderboard` that runs the evaluation."""
    homes: dict[str, str]
    """For each of the checkout's packages, the folder that holds it."""
    weather_home: str | None
    scenarios_file: str | None
    flags: list[str]
    chooses_blueprints: bool = False
    """The evaluator chooses its own blueprints, so loopd provides no stand-ins."""


@dataclass(frozen=True)
class RouteJob:
    """For the workers `native`, `evaluator` and `observer`."""

    folder: str
    host: str
    port: int
    traffic_manager_port: int
    route: RouteSpec
    routes_file: str
    seed: int
    rules: str
    """The rule set, or the one that it is based on."""
    criteria: dict[str, Any]
    runner: RunnerSpec
    agent: AgentSpec
    timeouts: TimeoutSpec
    checkout: CheckoutSpec | None = None
    evaluator_seed: int = 0
    """Computed from `seed`, as `runner.seeding` says."""
    model_fd: int | None = None
    """The connection to the model server. None for an agent in process."""
    frames_fd: int | None = None
    """The file that takes the camera's frames. None if no clips are made."""
    record_ticks: int = 0
    record_megabytes: float = 0
    baseline: KnownInputs = field(default_factory=KnownInputs)
    pins: str = ""
    """The folder that keeps the agents' code."""
    renders: bool = True
    """`simulator.renders`."""
    camera_profile: bool = False
    lacks: list[str] = field(default_factory=list)
    """`camera_profile` and `lacks` come from the probe's `Findings`."""
    condition: ConditionSpec = field(default_factory=ConditionSpec)
    renders_all_because: str | None = None
    """Why cameras must also render the images that the agent does not get."""
    steering: float | None = None
    """From the probe's `Findings`."""
    run_scenarios: bool = True

    @property
    def can_seed_traffic(self) -> bool:
        """Seeding a Traffic Manager needs only one call to the simulator, `reset_all_traffic_lights`."""
        return "reset_all_traffic_lights" not in self.lacks


@dataclass(frozen=True)
class WatchJob:
    pids: list[int]
    words: list[str]
    """The programs' arguments, and the values of their variables."""
    settings: list[str]
    """Texts of the settings. A path in them names an input."""
    provided: list[str]
    ignore: list[str]
    baseline: KnownInputs


@dataclass(frozen=True)
class ServerJob:
    address: str | tuple[str, int]
    """A Unix socket's path, or a host and a port."""
    agent: AgentSpec
    timeouts: TimeoutSpec
    token: str | None = None
    own_folder: str | None = None
    """Under `loopd serve`: where to make the folder of an attempt that this host cannot see."""


@dataclass(frozen=True)
class ProbeJob:
    result: str
    timeouts: TimeoutSpec
    simulator: tuple[str, int] | None = None
    """None to ask only about the interpreter."""
    patience: float = 0
    camera: bool = True
    """Whether the simulator must deliver a camera image."""
    fatal_calls: list[str] = field(default_factory=list)
    """The calls that crashed an earlier probe, or its simulator."""


@dataclass(frozen=True)
class PauseJob:
    simulator: tuple[str, int]
    timeouts: TimeoutSpec
    for_good: bool
    """Leave the simulator paused. Otherwise the worker keeps running, and resumes the simulator on SIGTERM."""


@dataclass(frozen=True)
class ReplayJob:
    result: str
    timeouts: TimeoutSpec
    source: str | RouteSpec
    """A recording's file. Or a route, for which the agent is only set up."""
    routes_file: str
    folder: str
    ticks: int | None
    model_fd: int
    baseline: KnownInputs = field(default_factory=KnownInputs)
    pins: str = ""


@dataclass(frozen=True)
class CheckJob:
    result: str
    checkout: CheckoutSpec
    routes_file: str
