"""The [simulator] and [ports] tables."""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from loopd.config.environment import Env
from loopd.config.table import CommandLine, ConfigPath, ConfigTable

MAX_SLOTS = 256

Port = Annotated[int, Field(ge=1024, le=65535)]


def split_endpoint(endpoint: str) -> tuple[str, int]:
    host, _, port = endpoint.strip().rpartition(":")
    if not host or "/" in host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise ValueError(f'{endpoint!r} is not a host and a port. Write it like "127.0.0.1:2000"')
    return host, int(port)


Endpoint = Annotated[str, AfterValidator(lambda endpoint: "{}:{}".format(*split_endpoint(endpoint)))]


def _slots(stated: object) -> object:
    word = str(stated).strip().lower()
    if word == "auto":
        return word
    if not (re.fullmatch(r"\d{1,3}(\.0)?", word) and 1 <= float(word) <= MAX_SLOTS):
        raise ValueError(f'{stated!r:.80} is not a number of slots. Write one from 1 to {MAX_SLOTS}, or "auto"')
    return int(float(word))


_ONLY_FOR = {
    "version": "practice",
    "maps": "practice",
    "faults": "practice",
    "command": "managed",
    "stop": "managed",
    "windows": "managed",
    "endpoints": "external",
}


class SimulatorSettings(ConfigTable):
    kind: Literal["practice", "managed", "external"] = "practice"
    """Which simulator to use. `practice`: loopd's built-in simulator. `managed`: a CARLA that loopd launches and
    restarts. `external`: a CARLA that is already running."""
    slots: Annotated[int | Literal["auto"], BeforeValidator(_slots)] | None = None
    """How many routes are driven at once. With `"auto"`, loopd [chooses the number](slots.md) automatically. Default:
    1, or one for each endpoint."""
    version: Literal["0.9.10", "0.9.11", "0.9.12", "0.9.13", "0.9.14", "0.9.15", "0.9.16", "0.10.0"] | None = None
    """Practice simulator: the CARLA version to imitate. Default: the version of the `carla` client in
    `runner.python`."""
    maps: ConfigPath | None = None
    """Practice simulator: a folder of `<Town>.xodr` files, which add to the built-in town."""
    faults: list[str] = []
    """Practice simulator: faults to inject, written as for `loopd sim --fault`."""
    command: CommandLine = []
    """Managed simulator: the command that launches it, which runs in the config's folder. Placeholders: `{port}`,
    `{streaming_port}`, `{secondary_port}`, `{gpu}`, `{slot}`, and `{python}` for loopd's own interpreter."""
    stop: CommandLine = []
    """Managed simulator: a command that stops it, for a simulator that is not a subprocess of loopd, such as one in a
    container. It may use the placeholders of `command`, and runs once after each launch has ended."""
    windows: ConfigPath | None = None
    """Managed simulator, under WSL: the Windows system folder, usually `/mnt/c/Windows`. `command` is then a Windows
    program, which loopd [starts and stops on Windows](../guides/run-from-wsl.md)."""
    env: Env = {}
    """Environment variables for a simulator that loopd launches. They may use the placeholders of `command`. The log
    holds their names, but not their values."""
    endpoints: list[Endpoint] = []
    """External simulator: one `host:port` for each slot. Default: `127.0.0.1:2000`."""
    gpus: list[Annotated[int, Field(ge=0)]] = []
    """The GPU of each slot's simulator, which replaces `{gpu}`. The list is repeated if there are more slots than
    entries. If `CUDA_VISIBLE_DEVICES` is set when loopd starts, the numbers here and in `model_gpus` are positions in
    that variable, from 0. With `slots = "auto"`, each of the two lists defaults to the other, or else to every GPU."""
    model_gpus: list[Annotated[int, Field(ge=0)]] = []
    """The GPU of each slot's model, which is passed as `CUDA_VISIBLE_DEVICES`. The list is repeated if there are more
    slots than entries."""
    adapters: list[Annotated[int, Field(ge=0)]] = []
    """For a host on which CARLA numbers the GPUs differently from `nvidia-smi`: for each GPU, in the order of
    `nvidia-smi`, the value of `{gpu}` to try first. Without this key, loopd finds the values by launching the
    simulator."""
    renders: bool = True
    """With `true`, a simulator counts as ready only when a camera image shows something. Set `false` for a simulator
    that is not meant to render."""
    skip_pictures: bool = True
    """Under a [condition](conditions.md#speed) that gives the agent fewer images, the cameras render only those images.
    Set `false` to render every frame."""
    restart_every: Annotated[int, Field(ge=0)] = 0
    """After this many routes, restart a simulator that loopd launched. With 0, it is restarted only after a fault."""

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for key, kind in _ONLY_FOR.items():
            if getattr(self, key) and self.kind != kind:
                raise ValueError(f'{key} is only for kind = "{kind}". Set that kind, or remove the key')
        if self.kind == "managed" and not any("{port}" in word for word in self.command):
            raise ValueError('a managed simulator needs command = ["…/CarlaUE4.sh", "-carla-rpc-port={port}"]')
        if self.windows and "-carla-rpc-port={port}" not in self.command:
            raise ValueError(
                'on Windows, loopd identifies a server by its port. Add "-carla-rpc-port={port}" to command'
            )
        if self.windows and not re.match(r"/mnt/\w/|\w:[\\/]", self.command[0]):
            raise ValueError(f'{self.command[0]} is not on a Windows drive. Write it like "/mnt/c/carla/CarlaUE4.exe"')
        if not self.windows and self.command and self.command[0].lower().endswith(("carlaue4.exe", "carlaunreal.exe")):
            raise ValueError('command is a Windows program. Add windows = "/mnt/c/Windows", as in `loopd init wsl`')
        if self.windows and (self.stop or self.env):
            raise ValueError(
                "loopd stops a server on Windows by itself, and cannot set its variables. Remove stop and env"
            )
        if self.env and self.kind == "external":
            raise ValueError("loopd does not launch an external simulator, so env has no effect. Remove the key")
        if len(set(self.endpoints)) < len(self.endpoints):
            raise ValueError("endpoints names one simulator twice. Two slots cannot share a world")
        if self.slot_count > self.most_slots:
            raise ValueError(f"slots = {self.slots} needs one endpoint for each slot. Add endpoints, or lower slots")
        return self

    @property
    def is_auto(self) -> bool:
        return self.slots == "auto"

    @property
    def slot_count(self) -> int:
        """How many slots a host begins with."""
        return 1 if self.slots == "auto" else self.slots or len(self.endpoints) or 1

    @property
    def most_slots(self) -> int:
        return (len(self.endpoints) or 1) if self.kind == "external" else MAX_SLOTS

    def endpoint(self, slot: int) -> tuple[str, int]:
        return split_endpoint(self.endpoints[slot]) if self.endpoints else ("127.0.0.1", 2000)


