"""The [conditions.NAME] tables: named changes to how every agent is tested."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, Field, JsonValue, PlainValidator, model_validator

from loopd.config.environment import RouteEnv, stated_value
from loopd.config.fingerprint import DIGEST, digest
from loopd.config.table import ConfigPath, ConfigTable
from loopd.contract.conditions import ConditionSpec
from loopd.contract.secrets import MASK, without_credentials
from loopd.errors import InputError, did_you_mean, read_limited
from loopd.formats.routes import WEATHER_FIELDS

MAX_LATENCY = 10
MAX_FILE_BYTES = 2**22
MEASURED = "measured"
WEATHER_PRESETS = (
    "ClearNoon", "CloudyNoon", "WetNoon", "WetCloudyNoon", "SoftRainNoon", "MidRainyNoon", "HardRainNoon",
    "ClearSunset", "CloudySunset", "WetSunset", "WetCloudySunset", "SoftRainSunset", "MidRainSunset", "HardRainSunset",
    "ClearNight", "CloudyNight", "WetNight", "WetCloudyNight", "SoftRainNight", "MidRainyNight", "HardRainNight",
    "DustStorm",
)  # fmt: skip
_WEATHER_RANGES = {"sun_altitude_angle": (-90, 90), "sun_azimuth_angle": (-1, 360), "fog_distance": (0, 100_000)}
"""The other parameters are percentages, or small factors."""
NO_CHANGE: dict[str, float] = {
    "latency": 0, "camera_every": 1, "camera.drop": 0, "camera.mask": 0, "gnss.noise": 0, "speed.noise": 0,
}  # fmt: skip
"""The value at which each of these settings does nothing."""


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _latency(value: Any) -> Any:
    if value == MEASURED or (_is_number(value) and 0 <= value <= MAX_LATENCY):
        return value if value == MEASURED else float(value)
    milliseconds = float(number[0]) if (number := re.match(r"[1-9]\d{1,5}", str(value))) else 100
    hint = f" For {milliseconds:g} ms, write {milliseconds / 1000:g}"
    raise ValueError(f'{value!r:.40} is not "{MEASURED}" or a number of seconds from 0 to {MAX_LATENCY}.{hint}')


def _weather(value: Any) -> Any:
    is_table = isinstance(value, dict)
    known, what = (sorted(WEATHER_FIELDS), "parameter") if is_table else (WEATHER_PRESETS, "preset")
    for name in value if is_table else [value]:
        if name not in known:
            fix = did_you_mean(str(name), known) or f" Use one of {', '.join(known)}"
            raise ValueError(f"{name!r:.40} is not a CARLA weather {what}.{fix}")
        low, high = _WEATHER_RANGES.get(str(name), (0, 100))
        if is_table and not (_is_number(value[name]) and low <= value[name] <= high):
            raise ValueError(f"{name} = {value[name]!r:.40} must be a number from {low:,} to {high:,}")
    return {name: float(number) for name, number in value.items()} if is_table else value


def _config(value: Any) -> Any:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        raise ValueError("a date, inf or nan cannot be written as JSON. Put it in quotes") from None
    return value if isinstance(value, str | dict) else json.dumps(value)


def _json_object(text: str) -> dict[str, Any] | None:
    try:
        parsed = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def leaves(table: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value of nested tables that is not a table, with the keys that lead to it."""
    for key, value in table.items():
        yield from leaves(value, (*path, key)) if isinstance(value, dict) else [((*path, key), value)]


Share = Annotated[float, Field(ge=0, le=1, strict=True)]
Deviation = Annotated[float, Field(ge=0, le=10_000, strict=True)]


class CameraFaults(ConfigTable):
    drop: Share = 0
    """The probability, on each tick and for each camera, that the camera freezes for 2 to 5 ticks. During that time,
    the agent gets the camera's last image again."""
    mask: Share = 0
    """Each image gets a black rectangle at a random place. The rectangle's width and height are this fraction of the
    image's."""


class GnssFaults(ConfigTable):
    noise: Deviation = 0
    """The standard deviation, in metres, of the Gaussian noise that is added to each of the three GNSS axes."""


class SpeedFaults(ConfigTable):
    noise: Deviation = 0
    """The speedometer's reading is multiplied by a Gaussian factor with a mean of 1 and this standard deviation."""


