"""The [agents.NAME] tables."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from loopd import bundled
from loopd.config.checkpoints import GONE, PLACEHOLDER, with_checkpoint
from loopd.config.conditions import Condition, ConditionLabel
from loopd.config.environment import RouteEnv, Text
from loopd.config.interpreter import OWN_PYTHON, Python
from loopd.config.profiles import load_profile, profile_names
from loopd.config.table import ConfigPath, ConfigTable, beside_config
from loopd.contract.conditions import ConditionSpec
from loopd.contract.jobs import Terminal

BUNDLED = "loopd:"

Convention = Literal["leaderboard-1.0", "leaderboard-2.x", "bench2drive", "garage-1", "garage-2"]


def _agent_file(path: Path, info: ValidationInfo) -> Path:
    if str(path).startswith(BUNDLED):
        return bundled.AGENTS / f"{str(path).removeprefix(BUNDLED)}.py"
    return beside_config(path, info)


def _call_name(name: str) -> str:
    name = name.strip().removesuffix("()")
    if not all(part.isidentifier() for part in name.split(".")):
        raise ValueError(f'{name!r:.80} is not the name of a call. Write it without arguments, like "torch.load"')
    return name


def _attribute_name(name: str) -> str:
    if not all(part.isidentifier() for part in name.split(".")):
        raise ValueError(f'{name!r:.80} is not the name of an attribute. Write it like "model.language"')
    return name.removeprefix("self.")


AttributeName = Annotated[str, AfterValidator(_attribute_name)]


class Agent(ConfigTable):
    file: Annotated[Path, AfterValidator(_agent_file)] = bundled.AGENTS / "route_follower.py"
    """The agent's file, which has `get_entry_point()`. Default: the bundled `loopd:route_follower`, unless the
    table has a key that only a model of yours would need, such as `python` or `env`."""
    config: Text = ""
    """Text for `setup()`, with the placeholders of `env`, plus the convention's suffix. It need not be a path.
    Default: none, or `{routes_file}` for an agent in process that [collects data](agents.md#collecting-data)."""
    python: Python = OWN_PYTHON
    """The interpreter of the model server, or a command that starts it. Default: loopd's own, or `runner.python` if
    loopd's own has no `carla` client."""
    in_process: bool = False
    """Run the agent inside the route child, where it can reach the simulator, and not in a model server."""
    cwd: ConfigPath | None = None
    """The agent's working directory. Default: an evaluator's root, or else the folder that loopd is started in."""
    path: list[ConfigPath] = []
    """Folders to import from, after the agent's own."""
    env: RouteEnv = {}
    """Environment variables for the agent. Only the run's owner sees their values. Placeholders: `{folder}` (the
    attempt's), `{route}`, `{town}`, `{seed}`, `{save_name}`, `{routes_file}`."""
    ignore: list[str] = []
    """Files that are no part of the model, such as `["outputs/**"]`. A pattern with a slash starts at the agent's
    folder or its working directory. A run resumes with any value."""
    convention: Convention | None = None
    """How the agent is called: `leaderboard-1.0`, `leaderboard-2.x`, `bench2drive`, `garage-1` or `garage-2`.
    Default: detected from its base class."""
    bypass_constructor: bool = False
    """Skip a constructor that dials CARLA by itself and hangs, and set the base class's fields instead."""
    debug_output: bool = True
    """False: the agent gets no `SAVE_PATH` unless `env` names it, so it saves no pictures. loopd then writes its
    attribute `metric_info` as `metric_info.json`. A run resumes with either value."""
    show_words: AttributeName | None = None
    """An attribute of the agent, such as `model.language`, that is [shown](debugging.md#the-agents-own-words) as its
    words after each step. A run resumes with any value."""
    show_path: AttributeName | None = None
    """Likewise, one that is drawn as its planned path."""
    keep: list[Annotated[str, AfterValidator(_call_name)]] = []
    """Loading calls, as the agent's file spells them, whose results survive from one route to the next."""
    check_ticks: Annotated[int, Field(ge=0)] = 100
    """With `keep`: how many ticks of a route's opening the reuse check replays. 0: no check, and a stamp."""
    by_hand: bool = False
    """loopd starts no model server for this agent. It waits for you to run `loopd serve`, once for each slot."""
    wall_game: tuple[Annotated[float, Field(gt=0)], Annotated[float, Field(gt=0)]] | None = None
    """The expected range of wall ÷ game time, as `[low, high]`. Default: learned from verified attempts."""
    profile: str | None = None
    """A published agent whose settings fill this table: `simlingo`, `automot`, `transfuser++` or `uniad`."""
    checkout: ConfigPath | None = None
    """With a profile: the agent's repository."""
    checkpoint: ConfigPath | None = None
    """With a profile: the agent's weights."""
    checkpoints: str | None = None
    """A glob, such as `runs/epoch*.pth`. Each match becomes an agent, `NAME-<stem>`, with its path as `{checkpoint}`
    in `config` and `env`, or as a profile's `checkpoint`."""

    _shell: dict[str, str | None] = {}
    _match: Path | None = None
    """The file that `checkpoints` chose for this agent."""
    _condition: ConditionSpec = ConditionSpec()
    _label: ConditionLabel | None = None
    _own_config: str | None = None
    _terminal: Terminal | None = None

    @property
    def terminal(self) -> Terminal | None:
        """Set if it is being debugged."""
        return self._terminal

    @property
    def terminal_descriptors(self) -> tuple[int, ...]:
        """For the process that holds it."""
        return self._terminal.descriptors if self._terminal else ()

    def on(self, terminal: Terminal) -> "Agent":
        """loopd starts its model server, so that it can have the terminal."""
        debugged = self.model_copy(update={"by_hand": False})
        debugged._terminal = terminal
        return debugged

    @property
    def condition(self) -> ConditionSpec:
        """What is done to its readings and controls. The `env` and `config` of a condition are in its own."""
        return self._condition

    @property
    def label(self) -> ConditionLabel | None:
        """Set if it is tested under a condition."""
        return self._label

    def under(self, condition: Condition, label: ConditionLabel) -> "Agent":
        if (config := condition.config_over(self.config)) is None:
            raise ValueError(
                f"conditions.{label.name}.config is a table, but the config of {label.agent} is not a JSON object. "
                "Write the whole text that is to replace it"
            )
        changes = {"config": config, "env": self.env | condition.env}
        checkpoint = self._match or self.checkpoint
        changes = with_checkpoint(changes, checkpoint) if checkpoint else changes
        changed = self.model_copy(update={k: v for k, v in changes.items() if v != getattr(self, k)}, deep=True)
        changed._condition, changed._label, changed._own_config = condition.spec, label, self.config
        if self._match and self._names(self._match) and not changed._names(self._match):
            raise ValueError(
                f"conditions.{label.name} replaces the text that tells {label.agent} which checkpoint to load. "
                f"Put {PLACEHOLDER} in the condition's config or env"
            )
        return changed

    def _names(self, path: Path) -> bool:
        return any(str(path) in text for text in (self.config, *self.env.values()))

    @property
    def own_config(self) -> str:
        """Without its condition's."""
        return self.config if self._own_config is None else self._own_config

    @property
    def shell(self) -> dict[str, str | None]:
        """If the agent was added to a live run: how the shell that added it differs from the daemon's."""
        return self._shell

    @property
    def is_gone(self) -> bool:
        return any(str(GONE) in str(value) for value in (self.config, self.checkpoint, *self.env.values()))

    @property
    def is_bundled(self) -> bool:
        return self.file.parent == bundled.AGENTS and not self.by_hand

    def keys_without_a_model(self) -> list[str]:
        """If the table names no file, its keys that the route follower has no use for."""
        if "file" in self.model_fields_set or self.by_hand:
            return []
        keys = self.model_fields_set & {"python", "cwd", "path", "env", "convention", "bypass_constructor", "keep"}
        return sorted(keys if self.config.strip()[:1] in ("", "{") else keys | {"config"})

    @model_validator(mode="before")
    @classmethod
    def _fill_from_profile(cls, stated: Any, info: ValidationInfo) -> Any:
        if not isinstance(stated, dict):
            return stated
        if stated.get("profile") is not None:
            return _over(stated, _profile_defaults(stated, info))
        if stated.get("checkout") or stated.get("checkpoint"):
            raise ValueError("checkout and checkpoint are only for a profile. Set profile, or use file and config")
        return stated

    @field_validator("by_hand")
    @classmethod
    def _has_a_model_server(cls, by_hand: bool, info: ValidationInfo) -> bool:
        if by_hand and info.data.get("in_process"):
            raise ValueError("an agent in process has no model server to start by hand. Remove one of the two keys")
        return by_hand

    @field_validator("wall_game")
    @classmethod
    def _is_a_range(cls, bounds: tuple[float, float] | None) -> tuple[float, float] | None:
        if bounds and bounds[0] > bounds[1]:
            raise ValueError(f"the low end comes first. Write [{bounds[1]:g}, {bounds[0]:g}]")
        return bounds


def _profile_defaults(stated: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
    name = str(stated["profile"])
    if name not in profile_names():
        raise ValueError(f"{name!r:.80} is not a profile. Use one of {', '.join(profile_names())}")
    profile = load_profile(name)
    for key, what in (("checkout", profile.checkout), ("checkpoint", profile.checkpoint)):
        if not stated.get(key) or not isinstance(stated[key], str | Path):
            raise ValueError(f'the profile {name} needs {key} = "…", the path of {what}')
    return profile.at(beside_config(stated["checkout"], info), beside_config(stated["checkpoint"], info)).agent


def _over(stated: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Merge a profile's settings with the user's. The user's win, except that `env` and `path` are combined."""
    table = defaults | stated
    if isinstance(stated.get("env"), dict):
        table["env"] = defaults.get("env", {}) | stated["env"]
    if isinstance(stated.get("path"), list):
        table["path"] = stated["path"] + [entry for entry in defaults["path"] if entry not in stated["path"]]
    return table