_RANGE = re.compile(r"\s*(\d+)(?:(?:\s*-\s*|\s+)(\d+))?\s*\*?\s*")


def read_ranges(reserved: str | Sequence[str | int]) -> list[range]:
    lines = re.split(r"[\n,]", reserved) if isinstance(reserved, str) else map(str, reserved)
    ranges = []
    # netsh translates its headings, so a range is recognised as a line that starts with a digit.
    for line in (line for line in lines if line.strip()[:1].isdigit()):
        match = _RANGE.fullmatch(line)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise ValueError(f'reserved: {line.strip()!r} is not a range of ports. Write it like "2000-2100"')
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return ranges


class Ports(ConfigTable):
    first: Port = 20000
    """The lowest port that loopd may use."""
    last: Port = 29999
    """The highest port that loopd may use. Ports in the system's ephemeral range are never used."""
    reserved: str | list[str | int] = []
    """Port ranges that loopd must not use: a list such as `["21000-21099"]`, or the pasted output of `netsh int ipv4
    show excludedportrange tcp`."""

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.first > self.last:
            raise ValueError(f"first = {self.first} is above last = {self.last}. Raise last")
        read_ranges(self.reserved)
        return self

    @property
    def reserved_ranges(self) -> list[range]:
        return read_ranges(self.reserved)