class Condition(ConfigTable):
    latency: Annotated[float | Literal["measured"] | None, PlainValidator(_latency)] = None
    """The delay in seconds between the sensor readings and the agent's control, rounded down to whole ticks.
    `"measured"` uses the time that the agent really takes for each step. In any key of a [condition](conditions.md), a
    list of values makes one condition for each value."""
    latency_file: ConfigPath | None = None
    """Instead of `latency`: a text file with one delay in seconds on each line. The delays apply to the agent's
    controls in turn."""
    latency_mode: Literal["queue", "hold"] = "queue"
    """How the latency is applied. `queue`: the agent is called on every tick, and each control arrives late. `hold`:
    the agent is called again only after its last control has arrived."""
    camera_every: Annotated[int, Field(ge=1, le=200, strict=True)] = 1
    """The agent gets a new camera image only once in this many ticks. In between, it gets the last image again."""
    camera: CameraFaults = CameraFaults()
    gnss: GnssFaults = GnssFaults()
    speed: SpeedFaults = SpeedFaults()
    weather: Annotated[str | dict[str, float] | None, PlainValidator(_weather)] = None
    """Either a CARLA weather preset, such as `HardRainNight`, which replaces the route's weather, or a table such as `{
    fog_density = 60 }`, which changes only the parameters that it names."""
    steering: Literal["linear"] | None = None
    """`"linear"` compensates for the simulator's steering curve, which loopd measures, so that a steer value turns the
    wheels as it does on UE4."""
    env: RouteEnv = {}
    """Environment variables to add to the agent's `env`. They replace variables of the same name."""
    config: Annotated[str | dict[str, JsonValue] | None, BeforeValidator(_config)] = None
    """Text that replaces the agent's `config`. If the agent's `config` is a JSON object, you can give a table or
    another JSON object, which changes only the keys that it names."""

    _delays: list[float] = []

    @model_validator(mode="after")
    def _has_one_latency(self) -> Self:
        stated = {"latency", "latency_file"} & self.model_fields_set
        if len(stated) > 1:
            raise ValueError("the condition has both latency and latency_file. Remove one")
        if "latency_mode" in self.model_fields_set and not stated:
            raise ValueError("latency_mode has no effect without a latency. Add one, such as latency = 0.2")
        if self.latency_file or isinstance(self.latency, float):
            self._delays = [self.latency] if isinstance(self.latency, float) else self._read_delays()
        return self

    def _read_delays(self) -> list[float]:
        assert self.latency_file
        try:
            words = read_limited(self.latency_file, "latency file", MAX_FILE_BYTES).decode("utf-8-sig").split()
            delays = [float(word) for word in words]
        except InputError as error:
            raise ValueError(str(error).rstrip(".")) from error
        except ValueError as error:
            raise ValueError(f"{self.latency_file}: {error!s:.100}. Write one number on each line, in UTF-8") from error
        if not delays or not all(0 <= delay < math.inf for delay in delays) or min(delays) > MAX_LATENCY:
            raise ValueError(f"{self.latency_file} must hold delays in seconds, such as 0.15, one on each line")
        return delays

    @property
    def spec(self) -> ConditionSpec:
        return ConditionSpec(
            delays=self._delays,
            is_measured=self.latency == MEASURED,
            holds=self.latency_mode == "hold",
            camera_every=self.camera_every,
            camera_drop=self.camera.drop,
            camera_mask=self.camera.mask,
            gnss_noise=self.gnss.noise,
            speed_noise=self.speed.noise,
            linear_steering=self.steering == "linear",
            weather_preset=self.weather if isinstance(self.weather, str) else None,
            weather=self.weather if isinstance(self.weather, dict) else {},
        )

    def config_over(self, own: str) -> str | None:
        """The agent's `config` under this condition. None if the condition's is a table, and the agent's is not a JSON
        object."""
        if self.config is None:
            return own
        ours = self.config if isinstance(self.config, dict) else _json_object(self.config)
        theirs = _json_object(own.strip() or "{}")
        if ours is None or theirs is None:
            return self.config if isinstance(self.config, str) else None
        return json.dumps(_merged(theirs, ours), ensure_ascii=False)

    def misspelt_keys(self, own: str) -> Iterator[tuple[str, str]]:
        """Each key that the condition adds to the agent's `config`, paired with a similar key that the agent already
        has."""
        ours = self.config if isinstance(self.config, dict) else _json_object(self.config or "")
        added, known = ([".".join(path) for path, _ in leaves(each or {})] for each in (ours, _json_object(own)))
        for key in set(added).difference(known):
            yield from ((key, meant) for meant in get_close_matches(key, known, 1, 0.8))

    def settings(self, name: str) -> dict[str, JsonValue]:
        """The condition's exact definition, by dotted keys. A latency file is given as a digest, and so is any value of
        `env` that the log hides."""
        stated = without_credentials(self.model_dump(exclude_unset=True))
        if self.latency_file:
            stated["latency_file"] = digest(json.dumps(self._delays))
        if self.latency_file or self.latency is not None:
            stated["latency_mode"] = self.latency_mode
        stated["env"] = {key: _shown(key, value, name) for key, value in stated.get("env", {}).items()}
        keys = list(type(self).model_fields)
        in_order = sorted(leaves(stated), key=lambda leaf: (keys.index(leaf[0][0]), leaf[0]))
        return {".".join(path): value for path, value in in_order}


def _shown(variable: str, value: str, condition: str) -> str:
    """The value as the log shows it. A value that is part of the condition's name is not secret, so it is not
    digested."""
    stated = stated_value(variable, value)
    return value if value == MASK or f"-{value}-" in f"{condition}-" or not stated.startswith(DIGEST) else stated


def _merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    nested = (key for key in over if isinstance(over[key], dict) and isinstance(under.get(key), dict))
    return under | over | {key: _merged(under[key], over[key]) for key in nested}


class ConditionLabel(BaseModel, frozen=True):
    """What the log says of an agent that is tested under a condition."""

    agent: str
    """The agent's name without the condition."""
    name: str
    settings: dict[str, JsonValue] = {}

    @property
    def full_name(self) -> str:
        return f"{self.agent}@{self.name}"

    @property
    def definition(self) -> str:
        return definition_of(self.settings)

    @property
    def is_clean(self) -> bool:
        """Whether the condition changes nothing."""
        return not changes_in(self.settings)


def definition_of(settings: Mapping[str, JsonValue]) -> str:
    return ", ".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items())


def changes_in(settings: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    """The settings of a condition that have an effect."""
    changes = {key: value for key, value in settings.items() if key not in NO_CHANGE or NO_CHANGE[key] != value}
    has_latency = "latency" in changes or "latency_file" in changes
    return {key: value for key, value in changes.items() if has_latency or key != "latency_mode"}
