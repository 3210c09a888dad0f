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
    """The agent's Python file, which defines `get_entry_point()`. Default: the bundled `loopd:route_follower`. You must
    set `file` if the table has a key that the route follower does not need, such as `python` or `env`."""
    config: Text = ""
    """The text that is passed to the agent's `setup()`, often a path. It may use the placeholders of `env`, and loopd
    appends the suffix that the agent's `convention` expects. Default: none, or `{routes_file}` for an agent in process
    that [collects data](../guides/collect-data.md)."""
    python: Python = OWN_PYTHON
    """The Python interpreter that runs the agent's model server, or a command that starts that interpreter. Default:
    loopd's own, or `runner.python` if loopd's own has no `carla` client."""
    in_process: bool = False
    """Run the agent inside the route process, and not in a model server. Only there can the agent call the
    simulator."""
    cwd: ConfigPath | None = None
    """The agent's working directory. Default: the evaluator's `runner.root`, or else the folder in which you start
    loopd."""
    path: list[ConfigPath] = []
    """More folders from which the agent can import modules. They are searched after the agent's own folder."""
    env: RouteEnv = {}
    """Environment variables for the agent. Only the run's owner can see their values. A value may use these
    placeholders: `{folder}` (the attempt's folder), `{route}`, `{town}`, `{seed}`, `{save_name}`, `{routes_file}`."""
    ignore: list[str] = []
    """Patterns for files that may change during a run, because they are not part of the model, such as
    `["outputs/**"]`. A pattern with a slash is relative to the agent's folder or its working directory. You may change
    this key before you resume a run."""
    convention: Convention | None = None
    """Which evaluator's way of calling an agent to follow: `leaderboard-1.0`, `leaderboard-2.x`, `bench2drive`,
    `garage-1` or `garage-2`. Default: detected from the agent's base class."""
    bypass_constructor: bool = False
    """Do not call the agent's constructor, and set the fields of its base class directly. Use this if the constructor
    connects to CARLA by itself and hangs."""
    debug_output: bool = True
    """With `false`, loopd does not set `SAVE_PATH` for the agent (unless it is in `env`), so the agent saves no debug
    images. loopd then saves the agent's attribute `metric_info` as `metric_info.json`. You may change this key before
    you resume a run."""
    show_words: AttributeName | None = None
    """An attribute of the agent, such as `model.language`, whose value is [shown](debugging.md#the-agents-text) as
    the agent's text after each step. You may change this key before you resume a run."""
    show_path: AttributeName | None = None
    """An attribute of the agent, such as `model.route`, whose value is drawn as the agent's planned path after each
    step. You may change this key before you resume a run."""
    keep: list[Annotated[str, AfterValidator(_call_name)]] = []
    """Calls that load the model, such as `["torch.load"]`, named as in the agent's file. loopd reuses their results on
    later routes, so that the weights are not loaded again."""
    check_ticks: Annotated[int, Field(ge=0)] = 100
    """With `keep`: how many ticks from the start of a route the reuse check replays. 0 turns the check off, and the
    results get a stamp."""
    by_hand: bool = False
    """With `true`, loopd starts no model server for this agent. You start one for each slot, with `loopd serve`."""
    wall_game: tuple[Annotated[float, Field(gt=0)], Annotated[float, Field(gt=0)]] | None = None
    """The expected range of wall ÷ game time while this agent drives, as `[low, high]`. A much faster drive suggests
    that an autopilot drove. Default: learned from verified attempts."""
    profile: str | None = None
    """An agent preset, which fills this table with the settings of a published agent: `simlingo`, `automot`,
    `transfuser++` or `uniad`."""
    checkout: ConfigPath | None = None
    """With `profile`: the folder of the agent's repository."""
    checkpoint: ConfigPath | None = None
    """With `profile`: the path of the agent's weights."""
    checkpoints: str | None = None
    """A glob, such as `runs/epoch*.pth`, to test several checkpoints. Each matching file becomes an agent named
    `NAME-<stem>`. The file's path replaces `{checkpoint}` in `config` and `env`. With `profile`, it is used as
    `checkpoint`."""

    _shell: dict[str, str | None] = {}
    _match: Path | None = None
    """The file that `checkpoints` chose for this agent."""
    _condition: ConditionSpec = ConditionSpec()
    _label: ConditionLabel | None = None
    _own_config: str | None = None
    _terminal: Terminal | None = None

    @property
    def terminal(self) -> Terminal | None:
        """The user's terminal if the agent is being debugged, and otherwise None."""
        return self._terminal

    @property
    def terminal_descriptors(self) -> tuple[int, ...]:
        """The terminal's file descriptors, to pass to the process that runs the agent."""
        return self._terminal.descriptors if self._terminal else ()

    def on(self, terminal: Terminal) -> "Agent":
        """Return a copy to debug on this terminal. `by_hand` is turned off, because only a model server that loopd
        starts can be given the terminal."""
        debugged = self.model_copy(update={"by_hand": False})
        debugged._terminal = terminal
        return debugged

    @property
    def condition(self) -> ConditionSpec:
        """What its condition does to its sensor readings and controls. The condition's `env` and `config` are already
        merged into the agent's."""
        return self._condition

    @property
    def label(self) -> ConditionLabel | None:
        """The label of the agent's condition, or None if it has no condition."""
        return self._label

    def under(self, condition: Condition, label: ConditionLabel) -> "Agent":
        if (config := condition.config_over(self.config)) is None:
            raise ValueError(
                f"conditions.{label.name}.config is a table, but the config of {label.agent} is not a JSON object. "
                "Write the whole new config as a string"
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
        """The agent's `config` before its condition changed it."""
        return self.config if self._own_config is None else self._own_config

    @property
    def shell(self) -> dict[str, str | None]:
        """For an agent that was added to a live run: the variables in which the user's shell differs from the
        daemon's."""
        return self._shell

    @property
    def is_gone(self) -> bool:
        return any(str(GONE) in str(value) for value in (self.config, self.checkpoint, *self.env.values()))

    @property
    def is_bundled(self) -> bool:
        return self.file.parent == bundled.AGENTS and not self.by_hand

    def keys_without_a_model(self) -> list[str]:
        """If the table has no `file`, return its keys that the bundled route follower would not use."""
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
            raise ValueError(
                "checkout and checkpoint are only for an agent preset. Set profile, or use file and config"
            )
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
            raise ValueError(f"the lower number must come first. Write [{bounds[1]:g}, {bounds[0]:g}]")
        return bounds


def _profile_defaults(stated: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
    name = str(stated["profile"])
    if name not in profile_names():
        raise ValueError(f"{name!r:.80} is not an agent preset. Use one of {', '.join(profile_names())}")
    profile = load_profile(name)
    for key, what in (("checkout", profile.checkout), ("checkpoint", profile.checkpoint)):
        if not stated.get(key) or not isinstance(stated[key], str | Path):
            raise ValueError(f'the agent preset {name} needs {key} = "…", the path of {what}')
    return profile.at(beside_config(stated["checkout"], info), beside_config(stated["checkpoint"], info)).agent


def _over(stated: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Merge a preset's settings with the user's. The user's win, except that `env` and `path` are combined."""
    table = defaults | stated
    if isinstance(stated.get("env"), dict):
        table["env"] = defaults.get("env", {}) | stated["env"]
    if isinstance(stated.get("path"), list):
        table["path"] = stated["path"] + [entry for entry in defaults["path"] if entry not in stated["path"]]
    return table
