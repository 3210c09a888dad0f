"""What each worker leaves in its result file."""

from __future__ import annotations

from dataclasses import dataclass, field

from loopd.contract.causes import Cause, Failure
from loopd.contract.lines import Control

NATIVE_RESULT = "result.json"
EVALUATOR_FACTS = "evaluator.json"
ROUTE_FILE = "route.xml"
RESULTS_FILE = "results.json"
"""In the official layout, as an evaluator or an executor writes it."""
NO_SCENARIO = "NoScenario"
"""The scenario's name in a record of Bench2Drive's, for a route that was driven with none."""
SO_FAR = ".so-far"
"""The suffix of the findings that a probe writes before the calls that can crash it."""
FILE_CACHE = "LOOPD_FILE_CACHE"
"""The environment variable that names the folder in which a slot's clients keep the files that they download."""
PICTURE = ".picture"
"""The suffix of a probe's image file, which is raw BGRA."""
PICTURE_SIZE = 640, 360
TRIAL_TICKS = 3
"""How many ticks `loopd doctor` drives under an evaluator."""


@dataclass(frozen=True)
class NativeResult:
    ending: Cause
    detail: str
    route_length: float
    completion: float = 0
    infractions: dict[str, list[str]] = field(default_factory=dict)
    duration_game: float = 0
    duration_system: float = 0
    version: int = 1


@dataclass(frozen=True)
class EvaluatorFacts:
    """What the route process saw that is not in the evaluator's results file."""

    ending: Cause | None = None
    detail: str = ""
    imported: dict[str, str] = field(default_factory=dict)
    scenarios_planned: int = 0
    scenarios_missing: list[tuple[str, str]] = field(default_factory=list)
    """The name of each scenario that was not built, and the reason."""
    version: int = 1


@dataclass(frozen=True)
class CheckResult:
    """What was found in a checkout when the runner's interpreter imported it."""

    scenario_types: list[str] = field(default_factory=list)
    imported: dict[str, str] = field(default_factory=dict)
    tracks: list[str] = field(default_factory=list)
    error: str | None = None
    unfit: str | None = None
    """Why loopd cannot run a checkout that does import, and what to do."""


@dataclass(frozen=True)
class Echo:
    """Whether a simulator reports the controls that it applies."""

    delay: int | None
    """Frames between applying a control and seeing it reported: 1 at best, None if it never is."""
    reason: str = ""


@dataclass(frozen=True)
class Findings:
    """What the probe learned of an interpreter and a simulator."""

    python: str = ""
    numpy: bool = True
    client: str | None = None
    client_error: str = ""
    server: str | None = None
    compatible: bool = True
    towns: list[str] = field(default_factory=list)
    practice: bool = False
    hero: str | None = None
    blueprints: list[str] = field(default_factory=list)
    pool: list[str] = field(default_factory=list)
    echo: Echo = field(default=Echo(None, "the simulator was not asked"))
    blindness: str | None = None
    """What is wrong with a camera's image, if it shows nothing: `black` or `flat`."""
    camera_profile: bool = False
    """Cameras show an image only if their `post_process_profile` is the map's name."""
    steering: float | None = None
    """The wheel angle is proportional to the steer value raised to this power, so 1 is linear. None if the car did not
    turn."""
    skips_frames: bool = False
    """A camera with a `sensor_tick` renders exactly the frames that it should."""
    weathers: list[str] = field(default_factory=list)
    """The presets and parameters that the client knows. Empty if the simulator has no weather."""
    lacks: list[str] = field(default_factory=list)
    """Calls that the client or the server does not have, or that crash it."""
    trying: str | None = None
    """In the partial findings: the call that the probe is about to make."""
    error: str | None = None


@dataclass(frozen=True)
class Replay:
    recorded: list[Control | None]
    """The recorded control of each replayed tick. None if the agent gave no answer to that tick in the original
    attempt."""
    replayed: list[Control]
    failure: Failure | None = None
    sensor_types: list[str] = field(default_factory=list)
